package pid1

// This file decides when a workspace's command has ended, and reports that.

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/sandbox/early/rawfs"
	"github.com/jail/jail/internal/sandbox/early/wire"
)

// A command is a process that the supervisor has started.
type command struct {
	deadline      int64 // zero for none, and once it has passed
	report        wire.Exited
	leavesNothing bool // what it started ends with it
	namespace     int  // its open cgroup namespace: see workspace_kill.go

	// Once its process is reaped, it goes on for up to waitDelay while a pipe of outputs has a writer.
	reaped    bool
	waitDelay int64
	outputs   []int
}

// awaitsOutput closes the outputs that nobody can write to, and reports whether one is left.
func (c *command) awaitsOutput() bool {
	c.outputs = slices.DeleteFunc(c.outputs, func(fd int) bool {
		hungUp, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd)}}, 0) // After a failure it is polled again.
		if hungUp > 0 {
			unix.Close(fd)
		}
		return hungUp > 0
	})
	return len(c.outputs) > 0
}

func (c *command) stopAwaitingOutput() {
	rawfs.CloseAll(c.outputs)
	c.outputs = nil
}

// appendAwaitedOutputs asks for no event, since a poll always reports that the last writer has gone.
func (w *workspace) appendAwaitedOutputs(fds []unix.PollFd) []unix.PollFd {
	for _, c := range w.commands {
		if !c.reaped {
			continue
		}
		for _, fd := range c.outputs {
			fds = append(fds, unix.PollFd{Fd: int32(fd)})
		}
	}
	return fds
}

// checkCommands kills the commands that are out of time, and reports those whose wait for
// output is over. It returns the time until the next deadline, or nil.
func (w *workspace) checkCommands() (*unix.Timespec, error) {
	var next int64
	for _, c := range w.commands {
		isDue := c.deadline != 0 && c.deadline <= wire.Now()
		switch {
		case c.reaped && (isDue || !c.awaitsOutput()):
			if err := w.reportEnd(c); err != nil {
				return nil, err
			}
		case isDue:
			c.deadline, c.report.TimedOut = 0, true
			w.kill(c)
		case c.deadline != 0 && (next == 0 || c.deadline < next):
			next = c.deadline
		}
	}
	if next == 0 {
		return nil, nil
	}
	return new(unix.NsecToTimespec(max(next-wire.Now(), 0))), nil
}

// endAll returns once every process is gone and every command's end is reported.
func (w *workspace) endAll() error {
	killAll()
	if err := w.reapEnded(0); err != nil {
		return err
	}
	for _, c := range w.commands {
		if err := w.reportEnd(c); err != nil {
			return err
		}
	}
	return nil
}

// reapEnded collects the processes of commands, and orphans. Without WNOHANG it goes on
// until no child is left.
func (w *workspace) reapEnded(options int) error {
	// Orphans can end as fast as they are reaped, and must not hold up the rest of the loop.
	const mostAtOnce = 64
	for count := 0; count < mostAtOnce || options&unix.WNOHANG == 0; count++ {
		var status unix.WaitStatus
		var usage unix.Rusage
		next, forbidden := w.nextToReap(options)
		pid, err := unix.Wait4(next, &status, options|unix.WALL, &usage)
		switch c := w.commands[pid]; {
		case errors.Is(err, unix.EINTR):
		case err != nil: // ECHILD: the namespace is empty
			return nil
		case pid == 0:
			return w.waiter.watch()
		case status.Stopped(): // It has asked the init to trace it, which cannot resume it.
			_ = unix.Kill(pid, unix.SIGKILL)
		case c != nil && !c.reaped:
			c.report.Forbidden = c.report.Forbidden || forbidden
			if forbidden {
				w.kill(c)
			}
			if err := w.noteExit(c, status, &usage); err != nil {
				return err
			}
		}
	}
	return w.waiter.watch()
}

// noteExit is called as a command's process is reaped.
func (w *workspace) noteExit(c *command, status unix.WaitStatus, usage *unix.Rusage) error {
	c.report.WaitStatus, c.report.Ended = uint32(status), wire.Now()
	c.report.CPUTime, c.report.MaxRSS = usage.Utime.Nano()+usage.Stime.Nano(), usage.Maxrss<<10
	if !c.awaitsOutput() {
		return w.reportEnd(c)
	}
	c.reaped = true
	if c.deadline == 0 || c.deadline-c.report.Ended > c.waitDelay {
		c.deadline = c.report.Ended + c.waitDelay
	}
	return nil
}

func (w *workspace) reportEnd(c *command) error {
	if c.leavesNothing {
		w.kill(c)
	}
	c.stopAwaitingOutput()
	unix.Close(c.namespace)
	delete(w.commands, int(c.report.PID))
	return w.conn.Send(&c.report)
}
