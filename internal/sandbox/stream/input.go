package stream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Input gives the program a descriptor that reads r. Nil is empty. That is a sealed
// copy if the size of r is known and there is room, and otherwise a pipe.
func (s *Set) Input(ctx context.Context, r io.Reader) (err error) {
	copied := false
	switch r := r.(type) {
	case nil:
		return s.add(s.FDCache.null())
	case *bytes.Reader, *bytes.Buffer, *strings.Reader:
		copied, err = s.addCopy(ctx, r, int64(r.(interface{ Len() int }).Len()))
	case *Sized:
		copied, err = s.addCopy(ctx, r.Reader, r.Size)
		r.Piped = !copied
	case *os.File:
		var info fs.FileInfo
		info, err = r.Stat()
		switch {
		case err != nil:
		case info.Mode()&fs.ModeCharDevice != 0 && info.Sys().(*syscall.Stat_t).Rdev == unix.Mkdev(1, 3):
			return s.Input(ctx, nil) // the null device
		case info.IsDir():
			return fmt.Errorf("%q is a folder", r.Name())
		case info.Mode().IsRegular():
			copied, err = s.addFileCopy(ctx, r, info.Size())
		}
	}
	if copied || err != nil {
		return err
	}
	pipe, err := s.pipe(false)
	if err != nil {
		return err
	}
	return s.feed(r, pipe, nil)
}

// feed relays r to the descriptor to, which it takes over, and then writes last.
func (s *Set) feed(r io.Reader, to int, last []byte) error {
	w := &programWriter{set: s, fd: to}
	relay := func() error {
		if _, err := io.Copy(w, r); err != nil {
			return fmt.Errorf("read input: %w", err)
		}
		_, err := w.Write(last)
		return err
	}
	f, isFile := r.(*os.File)
	if !isFile {
		return s.relay(false, relay, to)
	}
	info, err := f.Stat()
	from := -1
	if err == nil {
		from, err = duplicate(f)
	}
	if err != nil {
		unix.Close(to)
		return err
	}
	r = &fileReader{set: s, fd: from, terminal: info.Mode()&fs.ModeCharDevice != 0}
	if last == nil && (info.Mode()&fs.ModeNamedPipe != 0 || info.Mode().IsRegular() && info.Size() > 0) {
		return s.relay(false, func() error { return s.spliceIn(from, to) }, from, to)
	}
	return s.relay(false, relay, from, to)
}

// spliceIn moves pages into the program's pipe without copying them.
func (s *Set) spliceIn(from, to int) error {
	var grower pipeGrower
	for {
		n, err := unix.Splice(from, nil, to, nil, largePipe, unix.SPLICE_F_NONBLOCK)
		switch {
		case errors.Is(err, unix.EAGAIN):
			if err = s.await(to, unix.POLLOUT); err == nil {
				err = s.await(from, unix.POLLIN)
			}
		case err == nil && n == 0:
			return nil
		case err == nil:
			grower.add(n, from, to)
		}
		if err != nil && !errors.Is(err, unix.EINTR) {
			return fmt.Errorf("read input: %w", err)
		}
	}
}

// A fileReader reads only what is there, so that it takes nothing from a
// terminal once the program is gone.
type fileReader struct {
	set      *Set
	fd       int
	terminal bool
}

func (r *fileReader) Read(p []byte) (int, error) {
	for {
		if err := r.set.await(r.fd, unix.POLLIN); err != nil {
			return 0, err
		}
		if r.terminal && inBackground(r.fd) {
			// Input belongs to the foreground job, and reading it would stop us with SIGTTIN.
			if n, _ := unix.Poll([]unix.PollFd{{Fd: int32(r.set.ended), Events: unix.POLLIN}}, 100); n > 0 {
				return 0, errEnded
			}
			continue
		}
		n, err := unix.Read(r.fd, p)
		switch {
		case errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR):
			continue
		case n == 0, errors.Is(err, unix.EBADF), r.terminal && errors.Is(err, unix.EIO):
			return 0, io.EOF // also nohup's unreadable stdin, and a hang-up
		case err != nil:
			return 0, err
		}
		return n, nil
	}
}

func inBackground(terminal int) bool {
	foreground, err := unix.IoctlGetUint32(terminal, unix.TIOCGPGRP)
	_, notMaster := unix.IoctlGetUint32(terminal, unix.TIOCGPTN) // a master reports its other side's
	return err == nil && notMaster != nil && int(foreground) != unix.Getpgrp()
}

type programWriter struct {
	set *Set
	fd  int
	pipeGrower
}

func (w *programWriter) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		var n int
		n, err = unix.Write(w.fd, p[written:])
		switch {
		case err == nil:
			written += n
			w.add(int64(n), w.fd)
		case errors.Is(err, unix.EAGAIN):
			err = w.set.await(w.fd, unix.POLLOUT)
		case errors.Is(err, unix.EINTR):
			err = nil
		case errors.Is(err, unix.EIO): // a terminal that the program has closed
			err = errEnded
		}
	}
	if err == nil && w.set.isClosed.Load() {
		err = errEnded
	}
	return written, err
}
