package cachestore

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// RetryAfter is how long a failed fill is remembered.
const RetryAfter = time.Hour

// A Writer is the right to add and drop a toolchain's layers. One process has it at a time.
type Writer struct {
	layers *Layers
	lock   *os.File
}

// TryWriter fails with syscall.EWOULDBLOCK while another has the Writer. The caller must Close it.
func (l *Layers) TryWriter() (*Writer, error) {
	lock, err := tryLock(filepath.Join(l.dir, lockFile), os.O_RDWR|os.O_CREATE, syscall.LOCK_EX)
	if err != nil {
		return nil, err
	}
	return &Writer{l, lock}, nil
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
		if err := os.Rename(filepath.Join(w.layers.Dir(), name), draft); err != nil {
			return err
		}
		return os.RemoveAll(w.layers.manifestPath(name))
	})
}

// withDraft calls use with a free path that no sandbox and no other user can reach, and
// then removes what is there.
func (w *Writer) withDraft(use func(path string) error) error {
	dir := filepath.Join(w.layers.dir, draftDir)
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
	dir := filepath.Join(w.layers.dir, failuresDir)
	earlier, _ := os.ReadDir(dir)
	for _, entry := range earlier {
		if !w.layers.FailedRecently(entry.Name()) {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
	_ = os.Mkdir(dir, 0o755)
	_ = os.WriteFile(filepath.Join(dir, id), nil, 0o644)
}

// FailedRecently reports whether NoteFailure was called with id within [RetryAfter].
func (l *Layers) FailedRecently(id string) bool {
	info, err := os.Lstat(filepath.Join(l.dir, failuresDir, id))
	return err == nil && time.Since(info.ModTime()).Abs() < RetryAfter
}
