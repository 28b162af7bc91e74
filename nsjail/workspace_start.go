package nsjail

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/sandbox/backlog"
	"github.com/jail/jail/internal/sandbox/early/rawfs"
	"github.com/jail/jail/internal/sandbox/early/wire"
	"github.com/jail/jail/internal/sandbox/stream"
)

const maxWaitDelay = time.Hour

// A Command is one program to start in a [Workspace].
type Command struct {
	// Args, Env and Dir are as in a [Cmd].
	Args, Env []string
	Dir       string
	// Stdin gives the program a pipe, for [Job.Write]. False gives it Input.
	Stdin bool
	// Input is the program's input without Stdin or a Terminal, as a file in which it can
	// seek. The job does not keep it. Nil is the null device.
	Input []byte
	// Terminal runs the program on a terminal of this size, which is its input and all
	// its output. It needs [Config.Terminals]. Nil uses pipes.
	Terminal *WindowSize
	// Timeout is the time on the clock after which the program is killed, with all that
	// it has started. Zero means the workspace's [Limits.WallTime], and Unlimited none.
	Timeout time.Duration
	// WaitDelay keeps the job going for up to this long after the program has exited, while
	// something that it started still has its stdout or stderr open, as a script's tee does.
	// Timeout ends that wait too. It has no effect on a Terminal. Zero does not wait, and the
	// most is an hour.
	WaitDelay time.Duration
	// LeaveNothing kills all that the program has started when the job ends. False lets that run on.
	LeaveNothing bool
	// KeepOutput drops no output before the first [Job.Attach], and makes the program wait
	// instead. False keeps only the recent output until then.
	KeepOutput bool
	// Label is the caller's name for the command. It may be empty.
	Label string
}

// Start returns once the program runs. The context covers only the wait for other starts.
//
// The error is an [fs.PathError] for a Dir that cannot be entered, and syscall.EAGAIN
// while the workspace is at [Limits.Pids].
func (w *Workspace) Start(ctx context.Context, command Command) (*Job, error) {
	request, err := w.execRequest(command)
	if err != nil {
		return nil, err
	}
	command.Args, command.Env = slices.Clone(command.Args), slices.Clone(command.Env)
	job := &Job{workspace: w, command: command, pidfd: -1, done: make(chan struct{})}
	job.log = backlog.New(w.limits.Output, func() { _ = job.kill(OutputLimit) }, command.KeepOutput) // It may have ended.
	if err := w.inTurn(ctx, func() error { return w.start(job, request) }); err != nil {
		return nil, err
	}
	return job, nil
}

func (w *Workspace) execRequest(command Command) (*wire.Exec, error) {
	cmd := Cmd{Args: command.Args, Env: command.Env, Dir: command.Dir, Limits: Limits{WallTime: command.Timeout}}
	if w.proxy != nil {
		cmd.Env = append(w.proxy.Env(), cmd.Env...)
	}
	c, err := checkCmd(withDefaults(cmd, w.inst.image))
	if err != nil {
		return nil, err
	} else if command.Terminal != nil && !w.inst.Terminals {
		return nil, errNoTerminals
	} else if command.WaitDelay < 0 || command.WaitDelay > maxWaitDelay {
		return nil, fmt.Errorf("WaitDelay is %v, but must be from 0 to %v", command.WaitDelay, maxWaitDelay)
	}
	request := &wire.Exec{
		Args: c.Args, Env: withoutLeakCheck(c.Env, w.inst.Seccomp), Dir: c.Dir,
		Terminal: command.Terminal != nil, LeaveNothing: command.LeaveNothing,
	}
	return request, w.inst.setRlimits(request, w.limits)
}

func (w *Workspace) start(job *Job, request *wire.Exec) (err error) {
	if err := w.checkTasks(); err != nil {
		return err
	}
	if leaf := w.inst.leaf; leaf != nil {
		if job.killsBefore, job.refusalsBefore, err = leaf.Events(); err != nil {
			return err
		}
	}
	var theirs []int
	var outputs []*os.File // stdout, and perhaps stderr
	if request.Terminal {
		theirs, outputs, err = job.openTerminal()
	} else {
		theirs, outputs, err = job.openPipes()
	}
	defer func() { rawfs.CloseAll(slices.Compact(theirs)) }()
	if timeout := cmp.Or(job.command.Timeout, w.limits.WallTime); timeout != Unlimited {
		request.Deadline = wire.Now() + int64(timeout)
	}
	carried := slices.Clone(theirs)
	if job.command.WaitDelay > 0 && !request.Terminal {
		request.WaitDelay = int64(job.command.WaitDelay)
		for _, file := range outputs {
			carried = append(carried, int(file.Fd()))
		}
	}
	if err == nil {
		err = w.ask(request, carried, func(answer wire.Message, pidfd []int) {
			spawned, _ := answer.(*wire.Spawned)
			job.pid, job.started, job.pidfd = int(spawned.PID), spawned.Started, pidfd[0]
			w.adopt(job, outputs)
		})
	}
	if err != nil {
		for _, file := range append(outputs, job.input) {
			file.Close() // It may be nil.
		}
	}
	return err
}

// checkTasks refuses another process at the limit, which cgroup v1 would let it pass.
func (w *Workspace) checkTasks() error {
	limit := w.inst.limits.Pids
	if limit == 0 {
		return nil
	}
	tasks, err := w.inst.leaf.TaskCount()
	// The process of a file method counts until the init has reaped it.
	for err == nil && tasks >= int64(limit) && wire.Now() < w.helperKilled.Load()+int64(time.Second) {
		time.Sleep(time.Millisecond)
		tasks, err = w.inst.leaf.TaskCount()
	}
	if err == nil && tasks >= int64(limit) {
		return fmt.Errorf("the workspace is at its limit of %d processes and threads: %w", limit, unix.EAGAIN)
	}
	return err
}

// commandError is initError with the causes that a workspace's caller can tell apart.
func commandError(f *wire.Failure) error {
	switch errno := unix.Errno(f.Errno); {
	case f.Fault == wire.BadCommand && f.File != "":
		return &fs.PathError{Op: "enter the working directory", Path: f.File, Err: errno}
	case errors.Is(errno, unix.EAGAIN):
		return fmt.Errorf("start a process in the workspace: %w", errno)
	}
	return initError(f)
}

// openPipes returns the program's three streams and our ends of its outputs, also beside an error.
func (j *Job) openPipes() (theirs []int, outputs []*os.File, err error) {
	for fd := range 3 {
		var ours *os.File
		var their int
		if fd == 0 && !j.command.Stdin && j.command.Input != nil {
			their, err = stream.Sealed(j.command.Input)
			j.command.Input = nil
		} else if fd == 0 && !j.command.Stdin {
			their, err = unix.Openat(j.workspace.inst.fdCache.Dev, "null", unix.O_RDONLY|unix.O_CLOEXEC, 0)
		} else {
			their, ours, err = stream.PolledPipe(fd > 0)
		}
		if err != nil {
			return theirs, outputs, fmt.Errorf("open the program's streams: %w", err)
		}
		theirs = append(theirs, their)
		if fd == 0 {
			j.input = ours
		} else {
			outputs = append(outputs, ours)
		}
	}
	return theirs, outputs, nil
}

// openTerminal is openPipes for a terminal.
func (j *Job) openTerminal() (theirs []int, outputs []*os.File, err error) {
	master, their, err := stream.OpenTerminal(j.workspace.inst.fdCache.Dev)
	if err != nil {
		return nil, nil, fmt.Errorf("terminal: %w", err)
	}
	theirs, j.input = []int{their, their, their}, os.NewFile(uintptr(master), "terminal")
	output, err := unix.FcntlInt(uintptr(master), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return theirs, nil, fmt.Errorf("terminal: %w", err)
	}
	return theirs, []*os.File{os.NewFile(uintptr(output), "terminal")}, j.command.Terminal.set(master)
}

// adopt lists a job that has started, and reads its outputs for as long as any process holds them.
func (w *Workspace) adopt(job *Job, outputs []*os.File) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.jobs = append(w.jobs, job)
	for i, file := range outputs {
		follow := job.log.Add(file, i > 0)
		w.outputs[file] = true
		w.running.Go(func() {
			follow()
			file.Close()
			w.mu.Lock()
			defer w.mu.Unlock()
			delete(w.outputs, file)
		})
	}
	select {
	case w.woken <- struct{}{}:
	default:
	}
}

// closeOutputs is for those that a program has sent out of the workspace, over a granted socket.
func (w *Workspace) closeOutputs() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for file := range w.outputs {
		file.Close()
	}
}
