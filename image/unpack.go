package image

import (
	"archive/tar"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/jail/jail/internal/fspath"
	"github.com/jail/jail/internal/imagestore"
	"github.com/jail/jail/internal/units"
	"github.com/jail/jail/mount"
)

// A budget counts bytes against a limit, and ends with its context.
type budget struct {
	ctx         context.Context
	limit, used int64 // a negative limit is none
}

func (b *budget) spend(bytes int64) error {
	if b.limit >= 0 && bytes > b.limit-b.used {
		return fmt.Errorf("it is larger than the limit of %s: raise that with %s", units.FormatSize(b.limit), sizeVariable)
	}
	b.used += bytes
	return b.ctx.Err()
}

func (b *budget) reader(from io.Reader) io.Reader { return watchedReader{from, b.spend} }

// A watchedReader reports the size of each read, and fails if that does.
type watchedReader struct {
	from  io.Reader
	watch func(bytes int64) error
}

func (r watchedReader) Read(p []byte) (int, error) {
	n, err := r.from.Read(p)
	if err := r.watch(int64(n)); err != nil {
		return 0, err
	}
	return n, err
}

// unpack applies the layers in order to an empty directory.
func unpack(ctx context.Context, from *source, root string, options Options) (imagestore.Record, error) {
	newBudget := func() *budget { return &budget{ctx: ctx, limit: options.MaxSize} }
	// Each of these has the whole limit. A sparse file is larger on disk than in its layer.
	stated, fetched, inflated, written := newBudget(), newBudget(), newBudget(), newBudget()
	for _, l := range from.layers {
		if err := stated.spend(max(l.size, 0)); err != nil {
			return imagestore.Record{}, err
		}
	}
	watch := func(bytes int64) error {
		err := fetched.spend(bytes)
		if options.Progress != nil {
			options.Progress(min(fetched.used, stated.used), stated.used)
		}
		return err
	}
	t, err := openTree(root, written)
	if err != nil {
		return imagestore.Record{}, err
	}
	defer t.close()
	for i, l := range from.layers {
		if err := unpackLayer(t, l, from.config.RootFS.DiffIDs[i], watch, inflated); err != nil {
			return imagestore.Record{}, fmt.Errorf("layer %d of %d: %w", i+1, len(from.layers), err)
		}
	}
	return finish(t, from.config.Config)
}

// unpackLayer can check the digests only at the end. Until then nobody sees the tree.
func unpackLayer(t *tree, l layer, diffID v1.Hash, watch func(int64) error, inflated *budget) error {
	blob, err := l.open()
	if err != nil {
		return err
	}
	defer blob.Close()
	blobHash, tarHash := sha256.New(), sha256.New()
	raw := io.TeeReader(watchedReader{blob, watch}, blobHash)
	plain, _, err := decompress(raw)
	if err == nil {
		defer plain.Close()
		content := io.TeeReader(inflated.reader(plain), tarHash)
		if err = t.apply(content); err == nil {
			_, err = io.Copy(io.Discard, content) // The digest covers the padding too.
		}
	}
	if isCorrupt(err) {
		// A wrong digest would say more than the decompressor's complaint.
		if _, errRest := io.Copy(io.Discard, raw); errRest != nil {
			return errRest
		}
	} else if err != nil {
		return err
	}
	if l.digest != (v1.Hash{}) {
		err = cmp.Or(checkDigest(l.digest, blobHash.Sum(nil)), err)
	}
	return cmp.Or(err, checkDigest(diffID, tarHash.Sum(nil)))
}

func isCorrupt(err error) bool {
	_, inDeflate := errors.AsType[flate.CorruptInputError](err)
	known := []error{gzip.ErrChecksum, gzip.ErrHeader, zstd.ErrCRCMismatch, tar.ErrHeader, io.ErrUnexpectedEOF}
	return inDeflate || slices.ContainsFunc(known, func(cause error) bool { return errors.Is(err, cause) })
}

// finish makes the tree fit for a sandbox, and returns the image's defaults.
func finish(t *tree, config v1.Config) (record imagestore.Record, err error) {
	record.Entrypoint, record.Cmd = config.Entrypoint, config.Cmd
	if slices.Equal(record.Entrypoint, []string{""}) { // This is how a Dockerfile drops its base's.
		record.Entrypoint = nil
	}
	// A command with such an entry would be refused.
	record.Env = slices.DeleteFunc(config.Env, func(entry string) bool { return strings.Index(entry, "=") < 1 })
	if record.Dir, err = makeWorkDir(t, path.Join("/", config.WorkingDir)); err != nil {
		return record, fmt.Errorf("make its working directory: %w", err)
	}
	// A sandbox has its own versions of these. It starts much sooner if it can mount them
	// on files that are there.
	for _, name := range []string{"/etc/passwd", "/etc/group", "/etc/hosts", "/etc/resolv.conf"} {
		if err := t.ensureFile(name); err != nil {
			return record, fmt.Errorf("make %s: %w", name, err)
		}
	}
	if record.Size, err = t.seal(); err != nil {
		return record, err
	}
	if _, err := mount.NewPlan(mount.Spec{RootFS: t.dir}); err != nil {
		return record, errors.Unwrap(err)
	}
	return record, nil
}

// makeWorkDir returns "" for the root, and for a directory that a sandbox would not show.
func makeWorkDir(t *tree, dir string) (string, error) {
	top, _, _ := strings.Cut(dir[1:], "/")
	if dir == "/tmp" {
		return dir, nil
	} else if top == "" || slices.Contains(fspath.OwnNames[:], top) {
		return "", nil
	}
	_, err := t.enter(dir)
	return dir, err
}
