// Package cachestore is jail's cache on disk, $XDG_CACHE_HOME/jail:
//
//	toolchains/KEY/   the layers of one toolchain, which sandboxes mount: see [Layers]
//	programs/KEY      one compiled program, which only jail reads: see [Store.Program]
//	compile/KEY/      what earlier releases kept. It is never read, only pruned
//
// Any number of processes may use it at once. An entry is written under another name
// and then renamed, so it is there whole or not at all, and it is checked before each
// use. Whoever adds an entry first removes the least recently used ones, until the new
// one fits within the limit.
package cachestore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/jail/jail/internal/hostpath"
	"github.com/jail/jail/internal/units"
)

const (
	// LimitVariable names the environment variable that bounds the size of the store.
	LimitVariable = "JAIL_CACHE_SIZE"
	defaultLimit  = 2 << 30

	toolchainsDir = "toolchains"
	programsDir   = "programs"
	obsoleteDir   = "compile"
)

// A Store is the cache of the user who runs this process. It holds nothing open, and
// is safe for concurrent use.
type Store struct {
	// Dir is its absolute path, without links. It may not exist yet.
	Dir string
	// Limit is the most bytes that it may hold, and negative if there is no limit.
	Limit int64
}

// Open finds the store, and creates nothing. It fails if the user has no cache
// directory, or if another user could change what is in it.
func Open() (*Store, error) {
	limit, err := Limit()
	if err != nil {
		return nil, err
	}
	base, err := os.UserCacheDir()
	if err != nil {
		return nil, fmt.Errorf("%w: set XDG_CACHE_HOME to a writable directory", err)
	}
	dir, err := hostpath.Resolve(filepath.Join(base, "jail"), nil)
	if err != nil {
		return nil, err
	}
	s := &Store{Dir: dir, Limit: limit}
	if err := s.checkTrusted(dir); err != nil {
		return nil, err
	}
	return s, nil
}

// Limit returns the bound that the environment sets, or the default.
func Limit() (int64, error) {
	switch text := os.Getenv(LimitVariable); text {
	case "":
		return defaultLimit, nil
	case "0":
		return 0, nil
	default:
		limit, err := units.Size(text)
		if err != nil {
			return 0, fmt.Errorf("%s=%.80q: %w", LimitVariable, text, err)
		}
		return limit, nil
	}
}

var trust = hostpath.Trust{What: "the cache", Variable: "XDG_CACHE_HOME"}

// checkTrusted fails if another user could change a path in the store.
func (s *Store) checkTrusted(name string) error { return trust.CheckPath(name, s.Dir) }

// makeDir makes a directory in the store, with mode whatever the umask is.
func (s *Store) makeDir(dir string, mode fs.FileMode) error {
	if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
		if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
			return err
		}
		err = os.Mkdir(dir, mode)
		if err == nil {
			err = os.Chmod(dir, mode)
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	// This comes last, because another user may have made one of the directories first.
	return s.checkTrusted(dir)
}

// writeFile replaces a file in one step, and only with data that has reached the disk.
// If the process dies meanwhile, the temporary file is left for prune.
func writeFile(name string, data []byte, mode fs.FileMode) error {
	file, err := os.CreateTemp(filepath.Dir(name), temporaryPrefix)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	err = errors.Join(err, file.Chmod(mode), file.Sync(), file.Close())
	if err == nil {
		err = os.Rename(file.Name(), name)
	}
	if err != nil {
		_ = os.Remove(file.Name()) // the first error is the cause
	}
	return err
}

// tryLock opens a file or directory and takes a lock of the given kind on it, which
// lasts until the result is closed. The error is EWOULDBLOCK if another holds it.
func tryLock(name string, flag, kind int) (*os.File, error) {
	file, err := os.OpenFile(name, flag, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), kind|syscall.LOCK_NB); err != nil {
		file.Close()
		return nil, &fs.PathError{Op: "lock", Path: name, Err: err}
	}
	return file, nil
}
