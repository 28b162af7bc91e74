package unzip

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"strconv"
	"strings"
	"testing"
)

// open makes an archive whose files each hold ten bytes.
func open(t *testing.T, limits Limits, headers ...zip.FileHeader) (fs.FS, error) {
	t.Helper()
	var data bytes.Buffer
	w := zip.NewWriter(&data)
	for _, h := range headers {
		create := w.CreateHeader
		if h.UncompressedSize64 > 0 {
			create = w.CreateRaw
		}
		f, err := create(&h)
		if err == nil && !strings.HasSuffix(h.Name, "/") {
			_, err = f.Write([]byte("0123456789"))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return Open(bytes.NewReader(data.Bytes()), int64(data.Len()), limits)
}

func named(names ...string) (headers []zip.FileHeader) {
	for _, name := range names {
		headers = append(headers, zip.FileHeader{Name: name})
	}
	return headers
}

func TestArchiveAtItsLimitsIsRead(t *testing.T) {
	files, err := open(t, Limits{Bytes: 30, Entries: 4}, named("a/", `a\b`, "./c", "a/\x84")...)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"a/b", "c", "a/_"} {
		if data, err := fs.ReadFile(files, name); string(data) != "0123456789" {
			t.Errorf("%s: %q, %v", name, data, err)
		}
	}
}

func TestBadArchivesAreRefused(t *testing.T) {
	link := zip.FileHeader{Name: "link"}
	link.SetMode(fs.ModeSymlink)
	var crowd []string
	for i := range 20_000 {
		crowd = append(crowd, strconv.Itoa(i))
	}
	for _, c := range []struct {
		want    string
		headers []zip.FileHeader
	}{
		{"within the archive", named("../a")},
		{"within the archive", named(`a\..\..\b`)},
		{"within the archive", named("/a")},
		{"within the archive", named("a\x00b")},
		{"deeper than", named(strings.Repeat("a/", 32) + "b")},
		{"longer than", named(strings.Repeat("a", 1025))},
		{"clashes", named("a", "a")},
		{"clashes", named("a", "a/b")},
		{"clashes", named("a/b", "a")},
		{"a link", []zip.FileHeader{link}},
		{"encrypted", []zip.FileHeader{{Name: "a", Flags: 1}}},
		{"unpacks to more than", named("a", "b", "c")},
		{"unpacks to more than", []zip.FileHeader{{Name: "a"}, {Name: "b", UncompressedSize64: 1<<64 - 5, CompressedSize64: 10}}},
		{"more than 4 entries", named("a/", "b/", "c/", "d/", "e/")},
		{"more than 4 entries", named("a/b/c/d/e")},
		{"more than 4 entries", named(crowd...)},
	} {
		if _, err := open(t, Limits{Bytes: 29, Entries: 4}, c.headers...); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40q: got %v, want %q", c.headers[0].Name, err, c.want)
		}
	}
}

func TestFileLongerThanItsEntrySaysFails(t *testing.T) {
	files, err := open(t, Limits{Bytes: 5, Entries: 1}, zip.FileHeader{Name: "a", UncompressedSize64: 5, CompressedSize64: 10})
	if err != nil {
		t.Fatal(err)
	}
	if data, err := fs.ReadFile(files, "a"); err == nil || len(data) > 5 {
		t.Errorf("read %q, %v", data, err)
	}
}
