package problemcache

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A store has the content of each zip by its upload.
type store map[string][]byte

// add stores a zip whose one file, a, has 100 KiB of a letter.
func (s store) add(t *testing.T, letter string) Zip {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	w, err := archive.Create("a")
	must(t, err)
	_, err = io.WriteString(w, strings.Repeat(letter, 100<<10))
	must(t, errors.Join(err, archive.Close()))
	s[letter] = out.Bytes()
	return Zip{Upload: letter, SHA256: fmt.Sprintf("%x", sha256.Sum256(out.Bytes())), Bytes: int64(out.Len())}
}

// newCache has room for one of those zips.
func (s store) newCache(t *testing.T, dir string) *Cache {
	c := New(Options{Dir: dir, Limit: 150 << 10, Download: func(_ context.Context, z Zip, to io.Writer) error {
		_, err := to.Write(s[z.Upload])
		return err
	}})
	t.Cleanup(c.Close)
	return c
}

func ignore(string) error { return nil }

func TestAProblemInUseDoesNotGiveWay(t *testing.T) {
	s := store{}
	c, a, b := s.newCache(t, t.TempDir()), s.add(t, "a"), s.add(t, "b")
	waiting := make(chan error)
	must(t, c.Use(t.Context(), a, func(dir string) error {
		brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		if err := c.Use(brief, b, ignore); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("the second problem did not wait: %v", err)
		}
		go func() { waiting <- c.Use(t.Context(), b, ignore) }()
		_, err := os.Stat(filepath.Join(dir, "a"))
		return err
	}))
	must(t, <-waiting)
}

func TestDamageDuringAUseIsAnError(t *testing.T) {
	s := store{}
	c, a := s.newCache(t, t.TempDir()), s.add(t, "a")
	if c.Use(t.Context(), a, func(dir string) error { return os.Truncate(filepath.Join(dir, "a"), 1) }) == nil || c.Size() != 0 {
		t.Errorf("the damage went unnoticed, or %d bytes are left", c.Size())
	}
}

func TestAZipThatIsNotTheOneStoredIsRefused(t *testing.T) {
	s := store{}
	c, a := s.newCache(t, t.TempDir()), s.add(t, "a")
	a.Upload = s.add(t, "b").Upload
	if err := c.Use(t.Context(), a, ignore); !errors.Is(err, ErrDamaged) || c.Size() != 0 {
		t.Errorf("got %v, and %d bytes are left", err, c.Size())
	}
}

func TestEachProcessHasAPrivateDirectory(t *testing.T) {
	s, dir := store{}, t.TempDir()
	a := s.add(t, "a")
	unfinished, foreign := filepath.Join(dir, "0", a.SHA256+".1"), filepath.Join(dir, "0", "notes")
	must(t, errors.Join(os.MkdirAll(unfinished, 0o700), os.Mkdir(foreign, 0o700)))
	for _, own := range []string{"0", "1"} {
		must(t, s.newCache(t, dir).Use(t.Context(), a, func(used string) error {
			if !strings.HasPrefix(used, filepath.Join(dir, own, a.SHA256)) {
				t.Errorf("process %s uses %s", own, used)
			}
			return nil
		}))
	}
	if _, err := os.Stat(unfinished); err == nil {
		t.Error("an unfinished entry is left")
	}
	_, err := os.Stat(foreign)
	must(t, err)

	open := filepath.Join(dir, "2")
	must(t, errors.Join(os.Mkdir(open, 0o700), os.Chmod(open, 0o755)))
	if err := s.newCache(t, dir).Use(t.Context(), a, ignore); err == nil || !strings.Contains(err.Error(), "closed to all others") {
		t.Errorf("got %v", err)
	}
}
