package cow

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openDir(t *testing.T, dir string) int {
	t.Helper()
	fd, err := unix.Open(dir, dirFlags, 0)
	noError(t, err)
	t.Cleanup(func() { unix.Close(fd) })
	return fd
}

// hostWith returns a directory that holds dirs, and a baseline that every later change follows.
func hostWith(t *testing.T, dirs ...string) (string, *baseline) {
	t.Helper()
	top := t.TempDir()
	for _, dir := range dirs {
		noError(t, os.MkdirAll(filepath.Join(top, dir), 0o755))
	}
	b := newBaseline()
	// File times come from a clock that lags by up to a tick.
	for clock := filepath.Join(t.TempDir(), "clock"); ; time.Sleep(time.Millisecond) {
		var st unix.Stat_t
		noError(t, os.WriteFile(clock, []byte("x"), 0o644))
		noError(t, unix.Stat(clock, &st))
		if b.isRecent(st.Ctim) {
			return top, b
		}
	}
}

func TestReadingAheadIsBounded(t *testing.T) {
	canceled, cancel := context.WithCancel(t.Context())
	cancel()
	for name, c := range map[string]struct {
		ctx    context.Context
		budget int
		want   []string
	}{
		"enough":   {t.Context(), maxNamesAhead, []string{".", "a", "a/b", "a/b/c"}},
		"spent":    {t.Context(), 2 * (dirCost + 1), []string{".", "a"}},
		"canceled": {canceled, maxNamesAhead, nil},
	} {
		top, b := hostWith(t, "a/b/c")
		b.recordTree(c.ctx, ".", openDir(t, top), 0, c.budget)
		if got := slices.Sorted(maps.Keys(b.dirs)); !slices.Equal(got, c.want) {
			t.Errorf("%s: %q are recorded, want %q", name, got, c.want)
		}
	}
}

func TestReadingAheadFollowsNoLink(t *testing.T) {
	top, b := hostWith(t, "a/b")
	noError(t, os.Symlink("a", top+"/link"))
	b.recordTree(t.Context(), ".", openDir(t, top), 0, maxNamesAhead)
	if !b.had(".", "link") || !b.had("a", "b") || b.had("link", "b") {
		t.Errorf("%q are recorded", slices.Sorted(maps.Keys(b.dirs)))
	}
}

func TestTheFirstListingIsKept(t *testing.T) {
	top, b := hostWith(t, "old")
	b.recordTree(t.Context(), ".", openDir(t, top), 0, maxNamesAhead)
	noError(t, os.Rename(top+"/old", top+"/new"))
	b.recordTree(t.Context(), ".", openDir(t, top), 0, maxNamesAhead)
	if !b.had(".", "old") || b.had(".", "new") {
		t.Error("the later listing has replaced the first")
	}
}

func TestADirectoryThatWasNotReadIsJudgedByItsTimes(t *testing.T) {
	top, b := hostWith(t, "untouched", "written", "elsewhere")
	noError(t, os.Mkdir(top+"/written/new", 0o755))
	noError(t, os.Rename(top+"/elsewhere", top+"/moved"))
	for name, want := range map[string]bool{"untouched": true, "written": true, "moved": false} {
		found, err := examine(openDir(t, top), name)
		noError(t, err)
		if got := b.isOriginal(name, found); got != want {
			t.Errorf("%s: isOriginal is %v", name, got)
		}
	}
}
