package pid1

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/sandbox/early/rawtask"
	"github.com/jail/jail/internal/sandbox/early/wire"
)

// An eventFD lets one task wait until another signals it. Go code calls signal
// and wait; a raw task runs the steps that addSignal and addWait append.
type eventFD int

func newEventFD() (eventFD, error) {
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return -1, wire.Fail(wire.Internal, "create an eventfd", err)
	}
	return eventFD(fd), nil
}

func (e eventFD) signal() error {
	_, err := unix.Write(int(e), []byte{1, 7: 0})
	return err
}

func (e eventFD) wait() error {
	var count [8]byte
	for {
		if _, err := unix.Read(int(e), count[:]); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func (e eventFD) addSignal(s *rawtask.Sequence) *rawtask.Step {
	return s.Add("wake the init", unix.SYS_WRITE, uintptr(e), rawtask.Pin(s, new(uint64(1))), 8)
}

func (e eventFD) addWait(s *rawtask.Sequence) *rawtask.Step {
	return s.Add("wait for the init", unix.SYS_READ, uintptr(e), rawtask.Pin(s, new(uint64)), 8)
}
