package nsjail

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/jail/jail/internal/sandbox/backlog"
	"github.com/jail/jail/internal/sandbox/early/wire"
	"github.com/jail/jail/internal/sandbox/stream"
)

var errNoInput = errors.New("the command was started with neither Stdin nor a Terminal")

// A Job is a command that has been started in a [Workspace]. It ends when the command's
// own process does, or up to [Command.WaitDelay] later. It is safe for concurrent use, and a
// method that acts on the program returns [os.ErrProcessDone] once that has ended.
type Job struct {
	workspace *Workspace
	command   Command
	pid       int
	started   int64 // as wire.Now counts
	log       *backlog.Log
	input     *os.File // nil without Stdin or a Terminal

	killsBefore, refusalsBefore int64 // the leaf's events at the start

	mu    sync.Mutex
	pidfd int    // -1 once it has ended
	cause Status // why we killed it, if we did

	done   chan struct{}
	result Result
	err    error
}

// Jobs returns the commands that run and the last 64 to have ended, oldest first.
func (w *Workspace) Jobs() []*Job {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.jobs)
}

// Job returns the newest of Jobs that has the process id, or nil.
func (w *Workspace) Job(pid int) *Job {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, job := range slices.Backward(w.jobs) {
		if job.pid == pid {
			return job
		}
	}
	return nil
}

// PID returns the process id, as the workspace's programs see it.
func (j *Job) PID() int { return j.pid }

// Command returns what Start was given.
func (j *Job) Command() Command { return j.command }

// Done returns a channel that is closed when the job has ended.
func (j *Job) Done() <-chan struct{} { return j.done }

func (j *Job) ended() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.pidfd < 0
}

// Wait waits for the job's end, or until ctx ends, which leaves it running. It may be
// called any number of times.
//
// The result's Stdout and Stderr are the recent output. Its CPUTime and PeakMemory cover
// only the processes that were waited for, and the peak is that of the largest.
func (j *Job) Wait(ctx context.Context) (Result, error) {
	select {
	case <-j.done:
	case <-ctx.Done():
		if !j.ended() {
			return Result{}, ctx.Err()
		}
		<-j.done
	}
	result := j.result
	result.Stdout, result.Stderr = j.log.Recent()
	return result, j.err
}

// Write sends data to the program's input or terminal. It waits while that is full.
func (j *Job) Write(data []byte) (n int, err error) {
	err = j.useInput(func() (err error) {
		n, err = j.input.Write(data)
		return err
	})
	return n, err
}

// SetWriteDeadline sets the time at which Write gives up, also one that waits already.
// The zero time means never.
func (j *Job) SetWriteDeadline(t time.Time) error {
	return j.useInput(func() error { return j.input.SetWriteDeadline(t) })
}

// CloseStdin ends the program's input. On a terminal it types Ctrl-D.
func (j *Job) CloseStdin() error {
	if j.command.Terminal != nil {
		_, err := j.Write(stream.EndOfInput)
		return err
	}
	return j.useInput(func() error { return j.input.Close() })
}

// Resize changes the size of the program's terminal, which sends it SIGWINCH.
func (j *Job) Resize(size WindowSize) error {
	if j.command.Terminal == nil {
		return errNoTerminal
	}
	return j.useInput(func() (err error) {
		raw, _ := j.input.SyscallConn() // It fails only for a nil file.
		closed := raw.Control(func(fd uintptr) { err = size.set(int(fd)) })
		return cmp.Or(closed, err)
	})
}

func (j *Job) useInput(do func() error) error {
	if j.input == nil {
		return errNoInput
	}
	err := do()
	if err != nil && j.ended() {
		return os.ErrProcessDone
	}
	return err
}

// Signal sends sig to the command's own process.
func (j *Job) Signal(sig os.Signal) error { return j.signal(sig, signalProcess) }

// SignalGroup sends sig to the command's process group. On a terminal, write Ctrl-C to reach
// the group that is in the foreground.
func (j *Job) SignalGroup(sig os.Signal) error { return j.signal(sig, signalGroup) }

func (j *Job) signal(sig os.Signal, send signalFunc) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return send.to(j.pidfd, sig)
}

// Kill kills the program and all that it has started, in whatever group or session. The
// status is then Canceled, unless the program had exited already.
func (j *Job) Kill() error { return j.kill(Canceled) }

func (j *Job) kill(cause Status) error {
	w := j.workspace
	err := w.inTurn(context.Background(), func() error {
		if !j.blame(cause) {
			return os.ErrProcessDone
		}
		return w.ask(&wire.Kill{PID: int64(j.pid)}, nil, nil)
	})
	if w.Err() != nil {
		return os.ErrProcessDone
	}
	return err
}

// blame notes why the job is about to be killed. It reports false if the job has ended.
func (j *Job) blame(cause Status) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.cause = cmp.Or(j.cause, cause)
	return j.pidfd >= 0
}

// A Chunk is a piece of a job's output.
type Chunk struct {
	// Stderr is false for stdout and for a terminal.
	Stderr bool
	// Data is never empty, and belongs to the caller.
	Data []byte
	// Offset is the number of bytes, of both streams, that came before it.
	Offset int64
	// Dropped is the number of bytes just before it that were no longer kept at Attach.
	Dropped int64
}

// An Output reads a job's output. It loses nothing: when it falls behind, the program waits.
type Output struct{ reader *backlog.Reader }

// Attach returns a reader of the output from an offset on, which the caller must Close.
// Zero gives all that is kept, about the last 256 KiB, and math.MaxInt64 only what is to come.
func (j *Job) Attach(from int64) *Output { return &Output{j.log.Attach(from)} }

// Next returns the next chunk, and waits for one until ctx ends. Its error is io.EOF after
// the last. What a job's daemons write after its end is discarded.
func (o *Output) Next(ctx context.Context) (Chunk, error) {
	chunk, err := o.reader.Next(ctx)
	return Chunk(chunk), err
}

// Close lets the program go on without this reader. A Next that waits returns [os.ErrClosed].
func (o *Output) Close() error {
	o.reader.Close()
	return nil
}
