package pid1

import (
	"errors"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/sandbox/early/wire"
)

// The guard stands behind the supervisor's watchdog, for when the supervisor is
// stopped or dead. Its thread also makes the sockets that the supervisor asks for.
type guard struct {
	timer   int
	sockets *wire.Conn // nil if it will ask for none

	mu       sync.Mutex
	deadline int64 // zero while no program with a deadline runs
}

func (g *guard) open() (err error) {
	g.timer, err = unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC|unix.TFD_NONBLOCK)
	return err
}

// set replaces the deadline. Once set(0) has returned, the guard kills nothing.
func (g *guard) set(deadline int64) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.deadline = deadline
	if deadline == 0 {
		return nil // a timer that still fires finds nothing to do
	}
	return unix.TimerfdSettime(g.timer, unix.TFD_TIMER_ABSTIME, &unix.ItimerSpec{Value: unix.NsecToTimespec(deadline)}, nil)
}

// watch never returns. The socket is the lifeline: PR_SET_PDEATHSIG would fire
// when merely the thread that started us ends.
func (g *guard) watch(lifeline int) {
	fds := []unix.PollFd{{Fd: int32(lifeline), Events: unix.POLLRDHUP}, {Fd: int32(g.timer), Events: unix.POLLIN}, {Fd: -1, Events: unix.POLLIN}}
	if g.sockets != nil {
		fds[2].Fd = int32(g.sockets.FD)
	}
	for {
		_, err := unix.Ppoll(fds, nil, nil)
		if fds[0].Revents != 0 || err != nil && !errors.Is(err, unix.EINTR) {
			unix.Exit(0) // the kernel kills the rest of the namespace
		}
		if fds[2].Revents != 0 && sendSocket(g.sockets) != nil {
			fds[2].Fd = -1
		}
		var ticks [8]byte
		_, _ = unix.Read(g.timer, ticks[:]) // only to clear it; set may have done that
		g.mu.Lock()
		if g.deadline != 0 && wire.Now() >= g.deadline {
			killAll()
		}
		g.mu.Unlock()
	}
}

// killAll kills every other process of the sandbox, however fast they fork.
func killAll() {
	if unix.Getpid() == 1 {
		_ = unix.Kill(-1, unix.SIGKILL) // ESRCH: there are none
	}
}
