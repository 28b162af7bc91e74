// Package image fetches and unpacks OCI images, for the Image of an nsjail.Config.
//
//	info, err := image.Pull(ctx, "python:3.13-slim", image.Options{})
//	res, err := nsjail.Run(ctx, nsjail.Config{Image: info.ID}, nsjail.Cmd{Args: []string{"python", "-V"}})
//
// Images are kept in $XDG_DATA_HOME/jail/images, which any number of processes may use
// at once. Unpacking needs no privilege, writes only there, and runs nothing of the image.
// Digests are checked, but signatures are not.
package image

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/jail/jail/internal/imagestore"
	"github.com/jail/jail/internal/units"
)

const (
	sizeVariable   = "JAIL_IMAGE_SIZE"
	defaultMaxSize = 32 << 30
)

var (
	// ErrNotFound means that the store has no such image. Package nsjail returns it too.
	ErrNotFound = imagestore.ErrNotFound
	// ErrInUse means that an image cannot be removed yet.
	ErrInUse = imagestore.ErrInUse
)

// Options configure [Pull]. The zero value is safe.
type Options struct {
	// MaxSize bounds the layers of an image, uncompressed and together, in bytes. Zero means
	// $JAIL_IMAGE_SIZE, or else 32 GiB. A negative size is no bound.
	MaxSize int64
	// PlainHTTP lets a registry on another machine answer without TLS, and see the
	// credentials that way. False allows that only on the loopback interface.
	PlainHTTP bool
	// Progress is told how many bytes of the layers have been read, out of how many. It is
	// not called for an image that is unpacked already. Nil tells nobody.
	Progress func(done, total int64)
	// Waiting is called if Pull has to wait for another that changes the store. It may be nil.
	Waiting func()
}

// Info describes an image in the store.
type Info struct {
	// ID is the digest of its configuration, such as sha256:3f57…, as Docker has it too.
	ID string
	// Names holds what it was pulled as, in full, and may be empty.
	Names []string
	// Size is the sum of the sizes of its files, in bytes.
	Size int64
}

// Pull brings an image into the store: a name such as gcc:14 or ghcr.io/org/tool@sha256:…
// from its registry, with the credentials of `docker login`, or else oci:DIR[:TAG] or
// docker-archive:FILE[:NAME]. It takes the variant for this machine, and unpacks it
// unless the store has it. If that fails, the store stays as it was.
func Pull(ctx context.Context, name string, options Options) (Info, error) {
	info, err := pull(ctx, name, options)
	if err != nil && ctx.Err() != nil {
		err = ctx.Err()
	}
	return info, imagestore.Error(name, err)
}

func pull(ctx context.Context, name string, options Options) (_ Info, err error) {
	ref, err := imagestore.Parse(name)
	if err != nil {
		return Info{}, err
	}
	if options.MaxSize, err = maxSize(options.MaxSize); err != nil {
		return Info{}, err
	}
	stamp, err := ref.Stamp()
	if err != nil {
		return Info{}, err
	}
	store, err := imagestore.Find()
	if err == nil {
		err = store.CheckFileSystem()
	}
	if err != nil {
		return Info{}, err
	}
	writer, err := store.Lock(ctx, options.Waiting)
	if err != nil {
		return Info{}, err
	}
	defer func() { err = errors.Join(err, writer.Close()) }()

	var from *source
	switch ref.Kind {
	case imagestore.Registry:
		from, err = fromRegistry(ctx, ref.Name, options.PlainHTTP)
	case imagestore.Layout:
		from, err = fromLayout(ref.Path, ref.Tag)
	case imagestore.Archive:
		var tarball *archive
		if tarball, err = openArchive(ctx, ref.Path, writer.TempDir(), options.MaxSize); err == nil {
			defer tarball.Close()
			from, err = tarball.source(ref.Tag)
		}
	default:
		err = errors.New("an ID does not say where the image is: write NAME@sha256:DIGEST, with the digest that the registry shows")
	}
	if err != nil {
		return Info{}, err
	}
	record, err := writer.Add(ref, stamp, from.id, func(root string) (imagestore.Record, error) {
		return unpack(ctx, from, root, options)
	})
	if err != nil {
		return Info{}, err
	}
	return Info{ID: from.id, Names: []string{ref.Name}, Size: record.Size}, nil
}

func maxSize(given int64) (int64, error) {
	text := os.Getenv(sizeVariable)
	if given != 0 {
		return given, nil
	} else if text == "" {
		return defaultMaxSize, nil
	}
	size, err := units.Size(text)
	if err != nil {
		return 0, fmt.Errorf("%s=%.80q: %w", sizeVariable, text, err)
	}
	return size, nil
}

// List returns the images in the store. Those that could be read are returned beside
// the error for the others.
func List() (list []Info, err error) {
	store, err := imagestore.Find()
	if err != nil {
		return nil, err
	}
	entries, err := store.List()
	for _, entry := range entries {
		list = append(list, Info{ID: entry.ID, Names: entry.Names, Size: entry.Size})
	}
	return list, err
}

// Remove takes a name out of the store, or all the names of an image that is given by its
// ID. The image is deleted with its last name. If it is in use then, the error is an
// [ErrInUse] and nothing changes.
func Remove(ctx context.Context, name string) error { return imagestore.Remove(ctx, name) }
