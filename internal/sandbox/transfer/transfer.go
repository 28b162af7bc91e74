// Package transfer copies files into and out of a sandbox's /box while no
// program runs there. It works on file descriptors, one name at a time, and follows
// no link on either side.
package transfer

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	maxDepth = 64
	maxFiles = 100_000
)

var (
	// ErrIn marks an error of copying into /box, for the commands that word their own advice.
	ErrIn = errors.New("copy in")

	errDeep    = fmt.Errorf("folders are nested more than %d deep", maxDepth)
	errLink    = errors.New("is a symbolic link, which jail does not follow")
	errSpecial = errors.New("is not a regular file or a folder")
)

// A Box is a sandbox's /box, seen from the host.
type Box struct {
	FD    int
	Owner int   // the host's id for the program; -1 if that is the caller's own
	Size  int64 // negative for no bound
}

// CheckName returns the clean form of a name that stays within /box.
func CheckName(name string) (string, error) {
	if !filepath.IsLocal(name) || strings.ContainsRune(name, 0) || slices.Contains(strings.Split(name, "/"), "..") {
		return "", fmt.Errorf("file name %q must be a relative path that stays within /box", name)
	}
	name = path.Clean(name)
	if strings.Count(name, "/") >= maxDepth {
		return "", fmt.Errorf("file name %q: %w", name, errDeep)
	}
	return name, nil
}

// A node is an open file or directory.
type node struct {
	*os.File
	info fs.FileInfo
}

func (n node) fd() int { return int(n.Fd()) }

// openNode opens a regular file or a directory, and nothing else: opening a FIFO or
// a device can block or have side effects.
func openNode(dir int, untrustedName string) (node, error) {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	handle, err := unix.Openat2(dir, untrustedName, &how)
	if errors.Is(err, unix.ELOOP) {
		return node{}, errors.New("lies behind a symbolic link, which jail does not follow")
	} else if err != nil {
		return node{}, err
	}
	defer unix.Close(handle)
	var st unix.Stat_t
	if err := unix.Fstat(handle, &st); err != nil {
		return node{}, err
	}
	if kind := st.Mode & unix.S_IFMT; kind == unix.S_IFLNK {
		return node{}, errLink
	} else if kind != unix.S_IFREG && kind != unix.S_IFDIR {
		return node{}, errSpecial
	}
	// Through the handle, in case another sandbox shares the directory and swaps the name.
	fd, err := unix.Open(pathOf(handle), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return node{}, err
	}
	n := node{File: os.NewFile(uintptr(fd), untrustedName)}
	if n.info, err = n.Stat(); err != nil {
		n.Close()
	}
	return n, err
}

func pathOf(handle int) string { return fmt.Sprint("/proc/self/fd/", handle) }

// openOrCreateDir opens the directory rel beneath dir, and creates what is missing of it.
func openOrCreateDir(dir int, rel string, makeDir func(parent int, name string) error) (int, error) {
	const flags = unix.O_PATH | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
	at := dir
	for name := range strings.SplitSeq(rel, "/") {
		next, err := unix.Openat(at, name, flags, 0)
		if errors.Is(err, unix.ENOENT) {
			if err = makeDir(at, name); err == nil || errors.Is(err, unix.EEXIST) {
				next, err = unix.Openat(at, name, flags, 0)
			}
		}
		if at != dir {
			unix.Close(at)
		}
		if errors.Is(err, unix.ENOTDIR) {
			return -1, fmt.Errorf("%q is a file or a link, not a folder", name)
		} else if err != nil {
			return -1, err
		}
		at = next
	}
	return at, nil
}

// nameError says which file of a tree err is about.
type nameError struct {
	name string
	err  error
}

func (e *nameError) Error() string { return fmt.Sprintf("%q: %v", e.name, e.err) }
func (e *nameError) Unwrap() error { return e.err }

// withName adds the name to err, unless it names a file already.
func withName(name string, err error) error {
	if _, named := errors.AsType[*nameError](err); err == nil || named {
		return err
	}
	return &nameError{name, err}
}
