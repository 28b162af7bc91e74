package nsjail

import (
	"errors"
	"fmt"
	"math"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/overrun"
	"github.com/jail/jail/internal/sandbox/early/wire"
	"github.com/jail/jail/internal/sandbox/explain"
	"github.com/jail/jail/internal/timerslack"
)

const (
	never = time.Duration(math.MaxInt64)

	// Listening for OOM events on v1 costs too much for the shortest runs, whose
	// verdict comes from the counter alone.
	oomWatchDelay = 20 * time.Millisecond
	// After an OOM event, the waits between reads of the counter double from this.
	firstOOMBackoff = 100 * time.Microsecond
	// How long a killed program may take to go before its init is killed too.
	killTimeout = 5 * time.Second
)

// A watchdog sleeps until a file descriptor is ready or the next limit could be reached.
type watchdog struct {
	*Process
	fds []unix.PollFd
	// When each check is next due, counted from the start.
	wall, cpu, oom, sockets time.Duration
	oomBackoff              time.Duration
	socketWatch             socketWatch
}

// The first entries of fds. Captured outputs follow.
const (
	initSlot = iota
	listenerSlot
	oomSlot
	outputSlots
)

// watch returns once the program and all that it started are gone.
func (p *Process) watch() (*wire.Done, error) {
	if p.execOOM {
		return killedNow(), nil
	}
	w := watchdog{Process: p, wall: p.deadline, cpu: never, oom: never, sockets: never, fds: make([]unix.PollFd, outputSlots, outputSlots+2)}
	w.fds[initSlot] = readable(p.instance.init.Conn.FD)
	w.fds[listenerSlot] = readable(p.instance.listener)
	w.fds[oomSlot] = readable(-1)
	for _, o := range p.streams.Captured() {
		w.fds = append(w.fds, readable(o.FD()))
	}
	if p.wait != nil {
		p.mu.Lock() // Usage may be taking a sample already.
		w.wall = min(w.wall, p.wait.due)
		p.mu.Unlock()
	}
	if p.instance.leaf != nil {
		w.oom = oomWatchDelay
		if limit := p.instance.limits.Memory; limit > 0 {
			w.sockets = socketGap(limit)
		}
		if p.cmd.limits.CPUTime > 0 {
			w.cpu = overrun.NextCPUCheck(p.cmd.limits.CPUTime)
		}
	}
	err := w.loop()
	if fd := w.fds[oomSlot].Fd; fd >= 0 {
		unix.Close(int(fd))
	}
	w.socketWatch.close()
	var done *wire.Done
	if err == nil {
		done, _, err = receive[*wire.Done](p.instance)
	} else {
		// We cannot watch it, so it must not run.
		p.instance.broken = err
		p.instance.init.Kill()
	}
	if err == nil && done.Forbidden {
		p.stop(ForbiddenSyscall)
	}
	if p.instance.broken != nil {
		p.awaitInitExit()
	}
	if err != nil && (p.noteExecOOM(err) || errors.Is(err, errInitDied) && p.wasStopped()) {
		return killedNow(), nil
	}
	return done, err
}

// awaitInitExit waits for a killed init, which exits after all its other processes.
func (p *Process) awaitInitExit() {
	for {
		_, err := unix.Poll([]unix.PollFd{readable(p.instance.init.PIDFD)}, int(killTimeout.Milliseconds()))
		if !errors.Is(err, unix.EINTR) {
			return
		}
	}
}

func readable(fd int) unix.PollFd { return unix.PollFd{Fd: int32(fd), Events: unix.POLLIN} }

// loop returns when the init has sent a message or has died.
func (w *watchdog) loop() error {
	for {
		var timeout *unix.Timespec
		if due := min(w.wall, w.cpu, w.oom, w.sockets); due != never {
			// Linux lets a poll oversleep by a thousandth of its timeout, so ask for less.
			wait := max(due-w.elapsed(), 0)
			timeout = new(unix.NsecToTimespec(int64(wait - wait/500)))
		}
		timerslack.Restore()
		if _, err := unix.Ppoll(w.fds, timeout, nil); errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return fmt.Errorf("watch the program: %w", err)
		}
		if w.fds[initSlot].Revents != 0 {
			return nil
		}
		for i, o := range w.streams.Captured() {
			if slot := &w.fds[outputSlots+i]; slot.Revents != 0 {
				o.Read()
				slot.Fd = int32(o.FD())
			}
		}
		now := w.elapsed()
		if err := errors.Join(w.checkWall(now), w.checkSyscall(), w.checkCPU(now), w.checkOOM(now), w.checkSockets(now)); err != nil {
			return err
		}
	}
}

// checkWall enforces the wall time limit, and takes the samples that tell how
// much of the time was waiting.
func (w *watchdog) checkWall(now time.Duration) error {
	if now < w.wall {
		return nil
	}
	w.wall = never
	if w.wait == nil {
		w.stop(WallTimeLimit)
		return nil
	}
	w.mu.Lock()
	err := w.sampleWait(now)
	counted, nextSample := now-w.wait.waited(now), w.wait.due
	w.mu.Unlock()
	switch limit := w.cmd.limits.WallTime; {
	case err != nil:
		return err
	case overrun.Passed(counted, limit):
		w.stop(WallTimeLimit)
	case now >= w.deadline:
		w.stop(overloaded)
	case limit == Unlimited:
		w.wall = nextSample
	default:
		w.wall = min(nextSample, now+max(limit-counted, overrun.MinSampleGap), w.deadline)
	}
	return nil
}

// checkSyscall ends a run that is held in a forbidden call. The call gets no
// answer, so it never runs. With Config.Explain, other calls are held too.
func (w *watchdog) checkSyscall() error {
	slot := &w.fds[listenerSlot]
	if slot.Revents&unix.POLLIN == 0 {
		if slot.Revents&unix.POLLHUP != 0 { // the init is exiting
			slot.Fd = -1
		}
		return nil
	}
	var call explain.Notification
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(slot.Fd), unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&call)))
	switch errno {
	case 0:
		if w.watcher != nil {
			if forbidden, err := w.watcher.Answer(&call); !forbidden {
				return err
			}
		}
		w.result.Syscall = call.Syscall()
		slot.Fd = -1
		w.stop(ForbiddenSyscall)
	case unix.ENOENT, unix.EINTR: // a signal has withdrawn it
	default:
		return fmt.Errorf("read the seccomp listener: %w", errno)
	}
	return nil
}

// checkCPU enforces the CPU time limit. The next check is due when the remaining
// time could be used up by running on every CPU at once.
func (w *watchdog) checkCPU(now time.Duration) error {
	if now < w.cpu {
		return nil
	}
	used, err := w.instance.leaf.Figures()
	switch left := w.cmd.limits.CPUTime - used.CPUTime; {
	case err != nil || used.CPUTime < 0:
		w.cpu = never
	case left < 0:
		w.cpu = never
		w.stop(CPUTimeLimit)
	default:
		w.cpu = now + overrun.NextCPUCheck(left)
	}
	return err
}

// checkOOM ends the whole run when the kernel has killed any part of it. An
// event only says that it may be about to, so the counter is read again, less
// and less often, for the next second.
func (w *watchdog) checkOOM(now time.Duration) error {
	slot := &w.fds[oomSlot]
	if slot.Revents != 0 {
		_, _ = unix.Read(int(slot.Fd), make([]byte, 8)) // only to clear it
	} else if now < w.oom {
		return nil
	}
	if slot.Fd < 0 {
		fd, err := w.instance.leaf.WatchOOM()
		slot.Fd = int32(fd)
		if fd < 0 {
			w.oom = never
			return err
		}
		// An event may have come just before we began to listen.
		w.oomBackoff = firstOOMBackoff
	} else if slot.Revents != 0 {
		w.oomBackoff = firstOOMBackoff
	}
	figures, err := w.instance.leaf.Figures()
	w.oom = never
	if figures.OOMKilled {
		w.stop(MemoryLimit)
	} else if w.oomBackoff < time.Second {
		w.oomBackoff *= 2
		w.oom = now + w.oomBackoff
	}
	return err
}

// stop kills the program, from any goroutine. The init then kills the rest.
func (p *Process) stop(cause Status) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ended || p.cause != "" {
		return
	}
	p.cause = cause
	_ = unix.PidfdSendSignal(p.instance.child, unix.SIGKILL, nil, 0) // ESRCH: it has just ended
	if p.instance.leaf != nil {
		// If this fails, the program still dies, but only in its next CPU period.
		_ = p.instance.leaf.Unthrottle()
	}
	p.killInitTimer = time.AfterFunc(killTimeout, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if !p.ended {
			p.instance.init.Kill()
		}
	})
}

// wasStopped reports whether a limit, or the kernel's lack of memory, had ended the
// program by the time that its init died.
func (p *Process) wasStopped() bool {
	if p.instance.leaf != nil {
		if figures, _ := p.instance.leaf.Figures(); figures.OOMKilled {
			return true
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.cause != ""
}
