// Package rawfs stands in for package os in code that the sandbox's init links,
// since the init runs before os is initialised.
package rawfs

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"
)

// Readlink returns the text of a link.
func Readlink(dir int, name string) (string, error) {
	var buf [unix.PathMax]byte
	n, err := unix.Readlinkat(dir, name, buf[:])
	return string(buf[:max(n, 0)]), err
}

// ReadFile returns a file's content.
func ReadFile(dir int, name string) (string, error) {
	fd, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", err
	}
	defer unix.Close(fd)
	var content []byte
	for {
		content = slices.Grow(content, 512)
		n, err := unix.Read(fd, content[len(content):cap(content)])
		if err != nil || n == 0 {
			return string(content), err
		}
		content = content[:len(content)+n]
	}
}

// List returns the sorted names in a directory.
func List(dir int, name string) (names []string, err error) {
	fd, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	for buf := make([]byte, 16<<10); ; {
		n, err := unix.ReadDirent(fd, buf)
		if err != nil || n == 0 {
			slices.Sort(names)
			return names, err
		}
		_, _, names = unix.ParseDirent(buf[:n], -1, names)
	}
}

// Replace calls create, and once more after removing the file that is in its way.
func Replace(dir int, name string, create func() error) error {
	if err := create(); !errors.Is(err, unix.EEXIST) {
		return err
	}
	if err := unix.Unlinkat(dir, name, 0); err != nil {
		return err
	}
	return create()
}

// CloseAll closes file descriptors.
func CloseAll(fds []int) {
	for _, fd := range fds {
		unix.Close(fd)
	}
}
