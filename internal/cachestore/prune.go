package cachestore

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/jail/jail/internal/units"
)

// temporaryPrefix starts the name of what is being written or removed.
const temporaryPrefix = ".tmp-"

// A Kind says what an [Entry] holds.
type Kind string

// The kinds of entries.
const (
	Toolchain Kind = "toolchain" // all the layers of one
	Program   Kind = "program"
	Leftover  Kind = "leftover" // of an earlier release, or of a process that was killed
)

// An Entry is what is pruned as a whole.
type Entry struct {
	Kind Kind
	// Label is a toolchain's, and empty for the other kinds.
	Label string
	// Path is absolute. Its last part is the entry's key.
	Path string
	// Size is in bytes, with each file and directory rounded up to a block.
	Size     int64
	LastUsed time.Time
}

// List returns the entries, the least recently used first.
func (s *Store) List() (entries []Entry, _ error) {
	for dir, kind := range map[string]Kind{toolchainsDir: Toolchain, programsDir: Program, obsoleteDir: Leftover} {
		dir = filepath.Join(s.Dir, dir)
		// A link there would let prune remove files elsewhere.
		if err := s.checkTrusted(dir); err != nil {
			return nil, err
		}
		files, err := os.ReadDir(dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, file := range files {
			// An entry that cannot be read has just been removed.
			if info, err := file.Info(); err == nil {
				entries = append(entries, newEntry(kind, filepath.Join(dir, file.Name()), info))
			}
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return a.LastUsed.Compare(b.LastUsed) })
	return entries, nil
}

func newEntry(kind Kind, path string, info fs.FileInfo) Entry {
	e := Entry{Kind: kind, Path: path, Size: sizeOf(path, info), LastUsed: info.ModTime()}
	if strings.HasPrefix(info.Name(), temporaryPrefix) {
		e.Kind = Leftover
	} else if kind == Toolchain {
		label, _ := os.ReadFile(filepath.Join(path, labelFile)) // it may have none
		e.Label = string(label)
	}
	return e
}

// sizeOf leaves out what it cannot read, as other processes may be removing it.
func sizeOf(path string, info fs.FileInfo) int64 {
	if !info.IsDir() {
		return inBlocks(info.Size())
	}
	size := inBlocks(1)
	files, _ := os.ReadDir(path)
	for _, file := range files {
		if info, err := file.Info(); err == nil {
			size += sizeOf(filepath.Join(path, file.Name()), info)
		}
	}
	return size
}

func inBlocks(size int64) int64 {
	const block = 4096
	return (size + block - 1) / block * block
}

// TotalSize adds up the sizes of entries.
func TotalSize(entries []Entry) (size int64) {
	for _, e := range entries {
		size += e.Size
	}
	return size
}

// Remove removes an entry, unless a process has it open.
func (e Entry) Remove() (removed bool, _ error) {
	lock, err := tryLock(e.Path, os.O_RDONLY|syscall.O_NONBLOCK, syscall.LOCK_EX)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return false, nil
	} else if errors.Is(err, fs.ErrNotExist) {
		return true, os.RemoveAll(e.Path) // another process was quicker, or it is a broken link
	} else if err != nil {
		return false, err
	}
	defer lock.Close()
	if !isAt(lock, e.Path) {
		return false, nil // it has been removed and made again
	}
	// Once it has another name, nobody can open a part of it and take that for the whole.
	doomed := filepath.Join(filepath.Dir(e.Path), fmt.Sprintf("%s%016x", temporaryPrefix, rand.Uint64()))
	err = os.Rename(e.Path, doomed)
	if err == nil {
		err = os.RemoveAll(doomed)
	}
	return err == nil, err
}

// Trim removes the least recently used of entries until the rest take at most size
// bytes, or are in use. It returns those that it removed.
func Trim(entries []Entry, size int64) (removed []Entry, err error) {
	total := TotalSize(entries)
	for _, e := range entries {
		if total <= size {
			break
		}
		gone, removeErr := e.Remove()
		err = errors.Join(err, removeErr)
		if gone {
			total -= e.Size
			removed = append(removed, e)
		}
	}
	return removed, err
}

// makeRoom prunes the store until size more bytes fit within its limit.
func (s *Store) makeRoom(size int64) error {
	if s.Limit < 0 {
		return nil
	}
	full := fmt.Errorf("%s has no room within its limit of %s: raise it with %s", s.Dir, units.FormatSize(s.Limit), LimitVariable)
	rest := s.Limit - inBlocks(size)
	if rest < 0 {
		return full
	}
	entries, err := s.List()
	if err != nil {
		return err
	}
	removed, err := Trim(entries, rest)
	if TotalSize(entries)-TotalSize(removed) > rest {
		return errors.Join(full, err)
	}
	return nil
}
