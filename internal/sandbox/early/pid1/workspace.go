package pid1

// A workspace's init runs many commands at once. Its main thread waits in one poll for a
// request, an ended child, a forbidden call, a closed output or a command's deadline. The
// watchdog thread keeps the workspace's own deadline, whatever the main thread is doing.

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/sandbox/early/rawfs"
	"github.com/jail/jail/internal/sandbox/early/rawtask"
	"github.com/jail/jail/internal/sandbox/early/rootfs"
	"github.com/jail/jail/internal/sandbox/early/wire"
	"github.com/jail/jail/mount"
)

// childFiles is how many descriptors a command or a file helper starts with, at most.
const childFiles = 5

type workspace struct {
	*server
	leaf       []int
	unified    bool
	trampoline int
	commands   map[int]*command // those whose end has not been reported, by pid
	waiter     waiter
	// The init never touches this. Each file helper uses its own copy.
	helperBuffer *[wire.HelperBufferSize]byte
}

// A waiter is a thread that waits for children on the main thread's behalf. A signalfd
// would not do, since Go's runtime has threads that do not block SIGCHLD.
type waiter struct {
	resume, ended eventFD
	waiting       bool // it has been resumed, and has not signaled since
	steps         rawtask.Sequence
	task          *rawtask.Task
}

func (w *waiter) start() (err error) {
	if w.resume, err = newEventFD(); err != nil {
		return err
	}
	if w.ended, err = newEventFD(); err != nil {
		return err
	}
	w.steps.OnError = rawtask.Exit(0, 0)
	first := w.resume.addWait(&w.steps)
	wait := w.steps.Add("wait for a child", unix.SYS_WAITID, unix.P_ALL, 0, 0, unix.WEXITED|unix.WNOWAIT|unix.WALL)
	wait.Else(w.ended.addSignal(&w.steps))
	w.steps.Last().Then(first)
	w.task, err = rawtask.Clone(threadFlags, first)
	return err
}

// watch has the thread signal ended once there is a child to reap.
func (w *waiter) watch() error {
	if w.waiting {
		return nil
	}
	w.waiting = true
	return w.resume.signal()
}

// serveWorkspace answers the supervisor until something fails or it goes away.
func (s *server) serveWorkspace() error {
	w := &workspace{server: s, commands: map[int]*command{}}
	if err := w.open(); err != nil {
		return err
	}
	fds := []unix.PollFd{{Fd: int32(s.conn.FD)}, {Fd: int32(w.waiter.ended)}, {Fd: int32(s.spawner.listener)}}
	for i := range fds {
		fds[i].Events = unix.POLLIN
	}
	for always := len(fds); ; {
		timeout, err := w.checkCommands()
		if err != nil {
			return err
		}
		fds = w.appendAwaitedOutputs(fds[:always])
		_, err = unix.Ppoll(fds, timeout, nil)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err == nil && fds[2].Revents != 0 {
			err = w.killForForbiddenCall()
		}
		if err == nil && fds[1].Revents != 0 {
			w.waiter.waiting = false
			if _, err = w.waiter.ended.wait(); err == nil {
				err = w.reapEnded(unix.WNOHANG)
			}
		}
		if err == nil && fds[0].Revents != 0 {
			err = w.answer()
		}
		if err != nil {
			return err
		}
	}
}

// open takes the leaf from the one Prepare.
func (w *workspace) open() (err error) {
	if w.trampoline, err = rootfs.NewProgram(string(rawtask.Trampoline())); err != nil {
		return wire.Fail(wire.Mounts, "store the trampoline", err)
	}
	if err := w.waiter.start(); err != nil {
		return err
	}
	message, leaf, err := w.conn.Receive()
	m, ok := message.(*wire.Prepare)
	if !ok {
		return errors.Join(errors.New("no leaf was sent"), err)
	}
	w.leaf, w.unified = leaf, m.Unified
	boxDir, err := openDir(mount.Box)
	if err != nil {
		return err
	}
	files := append([]int{boxDir}, w.sendOnce...)
	showBusy()
	if err := w.conn.Send(&wire.Ready{}, files...); err != nil {
		return err
	}
	rawfs.CloseAll(files)
	// The numbers at which a child places its descriptors stay taken, so that none has to be moved out of the way.
	for fd := 0; fd < childFiles; {
		if fd, err = unix.FcntlInt(uintptr(w.trampoline), unix.F_DUPFD_CLOEXEC, 0); err != nil {
			return err
		}
	}
	w.unhiddenProc, err = unix.FcntlInt(uintptr(w.unhiddenProc), unix.F_DUPFD_CLOEXEC, childFiles)
	return err
}

func (w *workspace) answer() error {
	message, files, err := w.conn.Receive()
	if err != nil {
		return err
	}
	var reply wire.Message = &wire.Ready{}
	var carried []int
	var refusal error // It leaves the workspace usable.
	switch m := message.(type) {
	case *wire.Exec:
		reply, carried, refusal = w.start(m, files)
		err = w.waiter.watch()
	case *wire.FileHelper:
		reply, carried, refusal = w.startFileHelper(m)
		err = w.waiter.watch()
	case *wire.Overlays:
		return w.sendOverlays(m, files)
	case *wire.Expire:
		err = w.watchdog.set(m.Deadline)
	case *wire.Kill:
		if m.PID == 0 {
			err = w.endAll()
		} else if c := w.commands[int(m.PID)]; c != nil {
			w.kill(c)
		}
	default:
		err = errors.New("unexpected message")
	}
	defer w.collectGarbage()
	defer rawfs.CloseAll(carried)
	if err != nil {
		return err
	} else if refusal != nil {
		failure := wire.Fail(wire.BadCommand, "", refusal)
		failure.Fault = min(failure.Fault, wire.BadCommand)
		reply = failure
	}
	return w.conn.Send(reply, carried...)
}
