package cachestore

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// retryAfter is how long a failed fill is remembered.
const retryAfter = time.Hour

// A Writer is the right to add and drop a toolchain's layers.
type Writer struct {
	layers *Layers
	name   string
	lock   *os.File
}

// TryWriter fails with syscall.EWOULDBLOCK while another has the Writer of that name.
// Writers with different names must add layers with different names. The caller must Close it.
func (l *Layers) TryWriter(name string) (*Writer, error) {
	lock, err := tryLock(filepath.Join(l.dir, lockPrefix+name), os.O_RDWR|os.O_CREATE, syscall.LOCK_EX)
	if err != nil {
		return nil, err
	}
	return &Writer{l, name, lock}, nil
}

// Close passes the right on.
func (w *Writer) Close() { w.lock.Close() }

// Add adds a layer. It calls build, which must create a file or directory at the given path.
func (w *Writer) Add(name string, build func(path string) error) error {
	l := w.layers
	// A full store is better found before a long build.
	if err := l.store.makeRoom(1); err != nil {
		return err
	}
	return w.withDraft(func(draft string) error {
		if err := build(draft); err != nil {
			return err
		}
		// The draft is in the store already, and so is counted.
		if err := l.store.makeRoom(0); err != nil {
			return err
		}
		if err := seal(draft); err != nil {
			return err
		}
		described, err := scan(draft, nil)
		if err != nil {
			return err
		}
		// The manifest goes first, because a layer without one counts as damaged.
		if err := l.store.makeDir(filepath.Join(l.dir, manifestsDir), 0o755); err != nil {
			return err
		}
		if err := writeFile(l.manifestPath(name), described.encode(), 0o644); err != nil {
			return err
		}
		return os.Rename(draft, filepath.Join(l.Dir(), name))
	})
}

// Drop removes a layer, which sandboxes see go in one step.
func (w *Writer) Drop(name string) error {
	return w.withDraft(func(draft string) error {
		err := os.Rename(filepath.Join(w.layers.Dir(), name), draft)
		if errors.Is(err, fs.ErrNotExist) {
			return nil // another Writer was quicker
		} else if err != nil {
			return err
		}
		return os.RemoveAll(w.layers.manifestPath(name))
	})
}

// withDraft calls use with a free path that no sandbox and no other user can reach, and
// then removes what is there.
func (w *Writer) withDraft(use func(path string) error) error {
	dir := filepath.Join(w.layers.dir, draftPrefix+w.name)
	// A process that was killed may have left its draft behind.
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	err := use(filepath.Join(dir, "layer"))
	return errors.Join(err, os.RemoveAll(dir))
}

// NoteFailure records for all processes that the fill with that id has failed. If even
// that fails, they will only try it again.
func (w *Writer) NoteFailure(id string) {
	dir := w.layers.dir
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		earlier, isFailure := strings.CutPrefix(entry.Name(), failurePrefix)
		if isFailure && !w.layers.FailedRecently(earlier) {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
	_ = os.WriteFile(filepath.Join(dir, failurePrefix+id), nil, 0o644)
}

// FailedRecently reports whether NoteFailure was called with id within the last hour.
func (l *Layers) FailedRecently(id string) bool {
	info, err := os.Lstat(filepath.Join(l.dir, failurePrefix+id))
	return err == nil && time.Since(info.ModTime()).Abs() < retryAfter
}
