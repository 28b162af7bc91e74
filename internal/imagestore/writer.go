package imagestore

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// ErrInUse is what package image exports under the same name.
var ErrInUse = errors.New("is in use by a sandbox, a judge or a service")

// A Writer is the one that may change a store, until it is closed.
type Writer struct {
	store Store
	lock  *os.File
}

// CheckFileSystem fails if an image could not be unpacked in the store, or could not run
// from there. It creates nothing.
func (s Store) CheckFileSystem() error {
	var stat unix.Statfs_t
	dir := s.Dir
	err := unix.Statfs(dir, &stat)
	for errors.Is(err, fs.ErrNotExist) {
		dir = filepath.Dir(dir)
		err = unix.Statfs(dir, &stat)
	}
	if err == nil {
		err = unix.Access(dir, unix.W_OK|unix.X_OK)
	}
	if err == nil && stat.Flags&unix.ST_NOEXEC != 0 {
		err = errors.New("it is mounted noexec")
	}
	if err != nil {
		return fmt.Errorf("%s cannot hold the image store (%w): set %s to another directory", dir, err, trust.Variable)
	}
	return nil
}

// Lock creates the store if need be, and waits until no other Writer is left. If it has
// to wait, it first calls waiting, unless that is nil.
func (s Store) Lock(ctx context.Context, waiting func()) (*Writer, error) {
	// An image may be private, and its files have modes that let any user read them.
	if err := os.MkdirAll(s.path(namesDir), 0o700); err != nil {
		return nil, err
	}
	// Another user may have made one of the directories first.
	if err := trust.CheckPath(s.Dir, s.Dir); err != nil {
		return nil, err
	}
	lock, err := tryLock(s.Dir, unix.LOCK_EX)
	if errors.Is(err, unix.EWOULDBLOCK) && waiting != nil {
		waiting()
	}
	for errors.Is(err, unix.EWOULDBLOCK) {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(50 * time.Millisecond):
			lock, err = tryLock(s.Dir, unix.LOCK_EX)
		}
	}
	if err != nil {
		return nil, err
	}
	w := &Writer{s, lock}
	// Whatever is there was left by a process that was killed.
	if err = os.RemoveAll(w.TempDir()); err == nil {
		err = os.Mkdir(w.TempDir(), 0o700)
	}
	if err != nil {
		unlock(lock)
		return nil, err
	}
	return w, nil
}

// TempDir returns a directory on the store's file system, which Close deletes.
func (w *Writer) TempDir() string { return w.store.path(tmpDir) }

// Close lets the next Writer in.
func (w *Writer) Close() error {
	defer unlock(w.lock)
	return os.RemoveAll(w.TempDir())
}

// Add stores an image, unless it is there already, and makes ref stand for it. unpack gets an
// empty directory to fill. Images that are left with no name and no user are then deleted.
func (w *Writer) Add(ref Ref, stamp, id string, unpack func(root string) (Record, error)) (Record, error) {
	image, err := w.store.openID(id)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errDamaged) {
		if err = w.addFiles(id, unpack); err == nil {
			image, err = w.store.openID(id)
		}
	}
	if err != nil {
		return Record{}, err
	}
	defer image.Close()
	draft := filepath.Join(w.TempDir(), "name")
	if err := writeJSON(draft, label{Name: ref.Name, ID: id, Stamp: stamp}); err != nil {
		return Record{}, err
	}
	if err := os.Rename(draft, w.store.labelFile(ref.Name)); err != nil {
		return Record{}, err
	}
	return image.Record, w.deleteUnnamed()
}

func (w *Writer) addFiles(id string, unpack func(root string) (Record, error)) error {
	draft := filepath.Join(w.TempDir(), "image")
	if err := os.MkdirAll(filepath.Join(draft, rootDir), 0o700); err != nil {
		return err
	}
	record, err := unpack(filepath.Join(draft, rootDir))
	if err != nil {
		return err
	}
	if err := writeJSON(filepath.Join(draft, recordFile), record); err != nil {
		return err
	}
	// Otherwise a crash could leave an image that looks whole, with empty files.
	if err := unix.Syncfs(int(w.lock.Fd())); err != nil {
		return &fs.PathError{Op: "sync", Path: w.store.Dir, Err: err}
	}
	// A damaged copy may be in the way.
	if err := w.delete(id); err != nil && !errors.Is(err, ErrNotFound) {
		return err
	}
	return os.Rename(draft, w.store.imageDir(id))
}

func writeJSON(name string, value any) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(value), file.Sync(), file.Close())
}

// delete moves an image to tmp, unless it is in use.
func (w *Writer) delete(id string) error {
	dir := w.store.imageDir(id)
	lock, err := tryLock(filepath.Join(dir, recordFile), unix.LOCK_EX)
	switch {
	case err == nil:
		defer unlock(lock)
	case errors.Is(err, unix.EWOULDBLOCK):
		return ErrInUse
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	err = os.Rename(dir, filepath.Join(w.TempDir(), filepath.Base(dir)))
	if errors.Is(err, fs.ErrNotExist) {
		return ErrNotFound
	}
	return err
}

func (w *Writer) deleteUnnamed() error {
	ids, errIDs := w.store.ids()
	names, errNames := w.store.names()
	if err := errors.Join(errIDs, errNames); err != nil {
		return err
	}
	for _, id := range ids {
		if names[id] != nil {
			continue
		}
		if err := w.delete(id); err != nil && !errors.Is(err, ErrInUse) {
			return err
		}
	}
	return nil
}

// Remove takes a name away, or all the names of an image that is given by its ID. The
// image goes with its last name. If it is in use then, nothing changes.
func Remove(ctx context.Context, text string) (err error) {
	defer func() { err = Error(text, err) }()
	ref, err := Parse(text)
	if err != nil {
		return err
	}
	s, err := Find()
	if err != nil {
		return err
	} else if _, err := os.Lstat(s.Dir); errors.Is(err, fs.ErrNotExist) {
		return ErrNotFound
	}
	w, err := s.Lock(ctx, nil)
	if err != nil {
		return err
	}
	return errors.Join(w.remove(ref), w.Close())
}

func (w *Writer) remove(ref Ref) error {
	l, err := w.store.lookUp(ref)
	if err != nil {
		return err
	}
	byID, err := w.store.names()
	if err != nil {
		return err
	}
	names := []string{ref.Name}
	if ref.Kind == ByID {
		names = byID[l.ID]
	}
	if slices.Equal(names, byID[l.ID]) {
		// A name outlives its image if an earlier removal was interrupted.
		if err := w.delete(l.ID); err != nil && (names == nil || !errors.Is(err, ErrNotFound)) {
			return err
		}
	}
	for _, name := range names {
		if err := os.Remove(w.store.labelFile(name)); err != nil {
			return err
		}
	}
	return w.deleteUnnamed()
}
