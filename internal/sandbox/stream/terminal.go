package stream

import (
	"io"
	"strings"

	"golang.org/x/sys/unix"
)

// endOfInput is Ctrl-D twice: the first may only finish a line.
var endOfInput = []byte{4, 4}

// Terminal gives the program a new terminal from the sandbox's devpts as its
// first three descriptors. The caller closes master, which is for resizing.
func (s *Set) Terminal(r io.Reader, w io.Writer) (master int, o *Output, err error) {
	const flags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	fd, err := unix.Openat(s.FDCache.Dev, "pts/ptmx", flags|unix.O_NONBLOCK, 0)
	if err != nil {
		return -1, nil, err
	}
	defer func() {
		if err != nil {
			unix.Close(fd)
		}
	}()
	if err := unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0); err != nil {
		return -1, nil, err
	}
	peer, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.TIOCGPTPEER, flags)
	if errno != 0 {
		return -1, nil, errno
	}
	s.files = append(s.files, int(peer))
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
		err = s.feed(r, to, endOfInput)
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
