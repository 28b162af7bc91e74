package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Control files go through bare file descriptors: an os.File would cost more calls
// than the read itself, on every run.

// retryEINTR repeats a call that a signal has cut short. Some control files give up
// whenever one is pending, and Go's runtime sends them all the time.
func retryEINTR(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); !errors.Is(err, unix.EINTR) {
			return n, err
		}
	}
}

func openAt(dir int, name string, flags int) (int, error) {
	fd, err := retryEINTR(func() (int, error) { return unix.Openat(dir, name, flags|unix.O_CLOEXEC, 0) })
	if err != nil {
		return -1, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return fd, nil
}

func writeAt(dir int, name, value string) error {
	fd, err := openAt(dir, name, unix.O_WRONLY)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if _, err := retryEINTR(func() (int, error) { return unix.Write(fd, []byte(value)) }); err != nil {
		return &fs.PathError{Op: "write " + strconv.Quote(value) + " to", Path: name, Err: err}
	}
	return nil
}

func readAt(dir int, name string) (string, error) {
	fd, err := openAt(dir, name, unix.O_RDONLY)
	if err != nil {
		return "", err
	}
	defer unix.Close(fd)
	var content []byte
	for buf := [4096]byte{}; ; {
		n, err := retryEINTR(func() (int, error) { return unix.Read(fd, buf[:]) })
		if err != nil {
			return "", &fs.PathError{Op: "read", Path: name, Err: err}
		} else if n == 0 {
			return string(content), nil
		}
		content = append(content, buf[:n]...)
	}
}

func readFile(name string) (string, error) { return readAt(unix.AT_FDCWD, name) }
func writeFile(name, value string) error   { return writeAt(unix.AT_FDCWD, name, value) }

func exists(name string) bool { return unix.Access(name, unix.F_OK) == nil }

// numberAt returns a [field] of a file.
func numberAt(dir int, name, key string) (int64, error) {
	content, err := readAt(dir, name)
	if err != nil {
		return 0, err
	}
	return field(content, key)
}

// field returns the number that follows key at the start of a line. An empty
// key takes the first line. A missing figure is an error, never a zero.
func field(content, key string) (int64, error) {
	for line := range strings.Lines(content) {
		if value, ok := strings.CutPrefix(line, key); ok {
			return strconv.ParseInt(strings.TrimSpace(value), 10, 64)
		}
	}
	return 0, fmt.Errorf("no %qfigure", key)
}
