package livefs

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/sandbox/early/rawfs"
	"github.com/jail/jail/internal/sandbox/early/wire"
)

// The bounds on one listing, and on one walk of a tree.
const (
	maxFiles = 100_000
	maxDepth = 64
)

var (
	errMany = fmt.Errorf("there are more than %d files", maxFiles)
	errDeep = fmt.Errorf("folders are nested more than %d deep", maxDepth)
)

// confined resolves a name within one directory and one mount, through no link.
const confined = unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS | unix.RESOLVE_NO_XDEV

// Open opens a regular file for reading. Like the other methods, it takes an absolute name.
func (h *Helper) Open(name string) (*os.File, error) {
	f, err := h.openRegular(unix.AT_FDCWD, name, unix.O_RDONLY, 0, 0)
	if err != nil {
		return nil, err
	}
	return f.File, nil
}

func (h *Helper) openRegular(dir int, name string, flags int, perm fs.FileMode, resolve uint64) (*handle, error) {
	f, err := h.open(dir, name, flags, perm, resolve)
	switch {
	case errors.Is(err, unix.ENXIO): // a socket, or a FIFO that nobody reads
		return nil, errSpecial
	case err != nil || f.info.Mode().IsRegular():
		return f, err
	}
	f.release()
	if f.info.IsDir() {
		return nil, unix.EISDIR
	}
	return nil, errSpecial
}

// WriteFile creates or truncates a regular file, and copies content into it.
func (h *Helper) WriteFile(name string, content io.Reader, perm fs.FileMode) error {
	f, err := h.openRegular(unix.AT_FDCWD, name, unix.O_WRONLY|unix.O_CREAT|unix.O_TRUNC, perm, 0)
	if err != nil {
		return err
	}
	if err := f.fill(content); err != nil {
		return err
	}
	return f.close()
}

// fill has the helper write content to the file. If that fails, it closes the file.
func (f *handle) fill(content io.Reader) error {
	f.File.Close() // While content blocks, our copy would keep the mount in memory after the sandbox's end.
	_, err := io.Copy(remoteWriter{f}, content)
	if err != nil {
		f.release()
	}
	return err
}

type remoteWriter struct{ file *handle }

func (w remoteWriter) Write(data []byte) (done int, err error) {
	for done < len(data) {
		part := data[done:min(done+wire.HelperBufferSize, len(data))]
		n, err := w.file.helper.call(unix.SYS_WRITE, w.file.remote, part, len(part))
		if err != nil {
			return done, err
		}
		done += n
	}
	return done, nil
}

// Stat describes a file. Unless follow is true, that may be a link.
func (h *Helper) Stat(name string, follow bool) (fs.FileInfo, error) {
	flags := unix.O_PATH
	if !follow {
		flags |= unix.O_NOFOLLOW
	}
	f, err := h.open(unix.AT_FDCWD, name, flags, 0, 0)
	if err != nil {
		return nil, err
	}
	defer f.release()
	return f.info, nil
}

// Statfs describes the file system that holds a file.
func (h *Helper) Statfs(name string) (stat unix.Statfs_t, err error) {
	f, err := h.open(unix.AT_FDCWD, name, unix.O_PATH, 0, 0)
	if err != nil {
		return stat, err
	}
	defer f.release()
	err = unix.Fstatfs(int(f.Fd()), &stat)
	return stat, err
}

// Readlink returns the text of a link.
func (h *Helper) Readlink(name string) (string, error) {
	f, err := h.open(unix.AT_FDCWD, name, unix.O_PATH|unix.O_NOFOLLOW, 0, 0)
	if err != nil {
		return "", err
	}
	defer f.release()
	if f.info.Mode().Type() != fs.ModeSymlink {
		return "", unix.EINVAL
	}
	return rawfs.Readlink(int(f.Fd()), "")
}

// ReadDir describes the entries of a directory, by name. It follows no link among them.
func (h *Helper) ReadDir(name string) ([]fs.FileInfo, error) {
	dir, err := h.openDir(unix.AT_FDCWD, name, 0)
	if err != nil {
		return nil, err
	}
	defer dir.release()
	return dir.list()
}

// openDir opens a directory that the program may both list and search, which lstat relies on.
func (h *Helper) openDir(parent int, name string, resolve uint64) (*handle, error) {
	return h.open(parent, name+"/.", unix.O_RDONLY|unix.O_DIRECTORY, 0, resolve)
}

func (f *handle) list() (entries []fs.FileInfo, err error) {
	names, err := f.Readdirnames(maxFiles + 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	} else if len(names) > maxFiles {
		return nil, errMany
	}
	slices.Sort(names)
	for _, name := range names {
		if info, err := f.lstat(name); err == nil {
			entries = append(entries, info)
		} else if !errors.Is(err, unix.ENOENT) { // It may just have been removed.
			return nil, err
		}
	}
	return entries, nil
}

// lstat describes an entry of a directory from openDir.
func (f *handle) lstat(name string) (fs.FileInfo, error) {
	fd, err := unix.Openat(int(f.Fd()), name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	entry := os.NewFile(uintptr(fd), name)
	defer entry.Close()
	return entry.Stat()
}

// inParent calls use with the directory that holds name, and the last part of name.
func (h *Helper) inParent(from int, name string, resolve uint64, use func(dir int, base string) error) error {
	parent, base := path.Split(strings.TrimRight(name, "/"))
	if base == "" || base == "." || base == ".." {
		return unix.EINVAL
	}
	dir, err := h.open(from, parent+".", unix.O_PATH|unix.O_DIRECTORY, 0, resolve)
	if err != nil {
		return err
	}
	defer dir.release()
	return use(dir.remote, base)
}

// do is call for one whose result does not matter.
func (h *Helper) do(trap uint64, args ...any) error {
	_, err := h.call(trap, args...)
	return err
}

// MkdirAll creates a directory and those above it. It is no error if it exists.
func (h *Helper) MkdirAll(name string, perm fs.FileMode) error {
	info, err := h.Stat(name, true)
	switch {
	case err == nil && !info.IsDir():
		return unix.ENOTDIR
	case !errors.Is(err, unix.ENOENT):
		return err
	}
	parent, base := path.Split(strings.TrimRight(name, "/"))
	if err := h.MkdirAll(parent, perm); err != nil || base == "." || base == ".." {
		return err
	}
	err = h.inParent(unix.AT_FDCWD, name, 0, func(dir int, base string) error { return h.do(unix.SYS_MKDIRAT, dir, base, int(perm.Perm())) })
	if errors.Is(err, unix.EEXIST) { // Somebody else was faster, or it is a link to nothing.
		if info, _ := h.Stat(name, true); info != nil && info.IsDir() {
			return nil
		}
	}
	return err
}

// Rename moves a file or a directory within one mount.
func (h *Helper) Rename(from, to string) error {
	return h.inParent(unix.AT_FDCWD, from, 0, func(fromDir int, from string) error {
		return h.inParent(unix.AT_FDCWD, to, 0, func(toDir int, to string) error {
			return h.do(unix.SYS_RENAMEAT2, fromDir, from, toDir, to, 0)
		})
	})
}

// RemoveAll removes a file or a tree, and enters no other mount. It is no error if there is none.
func (h *Helper) RemoveAll(name string) error {
	return ignoreMissing(h.inParent(unix.AT_FDCWD, name, 0, func(dir int, base string) error { return h.remove(dir, base, false, 0) }))
}

// remove goes on after a failure, and returns the first. With unlock it empties read-only directories too.
func (h *Helper) remove(parent int, name string, unlock bool, depth int) error {
	if err := h.do(unix.SYS_UNLINKAT, parent, name, 0); !errors.Is(err, unix.EISDIR) {
		return err
	} else if depth > maxDepth {
		return errDeep
	}
	if err := h.do(unix.SYS_UNLINKAT, parent, name, unix.AT_REMOVEDIR); !errors.Is(err, unix.ENOTEMPTY) {
		return err
	}
	dir, err := h.openDir(parent, name, confined)
	if err != nil {
		return err
	}
	defer dir.release()
	if unlock {
		_ = h.do(unix.SYS_FCHMOD, dir.remote, 0o700) // If it was needed, the next call fails.
	}
	// One pass, so that a program which keeps adding files cannot keep us here.
	names, err := dir.Readdirnames(maxEntries)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	var first error
	for _, child := range names {
		first = cmp.Or(first, ignoreMissing(h.remove(dir.remote, child, unlock, depth+1)))
	}
	if first != nil {
		return first
	}
	return h.do(unix.SYS_UNLINKAT, parent, name, unix.AT_REMOVEDIR)
}

func ignoreMissing(err error) error {
	if errors.Is(err, unix.ENOENT) {
		return nil
	}
	return err
}

// isElsewhere reports whether a file is another mount, or no longer what its directory has listed.
func isElsewhere(err error) bool {
	kinds := []error{unix.EXDEV, unix.ENOENT, unix.ENOTDIR, unix.EISDIR, unix.ELOOP, unix.EINVAL}
	return slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
}
