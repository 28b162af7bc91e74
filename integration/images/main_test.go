// Package images_test unpacks, pulls and runs images that it builds itself.
package images_test

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jail/jail/image"
	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/integration/harness/oci"
)

func TestMain(m *testing.M) { harness.Main(m) }

// withBash returns an image that can run scripts, with the entries in a second layer.
func withBash(t *testing.T, config oci.Object, entries ...oci.Entry) oci.Image {
	return oci.Image{Layers: [][]byte{oci.Bash(t), oci.Tar(t, entries...)}, Config: config}
}

// marked returns an image that holds only the file /mark.
func marked(t *testing.T, mark string) oci.Image {
	return oci.Image{Layers: [][]byte{oci.Tar(t, oci.File("mark", 0o644, mark))}}
}

func storeDir() string { return filepath.Join(os.Getenv("XDG_DATA_HOME"), "jail/images/v1") }

// pull returns the directory of the image's files.
func pull(t *testing.T, name string) string {
	t.Helper()
	info, err := image.Pull(t.Context(), name, image.Options{})
	harness.NoError(t, err)
	return filepath.Join(storeDir(), strings.TrimPrefix(info.ID, "sha256:"), "root")
}

func wantMark(t *testing.T, name, want string) {
	t.Helper()
	if got := harness.ReadFile(t, filepath.Join(pull(t, name), "mark")); got != want {
		t.Errorf("%s has the mark %q, want %q", name, got, want)
	}
}

// describe returns the mode of each file beneath dir, and its content or target.
func describe(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	harness.NoError(t, filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == dir {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		text := info.Mode().String()
		if target, err := os.Readlink(name); err == nil {
			text = "-> " + target
		} else if info.Mode().IsRegular() {
			text += " " + harness.ReadFile(t, name)
		}
		files[name[len(dir)+1:]] = text
		return nil
	}))
	return files
}

func wantFiles(t *testing.T, got, want map[string]string) {
	t.Helper()
	all := maps.Clone(got)
	maps.Copy(all, want)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if got[name] != want[name] {
			t.Errorf("%s is %.80q, want %.80q", name, got[name], want[name])
		}
	}
}

// wantRefusal wants a pull to fail with all of words, and to leave the store as it was.
func wantRefusal(t *testing.T, name string, options image.Options, words ...string) {
	t.Helper()
	before := describe(t, storeDir())
	_, err := image.Pull(t.Context(), name, options)
	if err == nil || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(err.Error(), word) }) {
		t.Errorf("the error is %v, want one with %q", err, words)
	}
	wantFiles(t, describe(t, storeDir()), before)
}

// storeWithOneImage is a new store that a failure could damage.
func storeWithOneImage(t *testing.T) {
	oci.NewStore(t)
	pull(t, marked(t, "earlier").Write(t))
}

// wantNames compares the names of each image in the store.
func wantNames(t *testing.T, want ...[]string) {
	t.Helper()
	list, err := image.List()
	harness.NoError(t, err)
	var got [][]string
	for _, info := range list {
		got = append(got, info.Names)
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("the store has %q, want %q", got, want)
	}
}
