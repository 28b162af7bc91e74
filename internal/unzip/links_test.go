package unzip

import (
	"archive/zip"
	"bytes"
	"errors"
	"io/fs"
	"strings"
	"testing"
)

// openLinked makes an archive of the file data/a and of links, given by name and target.
func openLinked(t *testing.T, links map[string]string) (fs.FS, error) {
	t.Helper()
	var data bytes.Buffer
	w := zip.NewWriter(&data)
	add := func(name, content string, mode fs.FileMode) {
		header := zip.FileHeader{Name: name}
		header.SetMode(mode)
		f, err := w.CreateHeader(&header)
		if err == nil {
			_, err = f.Write([]byte(content))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	add("data/a", "text", 0o644)
	for name, target := range links {
		add(name, target, fs.ModeSymlink|0o777)
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return Open(bytes.NewReader(data.Bytes()), int64(data.Len()), Limits{Bytes: 1 << 20, Entries: 100, Links: true})
}

func TestLinksWithinTheArchiveAreFollowed(t *testing.T) {
	files, err := openLinked(t, map[string]string{
		"./data/b": "a", "c": "./data/b", "x/y/dir": "../../data/", "up": "x/y/dir/../data/a", "top": ".",
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"data/b", "c", "x/y/dir/a", "x/y/dir/b", "up", "top/top/c"} {
		if data, err := fs.ReadFile(files, name); string(data) != "text" {
			t.Errorf("%s: %q, %v", name, data, err)
		}
	}
	if info, err := fs.Stat(files, "c"); err != nil || info.Name() != "c" || info.Size() != 4 || !info.Mode().IsRegular() {
		t.Errorf("c is %v, %v", info, err)
	}
	if entries, err := fs.ReadDir(files, "x/y/dir"); len(entries) != 2 {
		t.Errorf("the linked directory has %v, %v", entries, err)
	}
	if target, err := fs.ReadLink(files, "x/y/dir/b"); target != "a" {
		t.Errorf("the target is %q, %v", target, err)
	}
	if _, err := fs.ReadLink(files, "data/a"); !errors.Is(err, fs.ErrInvalid) {
		t.Errorf("a file is read as a link: %v", err)
	}
}

func TestOtherLinksFailOnlyWhenUsed(t *testing.T) {
	links := map[string]string{
		"absolute": "/data/a", "above": "../data/a", "around": "data/../../data/a", "missing": "none",
		"loop": "loop", "empty": "", "long": strings.Repeat("./", 600) + "data/a",
	}
	files, err := openLinked(t, links)
	if err != nil {
		t.Fatal(err)
	}
	entries, err := fs.ReadDir(files, ".")
	if len(entries) != len(links)+1 {
		t.Fatalf("the archive has %v, %v", entries, err)
	}
	for _, entry := range entries {
		name := entry.Name()
		if name == "data" {
			continue
		}
		if info, err := fs.Lstat(files, name); err != nil || info.Mode().Type() != fs.ModeSymlink || entry.Type() != fs.ModeSymlink {
			t.Errorf("%s is listed as %v, and is %v, %v", name, entry, info, err)
		}
		_, errStat := fs.Stat(files, name)
		_, errRead := fs.ReadFile(files, name)
		if errStat == nil || errRead == nil {
			t.Errorf("%s is followed: %v, %v", name, errStat, errRead)
		}
	}
}

func TestNoEntryLiesBeneathALink(t *testing.T) {
	if _, err := openLinked(t, map[string]string{"data": "/tmp"}); err == nil || !strings.Contains(err.Error(), "clashes") {
		t.Errorf("got %v", err)
	}
}
