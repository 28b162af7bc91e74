package pid1

import (
	"errors"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/sandbox/early/rawfs"
	"github.com/jail/jail/internal/sandbox/early/rawtask"
	"github.com/jail/jail/internal/sandbox/early/wire"
)

const (
	stepChdir = "enter the working directory"
	stepExec  = "execute"
)

// run hands the waiting child its program and reports how that ended.
func (s *server) run(m *wire.Exec, files []int) error {
	c := s.child
	program, err := findProgram(m)
	if err == nil {
		err = s.spawner.addStateSteps(c, m, files)
	}
	if err != nil {
		rawfs.CloseAll(files)
		s.discardChild()
		return s.conn.Send(wire.Fail(wire.BadCommand, "", err))
	}
	steps := &c.exec
	steps.Add(stepExec, unix.SYS_EXECVE, steps.String(program), steps.Strings(m.Args), steps.Strings(m.Env)).Then(s.spawner.exit)
	if err := s.watchdog.set(m.Deadline); err != nil {
		return wire.Fail(wire.Internal, "set the deadline", err)
	}
	c.setUp.Last().Then(c.exec.First())
	if err := c.release.signal(); err != nil {
		return err
	}
	showBusy()
	defer setThreadName(wire.InitName)
	if m.Confirm {
		c.childTID.Await()
		// The child shared our file descriptors until now.
		rawfs.CloseAll(files)
		files = nil
		if _, errno := c.exec.Failed(); errno == 0 {
			if err := s.conn.Send(&wire.Started{}); err != nil {
				return err
			}
		}
	}
	done := s.reap()
	defer rawfs.CloseAll(files)
	if err := s.watchdog.set(0); err != nil {
		return err
	}
	if step, errno := c.exec.Failed(); errno != 0 {
		return s.conn.Send(describeFailedStep(m, program, step, errno))
	}
	return s.conn.Send(&done)
}

func describeFailedStep(m *wire.Exec, program, step string, errno unix.Errno) *wire.Failure {
	switch step {
	case stepExec:
		return describeExecError(program, errno)
	case stepChdir:
		f := wire.Fail(wire.BadCommand, step+" "+strconv.Quote(m.Dir), errno)
		f.File = m.Dir
		return f
	}
	return wire.Fail(wire.BadCommand, step, errno)
}

// showBusy gives the init the name by which `jail ps` finds it.
func showBusy() { setThreadName(wire.BusyPrefix + strconv.FormatInt(wire.Now()/1e6, 36)) }

func setThreadName(name string) {
	var buf [16]byte
	copy(buf[:15], name)
	_, _, _ = unix.RawSyscall(unix.SYS_PRCTL, unix.PR_SET_NAME, uintptr(unsafe.Pointer(&buf)), 0) // cannot fail
}

// addStateSteps adds the child's last steps before execve. It may renumber files.
func (s *spawner) addStateSteps(c *child, m *wire.Exec, files []int) error {
	steps := &c.exec
	*steps = rawtask.Sequence{Key: s.key, OnError: s.exit}
	steps.Add("take a descriptor table", unix.SYS_UNSHARE, unix.CLONE_FILES)
	for i, fd := range files {
		if fd < len(files) { // placing an earlier one would overwrite it
			moved, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, len(files))
			if err != nil {
				return err
			}
			unix.Close(fd)
			files[i] = moved
		}
		steps.Add("place a descriptor", unix.SYS_DUP3, uintptr(files[i]), uintptr(i))
	}
	steps.Add("close other descriptors", unix.SYS_CLOSE_RANGE, uintptr(len(files)), uintptr(^uint32(0)))
	if m.Terminal {
		steps.Add("take the terminal", unix.SYS_IOCTL, 0, unix.TIOCSCTTY)
	}
	limit := func(name string, resource uintptr, soft, hard uint64) {
		steps.Add(name, unix.SYS_PRLIMIT64, 0, resource, rawtask.Pin(steps, &unix.Rlimit{Cur: soft, Max: hard}))
	}
	limit("limit the stack", unix.RLIMIT_STACK, m.Stack, m.MaxStack)
	limit("limit open files", unix.RLIMIT_NOFILE, m.OpenFiles, m.OpenFiles)
	steps.Add(stepChdir, unix.SYS_CHDIR, steps.String(m.Dir))
	steps.Add("unblock signals", unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, rawtask.Pin(steps, new(uint64)), 0, 8)
	return nil
}

func (s *server) discardChild() {
	killAll()
	s.reap()
}

// reap collects orphans until the child ends, then kills and collects whatever
// is left.
func (s *server) reap() (done wire.Done) {
	options := unix.WALL
	for {
		var status unix.WaitStatus
		var usage unix.Rusage
		next, forbidden := s.nextToReap(options)
		if forbidden {
			done.Forbidden = true
			killAll()
		}
		pid, err := unix.Wait4(next, &status, options, &usage)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil: // ECHILD: the namespace is empty
			unix.Close(int(s.child.release))
			s.child = nil
			return done
		case pid == 0:
			killAll()
			options &^= unix.WNOHANG
			continue
		case pid == s.child.pid && done.Ended == 0:
			if status.Stopped() {
				// It has asked the init to trace it, which cannot resume it. The signal ends it.
				status = unix.WaitStatus(status.StopSignal())
			}
			done.WaitStatus, done.Ended = uint32(status), wire.Now()
			// kill(-1) visits every process of the host, so first see whether any is left.
			options |= unix.WNOHANG
		}
		done.CPUTime += usage.Utime.Nano() + usage.Stime.Nano()
		done.MaxRSS = max(done.MaxRSS, usage.Maxrss<<10)
	}
}
