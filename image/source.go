package image

// This file chooses an image and checks its documents, wherever they come from.

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"reflect"
	"runtime"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"

	"github.com/jail/jail/internal/imagestore"
)

const (
	maxLayers     = 1000
	maxIndexDepth = 4
)

// thisMachine has no variant, so it matches any.
var thisMachine = v1.Platform{OS: "linux", Architecture: runtime.GOARCH}

// A source is an image that is yet to be unpacked.
type source struct {
	id     string
	config *v1.ConfigFile
	layers []layer // one for each of config.RootFS.DiffIDs
}

// A layer is a tar file, which may be compressed.
type layer struct {
	digest v1.Hash // of those bytes; zero in an archive, which does not state it
	size   int64
	open   func() (io.ReadCloser, error)
}

func newSource(rawConfig []byte, layers []layer) (*source, error) {
	config, err := v1.ParseConfigFile(bytes.NewReader(rawConfig))
	switch {
	case err != nil:
		return nil, fmt.Errorf("read its configuration: %w", err)
	case config.Platform() == nil:
		return nil, errors.New("it is no image of a program: its configuration names no operating system")
	case !config.Platform().Satisfies(thisMachine):
		return nil, platformError(config.Platform().String())
	case len(layers) != len(config.RootFS.DiffIDs):
		return nil, fmt.Errorf("it has %d layers, and its configuration lists %d", len(layers), len(config.RootFS.DiffIDs))
	case len(layers) > maxLayers:
		return nil, fmt.Errorf("%d layers are more than the limit of %d", len(layers), maxLayers)
	}
	return &source{id: fmt.Sprintf("sha256:%x", sha256.Sum256(rawConfig)), config: config, layers: layers}, nil
}

func platformError(offered ...string) error {
	return fmt.Errorf("it is for %.200q, and this machine is %s", strings.Join(offered, ", "), thisMachine.String())
}

func checkDigest(want v1.Hash, sum []byte) error {
	if got := fmt.Sprintf("sha256:%x", sum); got != want.String() {
		return fmt.Errorf("the digest is %s and should be %s, so the image is damaged or was tampered with", got, want)
	}
	return nil
}

// readDocument reads a small file to its end, and checks its digest unless that is zero.
func readDocument(from io.Reader, digest v1.Hash) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(from, imagestore.MaxDocument+1))
	switch {
	case err != nil:
		return nil, err
	case len(data) > imagestore.MaxDocument:
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", imagestore.MaxDocument>>20)
	case digest == v1.Hash{}:
		return data, nil
	}
	sum := sha256.Sum256(data)
	return data, checkDigest(digest, sum[:])
}

// An opener returns the content that has a digest, unchecked.
type opener func(v1.Hash) (io.ReadCloser, error)

func (open opener) read(what string, digest v1.Hash) (data []byte, err error) {
	if digest == (v1.Hash{}) {
		return nil, fmt.Errorf("its %s is missing", what)
	}
	from, err := open(digest)
	if err == nil {
		defer from.Close()
		data, err = readDocument(from, digest)
	}
	if err != nil {
		return nil, fmt.Errorf("read its %s: %w", what, err)
	}
	return data, nil
}

// A repository is an OCI directory, or a repository of a registry.
type repository struct{ manifests, blobs opener }

// source follows a descriptor through any indexes to this machine's image.
func (r repository) source(at v1.Descriptor) (*source, error) {
	for range maxIndexDepth {
		if !at.MediaType.IsIndex() && !at.MediaType.IsImage() {
			return nil, fmt.Errorf("its type is %.100q, and not an OCI or Docker image of version 2", at.MediaType)
		}
		data, err := r.manifests.read("manifest", at.Digest)
		if err != nil {
			return nil, err
		} else if at.MediaType.IsImage() {
			return r.sourceOf(data)
		}
		index, err := v1.ParseIndexManifest(bytes.NewReader(data))
		if err != nil {
			return nil, fmt.Errorf("read its index: %w", err)
		}
		if at, err = choosePlatform(index.Manifests); err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("its indexes are nested more than %d deep", maxIndexDepth-1)
}

func (r repository) sourceOf(rawManifest []byte) (*source, error) {
	manifest, err := v1.ParseManifest(bytes.NewReader(rawManifest))
	if err != nil {
		return nil, fmt.Errorf("read its manifest: %w", err)
	}
	config, err := r.blobs.read("configuration", manifest.Config.Digest)
	if err != nil {
		return nil, err
	}
	var layers []layer
	for _, l := range manifest.Layers {
		layers = append(layers, layer{l.Digest, l.Size, func() (io.ReadCloser, error) { return r.blobs(l.Digest) }})
	}
	return newSource(config, layers)
}

// choosePlatform prefers this machine's basic variant, such as amd64 to amd64/v3. An
// entry without a platform comes last, and is judged by its configuration.
func choosePlatform(entries []v1.Descriptor) (v1.Descriptor, error) {
	var fitting, unstated []v1.Descriptor
	var others []string
	for _, entry := range entries {
		switch p := entry.Platform; {
		case p == nil:
			unstated = append(unstated, entry)
		case p.Satisfies(thisMachine):
			fitting = append(fitting, entry)
		case p.OS != "unknown": // That is an attestation.
			others = append(others, p.String())
		}
	}
	switch {
	case fitting != nil:
		return slices.MinFunc(fitting, func(a, b v1.Descriptor) int { return cmp.Compare(a.Platform.Variant, b.Platform.Variant) }), nil
	case unstated != nil:
		return unstated[0], nil
	case others != nil:
		return v1.Descriptor{}, platformError(others...)
	}
	return v1.Descriptor{}, errors.New("its index lists no image")
}

// fromLayout reads an OCI directory. The tag may be empty if it holds one image.
func fromLayout(dir, tag string) (*source, error) {
	index, err := layout.ImageIndexFromPath(dir)
	if err != nil {
		return nil, err
	}
	listed, err := index.IndexManifest()
	if err != nil {
		return nil, fmt.Errorf("read index.json: %w", err)
	}
	var chosen []v1.Descriptor
	var tags, names []string
	for _, entry := range listed.Manifests {
		own := entry.Annotations["org.opencontainers.image.ref.name"]
		if own != "" && !slices.Contains(tags, own) {
			tags = append(tags, own)
		}
		name := entry.Annotations["io.containerd.image.name"]
		if name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
		if tag == "" && own != "" || tag != "" && (tag == own || sameName(tag, name)) {
			chosen = append(chosen, entry)
		}
	}
	// Beside a tag, an entry with none is an image that the tag has left.
	if tag == "" && tags == nil {
		chosen = listed.Manifests
	}
	several := slices.ContainsFunc(chosen, func(entry v1.Descriptor) bool { return entry.Digest != chosen[0].Digest })
	if tag == "" && several && len(tags) > 1 || tag != "" && chosen == nil {
		return nil, choiceError(tag, tags)
	}
	entry, err := choosePlatform(chosen)
	if err != nil {
		return nil, err
	}
	isRival := func(other v1.Descriptor) bool {
		return other.Digest != entry.Digest && reflect.DeepEqual(other.Platform, entry.Platform)
	}
	hasRival := slices.ContainsFunc(chosen, isRival)
	if hasRival && len(names) > 1 { // `docker save one two` tags both as latest.
		return nil, choiceError("", names)
	} else if hasRival {
		return nil, errors.New("it holds several images, and no tag tells them apart: write the one that you want with a tag of its own")
	}
	return repository{layout.Path(dir).Blob, layout.Path(dir).Blob}.source(entry)
}

func sameName(a, b string) bool {
	refA, errA := imagestore.Parse(a)
	refB, errB := imagestore.Parse(b)
	return errA == nil && errB == nil && refA == refB
}

func choiceError(tag string, offered []string) error {
	if tag == "" {
		return fmt.Errorf("it holds several images: add a colon and one of %.100q", offered)
	}
	return fmt.Errorf("it holds no image called %.100q, only %.100q", tag, offered)
}
