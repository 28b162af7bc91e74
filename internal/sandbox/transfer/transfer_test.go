package transfer

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func dirPath(t *testing.T) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	return dir
}

func newBox(t *testing.T, size int64) (Box, string) {
	dir := dirPath(t)
	fd, err := unix.Open(dir, unix.O_PATH|unix.O_CLOEXEC, 0)
	must(t, err)
	t.Cleanup(func() { unix.Close(fd) })
	return Box{FD: fd, Owner: -1, Size: size}, dir
}

func read(b Box, name string) (map[string]string, error) {
	files := map[string]string{}
	export := b.NewExport()
	err := export.Read(Choice{Name: name}, func(name string, data []byte, _ fs.FileMode) { files[name] = string(data) })
	return files, errors.Join(err, export.Skipped())
}

func FuzzCheckName(f *testing.F) {
	for _, seed := range []string{"a", "a/b/", "./a", ".", "", "..", "a/../b", "../a", "/a", "a\x00", "..a", strings.Repeat("a/", maxDepth+1)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		clean, err := CheckName(name)
		if err != nil {
			return
		}
		parts := strings.Split(clean, "/")
		if slices.Contains(parts, "..") || slices.Contains(parts, "") || len(parts) > maxDepth || strings.ContainsRune(clean, 0) {
			t.Errorf("%q passed as %q", name, clean)
		}
		if again, err := CheckName(clean); again != clean || err != nil {
			t.Errorf("%q then became %q, %v", clean, again, err)
		}
	})
}

func TestATreeGoesInAndComesOut(t *testing.T) {
	b, _ := newBox(t, 1<<20)
	from, to := dirPath(t), dirPath(t)
	must(t, os.MkdirAll(from+"/sub/empty", 0o755), os.WriteFile(from+"/sub/run", []byte("#!"), 0o755), os.WriteFile(from+"/ü \n", []byte("\x00\xff"), 0o600))
	must(t, b.CopyIn("x/tree", from, 0), b.Write("x/tree/new", []byte("longer"), 0o644), b.Write("x/tree/new", []byte("new"), 0o644))
	want := map[string]string{"x/tree/sub/run": "#!", "x/tree/ü \n": "\x00\xff", "x/tree/new": "new"}
	if got, err := read(b, "."); err != nil || !maps.Equal(got, want) {
		t.Errorf("got %q and %v", got, err)
	}
	must(t, os.WriteFile(to+"/kept", nil, 0o644), b.NewExport().Save(Choice{Name: "x/tree"}, to), b.NewExport().Save(Choice{Name: "x/tree/new"}, to+"/sub"))
	for name, executable := range map[string]bool{"kept": false, "new": false, "sub/new": false, "sub/run": true, "sub/empty": true} {
		if info, err := os.Stat(to + "/" + name); err != nil || (info.Mode()&0o100 != 0) != executable {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}
}

func TestNoLinkIsFollowed(t *testing.T) {
	b, dir := newBox(t, 1<<20)
	outside, to := dirPath(t), dirPath(t)
	canary := outside + "/canary"
	must(t, os.WriteFile(canary, []byte("intact"), 0o644), b.Write("plain", []byte("changed"), 0o644), unix.Mkfifo(dir+"/fifo", 0o644),
		os.Symlink(canary, dir+"/file"), os.Symlink(outside, dir+"/folder"), os.Symlink(canary, to+"/file"), os.Symlink(outside, to+"/folder"))
	for _, name := range []string{"file", "folder", "folder/canary", "fifo", "."} {
		if got, err := read(b, name); err == nil {
			t.Errorf("%s came out as %q", name, got)
		}
	}
	for _, name := range []string{"file", "folder/canary"} {
		if b.NewExport().Save(Choice{Name: "plain"}, to+"/"+name) == nil {
			t.Errorf("saved onto %s", name)
		}
	}
	if b.Write("folder/canary", []byte("changed"), 0o644) == nil {
		t.Error("wrote through a link to a folder")
	}
	must(t, b.Write("file", []byte("changed"), 0o644))
	if got, err := os.ReadFile(canary); string(got) != "intact" {
		t.Errorf("the canary is %q, %v", got, err)
	}
}

func TestHolesAndHardLinksCountAgainstTheBudget(t *testing.T) {
	b, dir := newBox(t, 100)
	must(t, b.Write("d/a", make([]byte, 50), 0o644), os.Link(dir+"/d/a", dir+"/d/b"))
	_, err := read(b, "d")
	must(t, err, b.Write("d/c", nil, 0o644), os.Truncate(dir+"/d/c", 1))
	if _, err := read(b, "d"); err == nil || !strings.Contains(err.Error(), "disk limit") {
		t.Errorf("101 bytes: %v", err)
	}
	b.Size = -1
	must(t, os.Truncate(dir+"/d/c", holeAllowance+1<<20))
	if err := b.NewExport().Save(Choice{Name: "d/c"}, dirPath(t)); err == nil || !strings.Contains(err.Error(), "disk limit") {
		t.Errorf("a hole in an unbounded box: %v", err)
	}
}

func TestDepthIsBounded(t *testing.T) {
	b, dir := newBox(t, 100)
	deepest := dir + strings.Repeat("/d", maxDepth)
	must(t, os.MkdirAll(deepest, 0o755))
	_, err := read(b, "d")
	must(t, err, os.Mkdir(deepest+"/d", 0o755))
	if _, err := read(b, "d"); !errors.Is(err, errDeep) {
		t.Errorf("out: %v", err)
	}
	other, _ := newBox(t, 100)
	if err := other.CopyIn("d", dir+"/d", 0); !errors.Is(err, errDeep) {
		t.Errorf("in: %v", err)
	}
}
