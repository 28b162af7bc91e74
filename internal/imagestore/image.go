package imagestore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/shellquote"
)

// An Image is an unpacked one, which nobody can remove until it is closed. Its fields are
// for reading, and stay valid after that.
type Image struct {
	ID string
	// Root is the directory of its files, without links.
	Root string
	Record

	lock *os.File // nil if it is pinned
}

// pins holds the images of a process that has called [PinImages], by reference and by ID.
var pins struct {
	sync.Mutex
	images map[string]*Image
}

// PinImages is for a command, as opposed to a library. From then on a reference keeps the
// meaning that it first had, and its image stays open until the process ends. So a pull
// cannot change a compiler in the middle of a contest. Unpacking shows its progress on stderr.
func PinImages() { pins.images = map[string]*Image{} }

// Open finds an image, which the caller must Close. It unpacks a directory or an archive
// that is new or has changed, and never asks a registry.
func Open(ctx context.Context, text string) (*Image, error) {
	if pins.images == nil {
		return open(ctx, text)
	}
	pins.Lock()
	defer pins.Unlock()
	if image := pins.images[text]; image != nil {
		return &Image{ID: image.ID, Root: image.Root, Record: image.Record}, nil
	}
	image, err := open(ctx, text)
	if err != nil {
		return nil, err
	}
	pins.images[text] = image
	if pins.images[image.ID] == nil {
		pins.images[image.ID] = image
	}
	return &Image{ID: image.ID, Root: image.Root, Record: image.Record}, nil
}

func open(ctx context.Context, text string) (*Image, error) {
	ref, err := Parse(text)
	if err != nil {
		return nil, Error(text, err)
	}
	image, err := openCurrent(ref)
	// Somebody may remove the image, or change its source, before we have opened it.
	const tries = 3
	for try := 0; try < tries && ref.Path != "" && (errors.Is(err, ErrNotFound) || errors.Is(err, errDamaged)); try++ {
		if err := RunHelper(ctx, text); err != nil {
			return nil, err
		}
		image, err = openCurrent(ref)
	}
	if ref.Kind == Registry && errors.Is(err, ErrNotFound) {
		err = fmt.Errorf("%w; to fetch it: jail image pull %s", err, shellquote.Word(text))
	}
	return image, Error(text, err)
}

// Error names the image that err is about. It returns nil if err is nil.
func Error(text string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, ErrNotFound) || errors.Is(err, ErrInUse):
		return fmt.Errorf("image %.200q %w", text, err)
	}
	return fmt.Errorf("image %.200q: %w", text, err)
}

// openCurrent treats an image as not found if its directory or archive has changed.
func openCurrent(ref Ref) (*Image, error) {
	s, err := Find()
	if err != nil {
		return nil, err
	}
	stamp, err := ref.Stamp()
	if err != nil {
		return nil, err
	}
	// A pull may move the name, and delete its old image, between the two steps.
	for tried := ""; ; {
		l, err := s.lookUp(ref)
		if err != nil {
			return nil, err
		} else if l.Stamp != stamp || l.ID == tried {
			return nil, ErrNotFound
		}
		if image, err := s.openID(l.ID); !errors.Is(err, fs.ErrNotExist) {
			return image, err
		}
		tried = l.ID
	}
}

// openID fails with fs.ErrNotExist if the image is missing or being deleted.
func (s Store) openID(id string) (*Image, error) {
	name := filepath.Join(s.imageDir(id), recordFile)
	lock, err := tryLock(name, unix.LOCK_SH)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return nil, fs.ErrNotExist
	} else if err != nil {
		return nil, err
	}
	image := &Image{ID: id, Root: filepath.Join(s.imageDir(id), rootDir), lock: lock}
	// It may have been deleted, and even unpacked again, before the lock was taken.
	locked, errLocked := lock.Stat()
	current, errCurrent := os.Stat(name)
	if err = errors.Join(errLocked, errCurrent); err == nil && !os.SameFile(locked, current) {
		err = fs.ErrNotExist
	}
	if err == nil {
		err = readJSON(name, &image.Record)
	}
	if err != nil {
		image.Close()
		return nil, err
	}
	return image, nil
}

// Close lets the image be removed. A nil Image needs none, and may be given it.
func (i *Image) Close() {
	if i != nil && i.lock != nil {
		unlock(i.lock)
	}
}

// Command returns what to run for the given arguments. With none, that is the image's
// own command. Arguments that start with an option name no program, and go to its entry point.
func (i *Image) Command(args []string) []string {
	if len(args) == 0 {
		return slices.Concat(i.Entrypoint, i.Cmd)
	} else if strings.HasPrefix(args[0], "-") {
		return slices.Concat(i.Entrypoint, args)
	}
	return args
}

// tryLock fails with EWOULDBLOCK if another holds the lock.
func tryLock(name string, kind int) (*os.File, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), kind|unix.LOCK_NB); err != nil {
		file.Close()
		return nil, &fs.PathError{Op: "lock", Path: name, Err: err}
	}
	return file, nil
}

// unlock does not rely on closing, since a child that has yet to exec shares the open file.
func unlock(file *os.File) {
	_ = unix.Flock(int(file.Fd()), unix.LOCK_UN) // If this fails, closing it will do.
	file.Close()
}
