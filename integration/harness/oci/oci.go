// Package oci builds images for tests, without the library that jail reads them with.
package oci

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/jail/jail/integration/harness"
)

// An Entry is one file of a layer.
type Entry struct {
	tar.Header
	Content string
}

// Time is that of every file.
var Time = time.Unix(1_500_000_000, 0)

// File, Dir, Link and HardLink make entries that belong to a user other than any caller.
func File(name string, mode int64, content string) Entry {
	return Entry{tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: mode, Size: int64(len(content)), Uid: 4321, ModTime: Time}, content}
}

func Dir(name string, mode int64) Entry {
	return Entry{Header: tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: mode, Uid: 4321, ModTime: Time}}
}

func Link(name, target string) Entry {
	return Entry{Header: tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}}
}

func HardLink(name, target string) Entry {
	return Entry{Header: tar.Header{Typeflag: tar.TypeLink, Name: name, Linkname: target}}
}

// Tar returns a layer or an archive.
func Tar(t testing.TB, entries ...Entry) []byte {
	t.Helper()
	var data bytes.Buffer
	w := tar.NewWriter(&data)
	for _, e := range entries {
		harness.NoError(t, w.WriteHeader(&e.Header))
		_, err := w.Write([]byte(e.Content))
		harness.NoError(t, err)
	}
	harness.NoError(t, w.Close())
	return data.Bytes()
}

// Bash returns a layer with only the host's bash, as /bin/bash and /bin/sh, the named
// programs of its /bin, and their libraries.
func Bash(t testing.TB, programs ...string) []byte {
	t.Helper()
	files := []string{"/bin/bash"}
	for _, name := range programs {
		files = append(files, "/bin/"+name)
	}
	needed := harness.Finish(t, exec.Command("ldd", files...)).Stdout
	files = append(files, regexp.MustCompile(`/[^\s:]+`).FindAllString(needed, -1)...)
	slices.Sort(files)
	entries := []Entry{Link("bin/sh", "/bin/bash")}
	for _, name := range slices.Compact(files) {
		entries = append(entries, File(name, 0o755, harness.ReadFile(t, name)))
	}
	return Tar(t, entries...)
}

// Compress takes "gzip", "zstd", or "" for neither.
func Compress(t testing.TB, how string, data []byte) []byte {
	t.Helper()
	switch how {
	case "gzip":
		var packed bytes.Buffer
		w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // The level is valid.
		_, err := w.Write(data)
		harness.NoError(t, cmp.Or(err, w.Close()))
		return packed.Bytes()
	case "zstd":
		encoder, err := zstd.NewWriter(nil)
		harness.NoError(t, err)
		return encoder.EncodeAll(data, nil)
	}
	return data
}

// An Object is a JSON object.
type Object = map[string]any

// An Image is yet to be written. Its zero values mean this machine, and no compression.
type Image struct {
	Layers      [][]byte
	Config      Object // with keys such as Env and Cmd
	Arch        string
	Compression string
}

// Digest returns sha256:HEX.
func Digest(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

// JSON encodes a value.
func JSON(t testing.TB, value any) []byte {
	t.Helper()
	data, err := json.Marshal(value)
	harness.NoError(t, err)
	return data
}

// ConfigFile returns the configuration, whose Digest is the image's ID.
func (i Image) ConfigFile(t testing.TB) []byte {
	diffIDs := []string{}
	for _, layer := range i.Layers {
		diffIDs = append(diffIDs, Digest(layer))
	}
	return JSON(t, Object{
		"os": "linux", "architecture": cmp.Or(i.Arch, runtime.GOARCH), "config": i.Config, "rootfs": Object{"type": "layers", "diff_ids": diffIDs},
	})
}

// A Layout is an OCI directory.
type Layout string

// BlobFile returns where the content with a digest is.
func (l Layout) BlobFile(digest string) string {
	return filepath.Join(string(l), "blobs", strings.Replace(digest, ":", "/", 1))
}

func (l Layout) addBlob(t testing.TB, kind string, data []byte) Object {
	t.Helper()
	name := l.BlobFile(Digest(data))
	harness.NoError(t, os.MkdirAll(filepath.Dir(name), 0o755))
	harness.NoError(t, os.WriteFile(name, data, 0o644))
	return Object{"mediaType": "application/vnd.oci.image." + kind, "digest": Digest(data), "size": len(data)}
}

// Add writes an image, and returns its descriptor.
func (l Layout) Add(t testing.TB, image Image) Object {
	t.Helper()
	layers := []Object{}
	for _, layer := range image.Layers {
		layers = append(layers, l.addBlob(t, strings.TrimSuffix("layer.v1.tar+"+image.Compression, "+"), Compress(t, image.Compression, layer)))
	}
	config := l.addBlob(t, "config.v1+json", image.ConfigFile(t))
	return l.addBlob(t, "manifest.v1+json", JSON(t, Object{"schemaVersion": 2, "config": config, "layers": layers}))
}

// AddIndex writes an index, and returns its descriptor.
func (l Layout) AddIndex(t testing.TB, descriptors ...Object) Object {
	return l.addBlob(t, "index.v1+json", JSON(t, Object{"schemaVersion": 2, "manifests": descriptors}))
}

// List writes index.json, and returns oci:DIR.
func (l Layout) List(t testing.TB, descriptors ...Object) string {
	t.Helper()
	harness.WriteFile(t, string(l), "oci-layout", `{"imageLayoutVersion": "1.0.0"}`)
	harness.WriteFile(t, string(l), "index.json", string(JSON(t, Object{"schemaVersion": 2, "manifests": descriptors})))
	return "oci:" + string(l)
}

// Write puts the image in a new directory, and returns oci:DIR.
func (i Image) Write(t testing.TB) string {
	t.Helper()
	l := Layout(t.TempDir())
	return l.List(t, l.Add(t, i))
}

// NewStore gives the test, and the programs that it starts, an empty image store. It returns
// the directory that will hold it.
func NewStore(t testing.TB) string {
	home := t.TempDir()
	t.Setenv("XDG_DATA_HOME", home)
	return home
}
