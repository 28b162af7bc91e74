package image

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

const maxMembers = 100_000

// An archive is what `docker save` writes. Package tarball would read each compressed layer
// twice, and does not tell the sizes that a progress bar needs.
type archive struct {
	*os.File
	members map[string]*io.SectionReader
}

// openArchive first decompresses the file into tempDir, if it is compressed.
func openArchive(ctx context.Context, name, tempDir string, maxSize int64) (*archive, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	a := &archive{File: file, members: map[string]*io.SectionReader{}}
	if err = a.decompress(ctx, tempDir, maxSize); err == nil {
		err = a.index()
	}
	if err != nil {
		a.Close()
		return nil, fmt.Errorf("read it as an archive of `docker save`: %w", err)
	}
	return a, nil
}

func (a *archive) decompress(ctx context.Context, tempDir string, maxSize int64) error {
	original := a.File
	plain, compressed, err := decompress(original)
	if err != nil || !compressed {
		return err
	}
	defer original.Close()
	defer plain.Close()
	if a.File, err = os.CreateTemp(tempDir, "archive"); err != nil {
		return err
	}
	_, err = io.Copy(a.File, (&budget{ctx: ctx, limit: maxSize}).reader(plain))
	return err
}

func (a *archive) index() error {
	if _, err := a.Seek(0, io.SeekStart); err != nil {
		return err
	}
	links := map[string]string{}
	reader := tar.NewReader(a.File)
	for range maxMembers {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			// A layer that is used twice is stored once.
			for name, target := range links {
				a.members[name] = a.members[target]
			}
			return nil
		} else if err != nil {
			return err
		}
		switch name := path.Join("/", header.Name); header.Typeflag {
		case tar.TypeSymlink:
			links[name] = path.Join(path.Dir(name), header.Linkname)
		case tar.TypeLink:
			links[name] = path.Join("/", header.Linkname)
		case tar.TypeReg:
			offset, err := a.Seek(0, io.SeekCurrent)
			if err != nil {
				return err
			}
			a.members[name] = io.NewSectionReader(a.File, offset, header.Size)
		}
	}
	return fmt.Errorf("it has more than %d files", maxMembers)
}

func (a *archive) member(name string) (*io.SectionReader, error) {
	found := a.members[path.Join("/", name)]
	if found == nil {
		return nil, fmt.Errorf("the archive lacks %.200q", name)
	}
	return io.NewSectionReader(found, 0, found.Size()), nil
}

// document reads a small member. If its name is a digest, as a configuration's is, that is checked.
func (a *archive) document(name string) ([]byte, error) {
	member, err := a.member(name)
	if err != nil {
		return nil, err
	}
	digits := strings.TrimPrefix(strings.TrimSuffix(path.Base(name), ".json"), "sha256:")
	digest, err := v1.NewHash("sha256:" + digits)
	if err != nil {
		digest = v1.Hash{}
	}
	data, err := readDocument(member, digest)
	if err != nil {
		return nil, fmt.Errorf("read %.200q: %w", name, err)
	}
	return data, nil
}

// source returns the image that has a name, which may be empty if there is only one.
func (a *archive) source(name string) (*source, error) {
	data, err := a.document("manifest.json")
	if err != nil && a.members["/oci-layout"] != nil {
		return nil, errors.New("it is an OCI archive: extract it with tar, and write oci:DIR")
	} else if err != nil {
		return nil, fmt.Errorf("%w: write it with `docker save`, and not with `docker export`", err)
	}
	var images tarball.Manifest
	if err := json.Unmarshal(data, &images); err != nil {
		return nil, fmt.Errorf("read manifest.json: %w", err)
	}
	if len(images) == 0 {
		return nil, errors.New("its manifest.json lists no image")
	}
	var names []string
	images = slices.DeleteFunc(images, func(image tarball.Descriptor) bool {
		names = append(names, image.RepoTags...)
		return name != "" && !slices.ContainsFunc(image.RepoTags, func(own string) bool { return sameName(own, name) })
	})
	if len(images) == 0 || len(images) > 1 && name == "" {
		return nil, choiceError(name, names)
	}
	config, err := a.document(images[0].Config)
	if err != nil {
		return nil, err
	}
	var layers []layer
	for _, file := range images[0].Layers {
		member, err := a.member(file)
		if err != nil {
			return nil, err
		}
		layers = append(layers, layer{size: member.Size(), open: func() (io.ReadCloser, error) { return io.NopCloser(member), nil }})
	}
	return newSource(config, layers)
}

// decompress goes by the first bytes, since an archive states no type for its layers.
func decompress(from io.Reader) (plain io.ReadCloser, compressed bool, err error) {
	buffered := bufio.NewReaderSize(from, 256<<10)
	switch start, err := buffered.Peek(4); {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, false, err
	case bytes.HasPrefix(start, []byte("\x1f\x8b")):
		plain, err := gzip.NewReader(buffered)
		return plain, true, err
	case bytes.HasPrefix(start, []byte("\x28\xb5\x2f\xfd")):
		// With no goroutine of its own, it reads only when it is read.
		decoder, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, true, err
		}
		return decoder.IOReadCloser(), true, nil
	case bytes.HasPrefix(start, []byte("\xfd7zX")):
		return nil, true, errors.New("it is compressed with xz, and only gzip and zstd are read")
	}
	return io.NopCloser(buffered), false, nil
}
