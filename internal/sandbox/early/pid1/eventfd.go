package pid1

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/sandbox/early/rawtask"
	"github.com/jail/jail/internal/sandbox/early/wire"
)

// checkEveryMS is how often the init looks at a task that keeps it waiting.
const checkEveryMS = 20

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

// wait reports false if one of the tasks that it depends on has died without a signal.
func (e eventFD) wait(tasks ...*rawtask.ChildTID) (signaled bool, err error) {
	for {
		// This comes first, since a task that fails signals and then exits.
		died := slices.ContainsFunc(tasks, (*rawtask.ChildTID).Cleared)
		switch n, err := unix.Poll([]unix.PollFd{{Fd: int32(e), Events: unix.POLLIN}}, checkEveryMS); {
		case errors.Is(err, unix.EINTR):
		case n > 0:
			var count [8]byte
			_, err = unix.Read(int(e), count[:])
			return true, err
		case err != nil || died:
			return false, err
		}
	}
}

func (e eventFD) addSignal(s *rawtask.Sequence) *rawtask.Step {
	return s.Add("wake the init", unix.SYS_WRITE, uintptr(e), rawtask.Pin(s, new(uint64(1))), 8)
}

func (e eventFD) addWait(s *rawtask.Sequence) *rawtask.Step {
	return s.Add("wait for the init", unix.SYS_READ, uintptr(e), rawtask.Pin(s, new(uint64)), 8)
}
