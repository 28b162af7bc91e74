package transfer

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/sandbox/early/rawfs"
)

// Write makes name a file with the given content.
func (b Box) Write(name string, data []byte, mode fs.FileMode) error {
	dir, err := openOrCreateDir(b.FD, path.Dir(name), b.makeDir)
	if err != nil {
		return withName(name, err)
	}
	defer unix.Close(dir)
	return withName(name, b.makeFile(dir, path.Base(name), bytes.NewReader(data), mode))
}

// CopyIn makes name a copy of the file or directory at a resolved host path. Links
// within a directory are copied as links. A zero mode keeps the file's own.
func (b Box) CopyIn(name, host string, mode fs.FileMode) error {
	dir, err := openOrCreateDir(b.FD, path.Dir(name), b.makeDir)
	if err != nil {
		return withName(name, err)
	}
	defer unix.Close(dir)
	source, err := openNode(unix.AT_FDCWD, host)
	if err != nil {
		return withName(host, err)
	}
	defer source.Close()
	return withName(host, b.copyIn(source, host, dir, path.Base(name), mode, 0))
}

func (b Box) copyIn(source node, host string, dir int, name string, mode fs.FileMode, depth int) error {
	if !source.info.IsDir() {
		if mode == 0 {
			mode = source.info.Mode()
		}
		if b.Size >= 0 && source.info.Size() > b.Size {
			return b.full()
		}
		return b.makeFile(dir, name, source.File, mode)
	}
	if depth >= maxDepth {
		return errDeep
	}
	into, err := openOrCreateDir(dir, name, b.makeDir)
	if err != nil {
		return err
	}
	defer unix.Close(into)
	children, err := source.Readdirnames(-1)
	if err != nil {
		return err
	}
	for _, name := range children {
		child, err := openNode(source.fd(), name)
		if errors.Is(err, errLink) {
			err = b.copyLink(source.fd(), into, name)
		} else if err == nil {
			err = b.copyIn(child, path.Join(host, name), into, name, 0, depth+1)
			child.Close()
		}
		if err != nil {
			return withName(path.Join(host, name), err)
		}
	}
	return nil
}

func (b Box) copyLink(from, to int, name string) error {
	text, err := rawfs.Readlink(from, name)
	if err != nil {
		return err
	}
	if err := rawfs.Replace(to, name, func() error { return unix.Symlinkat(text, to, name) }); err != nil {
		return b.describeFull(err)
	}
	return b.chown(to, name)
}

func (b Box) makeDir(parent int, name string) error {
	if err := unix.Mkdirat(parent, name, 0o755); err != nil {
		return b.describeFull(err)
	}
	// Through a descriptor: the caller's umask must not affect a run, and chmod follows links.
	dir, err := unix.Openat(parent, name, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	if err := unix.Chmod(pathOf(dir), 0o755); err != nil {
		return err
	}
	return b.chown(dir, "")
}

func (b Box) makeFile(dir int, name string, content io.Reader, mode fs.FileMode) error {
	if mode&0o111 != 0 {
		// A child forked now would hold the file open for writing, and running it
		// would fail with ETXTBSY.
		syscall.ForkLock.RLock()
		defer syscall.ForkLock.RUnlock()
	}
	var fd int
	err := rawfs.Replace(dir, name, func() (err error) {
		fd, err = unix.Openat(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
		return err
	})
	if err != nil {
		return b.describeFull(err)
	}
	file := os.NewFile(uintptr(fd), name)
	defer file.Close()
	if _, err := io.Copy(file, content); err != nil {
		return b.describeFull(err)
	}
	if err := file.Chmod(mode.Perm()); err != nil {
		return err
	}
	return b.chown(fd, "")
}

func (b Box) chown(dir int, name string) error {
	if b.Owner < 0 {
		return nil
	}
	return unix.Fchownat(dir, name, b.Owner, b.Owner, unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH)
}

func (b Box) describeFull(err error) error {
	if errors.Is(err, unix.ENOSPC) {
		return b.full()
	}
	return err
}

func (b Box) full() error {
	return fmt.Errorf("%w: /box is full at its disk limit of %d bytes", unix.ENOSPC, b.Size)
}
