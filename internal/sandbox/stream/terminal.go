package stream

import (
	"io"
	"strings"

	"golang.org/x/sys/unix"
)

// EndOfInput is Ctrl-D twice: the first may only finish a line.
var EndOfInput = []byte{4, 4}

// OpenTerminal returns both ends of a new terminal in a sandbox's /dev. The master does not block.
func OpenTerminal(dev int) (master, theirs int, err error) {
	const flags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	if master, err = unix.Openat(dev, "pts/ptmx", flags|unix.O_NONBLOCK, 0); err != nil {
		return -1, -1, err
	}
	if err = unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0); err == nil {
		peer, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(master), unix.TIOCGPTPEER, flags)
		if errno == 0 {
			return master, int(peer), nil
		}
		err = errno
	}
	unix.Close(master)
	return -1, -1, err
}

// Terminal gives the program a new terminal from the sandbox's devpts as its
// first three descriptors. The caller closes master, which is for resizing.
func (s *Set) Terminal(r io.Reader, w io.Writer) (master int, o *Output, err error) {
	fd, peer, err := OpenTerminal(s.FDCache.Dev)
	if err != nil {
		return -1, nil, err
	}
	defer func() {
		if err != nil {
			unix.Close(fd)
		}
	}()
	s.files = append(s.files, peer)
	for range 2 {
		if err := s.Repeat(); err != nil {
			return -1, nil, err
		}
	}
	if r == nil {
		r = strings.NewReader("")
	}
	to, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err == nil {
		err = s.feed(r, to, EndOfInput)
	}
	if err != nil {
		return -1, nil, err
	}
	from, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err == nil {
		o, err = s.newOutput(from, w, false)
	}
	return fd, o, err
}
