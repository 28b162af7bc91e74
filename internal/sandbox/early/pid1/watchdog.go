package pid1

import (
	"errors"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/sandbox/early/wire"
)

// The init's watchdog backs up the supervisor's, for when the supervisor is
// stopped or dead. Its thread also makes the sockets that the supervisor asks for.
type watchdog struct {
	timer   int
	sockets *wire.Conn // nil if it will ask for none
	exits   bool       // the deadline ends the init too

	mu       sync.Mutex
	deadline int64 // zero while no program with a deadline runs
}

func (w *watchdog) open() (err error) {
	w.timer, err = unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC|unix.TFD_NONBLOCK)
	return err
}

// set replaces the deadline. Once set(0) has returned, the watchdog kills nothing.
func (w *watchdog) set(deadline int64) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.deadline = deadline
	if deadline == 0 {
		return nil // a timer that still fires finds nothing to do
	}
	return unix.TimerfdSettime(w.timer, unix.TFD_TIMER_ABSTIME, &unix.ItimerSpec{Value: unix.NsecToTimespec(deadline)}, nil)
}

// watch never returns. It ends the init when the supervisor's socket closes.
// PR_SET_PDEATHSIG would not do: it fires as soon as the thread that started us ends.
func (w *watchdog) watch(supervisor int) {
	fds := []unix.PollFd{{Fd: int32(supervisor), Events: unix.POLLRDHUP}, {Fd: int32(w.timer), Events: unix.POLLIN}, {Fd: -1, Events: unix.POLLIN}}
	if w.sockets != nil {
		fds[2].Fd = int32(w.sockets.FD)
	}
	for {
		_, err := unix.Ppoll(fds, nil, nil)
		if fds[0].Revents != 0 || err != nil && !errors.Is(err, unix.EINTR) {
			unix.Exit(0) // the kernel kills the rest of the namespace
		}
		if fds[2].Revents != 0 && sendSocket(w.sockets) != nil {
			fds[2].Fd = -1
		}
		var ticks [8]byte
		_, _ = unix.Read(w.timer, ticks[:]) // only to clear it; set may have done that
		w.mu.Lock()
		if w.deadline != 0 && wire.Now() >= w.deadline {
			killAll()
			if w.exits {
				unix.Exit(0)
			}
		}
		w.mu.Unlock()
	}
}

// killAll kills every other process of the sandbox, however fast they fork.
func killAll() {
	if unix.Getpid() == 1 {
		_ = unix.Kill(-1, unix.SIGKILL) // ESRCH: there are none
	}
}
