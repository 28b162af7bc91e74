package pid1

// In a workspace, untrusted programs run while the init starts another. They can stop or
// kill the child, use up its memory, and replace the file that it is about to execute.

import (
	"cmp"
	"encoding/binary"
	"errors"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/sandbox/early/rawfs"
	"github.com/jail/jail/internal/sandbox/early/rawtask"
	"github.com/jail/jail/internal/sandbox/early/wire"
)

// startTimeout is how long a child may take to start, in nanoseconds.
const startTimeout = 20e9

// A launch is one command on its way to execve. Its child has all its steps from the
// start, so that the init wakes only once.
type launch struct {
	*workspace
	exec      *wire.Exec
	program   string
	files     []int         // the three streams, the trampoline's end of report, and the trampoline
	report    int           // a pipe that closes when the program runs
	namespace *rawtask.Step // opens the child's cgroup namespace, in the init's descriptor table
}

// start returns once the program runs. It takes over files, which came with m.
func (w *workspace) start(m *wire.Exec, files []int) (_ wire.Message, pidfd []int, err error) {
	const streams = 3
	l, outputs := launch{workspace: w, exec: m, files: files[:streams:streams]}, files[streams:]
	defer func() {
		rawfs.CloseAll(l.files)
		if err != nil {
			rawfs.CloseAll(outputs)
		}
	}()
	started := wire.Now()
	if l.program, err = findProgram(m); err != nil {
		return nil, nil, err
	}
	var report [2]int
	if err := unix.Pipe2(report[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		return nil, nil, err
	}
	defer unix.Close(report[0])
	l.report, l.files = report[0], append(l.files, report[1])
	trampoline, err := unix.FcntlInt(uintptr(w.trampoline), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	l.files = append(l.files, trampoline)
	c, err := w.spawner.enterLeaf(w.leaf, w.unified, l.clone)
	if err != nil {
		return nil, nil, err
	}
	if old := w.commands[c.pid]; old != nil { // It awaits output, and its pid has come round again.
		_ = w.reportEnd(old) // If this cannot be sent, neither can the answer.
	}
	w.commands[c.pid] = &command{
		deadline: m.Deadline, leavesNothing: m.LeaveNothing, namespace: l.namespace.Result(), report: wire.Exited{PID: int64(c.pid)},
		waitDelay: m.WaitDelay, outputs: outputs,
	}
	return &wire.Spawned{PID: int64(c.pid), Started: started}, []int{c.pidfd}, nil
}

// addSteps has the child execute the trampoline first. A program that has become a link
// to /proc/self/exe since findProgram checked it then leads there, and not to the init's binary.
func (l *launch) addSteps(c *child, join []int) error {
	s := l.spawner
	c.setUp = rawtask.Sequence{Key: s.key, OnError: s.exit}
	addJoinSteps(&c.setUp, join)
	l.namespace = c.setUp.Add("open the cgroup namespace", unix.SYS_OPENAT,
		uintptr(l.unhiddenProc), c.setUp.String("self/ns/cgroup"), unix.O_RDONLY|unix.O_CLOEXEC)
	s.addDropSteps(&c.setUp)
	if err := s.addStateSteps(c, l.exec, l.files); err != nil {
		return err
	}
	steps, trampoline := &c.exec, uintptr(len(l.files)-1)
	steps.Add("hide the trampoline", unix.SYS_FCNTL, trampoline, unix.F_SETFD, unix.FD_CLOEXEC)
	steps.Add(stepExec, unix.SYS_EXECVEAT, trampoline, steps.String(""),
		steps.Strings(append([]string{l.program}, l.exec.Args...)), steps.Strings(l.exec.Env), unix.AT_EMPTY_PATH).Then(s.exit)
	c.setUp.Last().Then(steps.First())
	return nil
}

func (l *launch) clone(join []int, into int) (*child, error) {
	s, c := l.spawner, new(child)
	if err := l.addSteps(c, join); err != nil {
		return nil, err
	}
	// The OOM killer spares a child of vfork. Killing it would kill the init, whose memory it shares.
	request := s.newRequest(c, unix.CLONE_VM|unix.CLONE_FILES|unix.CLONE_VFORK, into)
	// The spawner gets here when the child has left our memory and our descriptor table.
	request.Add("close the pipe", unix.SYS_CLOSE, uintptr(l.files[rawtask.TrampolineFD]))
	if err := s.submit(request, s.idle); err != nil {
		return nil, err
	}
	cutShort := l.await(request)
	if request.First().Errno() != 0 {
		return nil, s.setUpError(c, request)
	}
	l.files[rawtask.TrampolineFD] = -1
	c.childTID.Await()
	c.pid, c.pidfd = request.First().Result(), int(request.pidfd.Load())
	if l.namespace.Result() == 0 { // The step has not run: its result would be at least childFiles.
		cutShort = errors.New("the process for the program was killed while it was being set up")
	}
	if err := cmp.Or(s.setUpError(c, request), l.execError(c), cutShort); err != nil {
		unix.Close(c.pidfd)
		if fd := l.namespace.Result(); fd > 0 {
			unix.Close(fd)
		}
		return nil, err
	}
	return c, nil
}

// await waits until the pipe has closed or the clone has failed. Another program may stop
// the child again and again, so one that is too slow is killed.
func (l *launch) await(request *cloneRequest) error {
	fds := []unix.PollFd{{Fd: int32(l.report)}, {Fd: int32(l.spawner.done), Events: unix.POLLIN}}
	for deadline := wire.Now() + startTimeout; ; {
		if n, _ := unix.Poll(fds, checkEveryMS); n > 0 && fds[1].Revents != 0 {
			_, err := l.spawner.done.wait()
			return err
		} else if n > 0 {
			return nil
		}
		pidfd := int(request.pidfd.Load())
		if wire.Now() > deadline && unix.PidfdSendSignal(pidfd, unix.SIGKILL, nil, 0) == nil {
			return errors.New("the program did not get to start: the workspace is too busy, or another program keeps stopping it")
		}
		_ = unix.PidfdSendSignal(pidfd, unix.SIGCONT, nil, 0) // It may be yet to start, or gone.
	}
}

// execError says why the child, which has left our memory, did not become the program.
func (l *launch) execError(c *child) error {
	var result [8]byte
	if step, errno := c.exec.Failed(); errno != 0 {
		return describeFailedStep(l.exec, l.program, step, errno)
	} else if n, _ := unix.Read(l.report, result[:]); n > 0 {
		return describeExecError(l.program, unix.Errno(-binary.NativeEndian.Uint64(result[:])))
	}
	return nil
}
