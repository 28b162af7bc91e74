package runner

// An interpreter starts before its call, so the sandbox's time limits cannot be
// the call's. They are set wider, as a backstop, and plugin_limits.go enforces the
// call's own.
//
// Whatever ends an interpreter cancels its context. That kills the process and
// interrupts every read and write on its pipes. The first cause decides the status.

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/jail/jail/internal/overrun"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner/internal/pluginwire"
)

// A stopReason is the status for which the host ended an interpreter.
type stopReason nsjail.Status

func (r stopReason) Error() string { return string(r) }

// errInterpreterGone is the cause when nothing cut the call short.
var errInterpreterGone = errors.New("the plugin has ended")

// An interpreter is a sandboxed process that serves one plugin call.
type interpreter struct {
	plan    *pluginPlan
	ctx     context.Context
	cancel  context.CancelCauseFunc
	process *nsjail.Process
	pipes   *pluginPipes
	frames  *pluginwire.Reader
	gone    chan struct{} // closed when all that it started has ended
	ready   time.Time     // zero until it has sent its ready frame

	// The call's wall time and CPU time count from these.
	begun     time.Time
	cpuBefore time.Duration
	cpuWait   atomic.Int64 // how long the call has waited for a CPU
}

type startFunc func(context.Context, nsjail.Cmd) (*nsjail.Process, error)

// startInterpreter returns once the interpreter has said that it is ready. The
// context covers its whole life. Beside an error, the Reply says how it ended.
func startInterpreter(ctx context.Context, start startFunc, plan *pluginPlan) (*interpreter, Reply, error) {
	in := &interpreter{plan: plan, gone: make(chan struct{}), begun: time.Now()}
	in.ctx, in.cancel = context.WithCancelCause(ctx)
	if err := in.launch(start); err != nil {
		in.cancel(err)
		return nil, Reply{}, err
	}
	defer in.limitWallTime(plan.startTime)()
	if err := in.awaitReady(); err != nil {
		reply, err := in.finish(nil, err)
		if status := reply.Result().Status; plan.slowStartIsHostsFault() && (status == nsjail.WallTimeLimit || status == nsjail.CPUTimeLimit) {
			reply.result, err = nil, fmt.Errorf("%w: the interpreter ran out of time", nsjail.ErrOverloaded)
		}
		if context.Cause(in.ctx) == stopReason(nsjail.WallTimeLimit) {
			err = fmt.Errorf("%w, after %v", err, plan.startTime)
		}
		if stderr := bytes.TrimSpace(reply.Stderr); len(stderr) > 0 {
			err = fmt.Errorf("%w: it printed %.500q", err, stderr)
		}
		return nil, reply, fmt.Errorf("%s did not get ready for a call: %w", plan.cmd.Args[0], err)
	}
	in.ready = time.Now()
	return in, Reply{}, nil
}

// launch starts the process and connects its pipes.
func (in *interpreter) launch(start startFunc) (err error) {
	cmd := in.plan.cmd
	cmd.Stdin = bytes.NewReader(in.plan.shim)
	in.pipes, err = connectPlugin(&cmd, len(in.plan.options.AsyncFunctions) > 0, func() { in.stop(nsjail.OutputLimit) })
	if err != nil {
		return err
	}
	in.process, err = start(in.ctx, cmd)
	in.pipes.closeChildEnds()
	if err != nil {
		in.pipes.close()
		return err
	}
	in.frames = pluginwire.NewReader(in.pipes.fromPlugin)
	context.AfterFunc(in.ctx, in.pipes.interrupt)
	go func() {
		_, _ = in.process.Wait() // finish reads the result and the error
		in.cancel(errInterpreterGone)
		close(in.gone)
	}()
	return nil
}

func (in *interpreter) stop(status nsjail.Status) { in.cancel(stopReason(status)) }

// usable reports whether a whole call fits before the backstop. The pool's idle
// timer is not enough, because it fires late if this process was stopped meanwhile.
func (in *interpreter) usable() bool {
	return in.ctx.Err() == nil && time.Since(in.ready) <= in.plan.idleTime
}

// discard ends an interpreter that had no call.
func (in *interpreter) discard() {
	in.stop(nsjail.Canceled)
	in.pipes.close()
}

// call makes the interpreter's one call, and ends it.
func (in *interpreter) call(ctx context.Context, request []byte) (Reply, error) {
	limits := in.plan.limits
	in.cpuBefore = in.cpuTime()
	in.begun = time.Now()
	defer context.AfterFunc(ctx, func() { in.stop(nsjail.Canceled) })()
	if limits.WallTime > 0 {
		defer in.limitWallTime(limits.WallTime)()
	}
	if limits.CPUTime > 0 {
		go in.watchCPU()
	}
	return in.finish(in.exchangeFrames(ctx, request))
}

// finish ends the interpreter after an exchange of frames that gave value or failure.
func (in *interpreter) finish(value []byte, failure error) (Reply, error) {
	if failure == errChannelClosed {
		<-in.gone // it exits by itself, or a limit ends it
	}
	wallTime := time.Since(in.begun)
	cpuTime, endedErr := in.process.CPUTime()
	if in.plan.cmd.Stdout != nil {
		// After a cancellation, a slow writer would get only a moment for the last output.
		_ = in.process.Signal(syscall.SIGKILL) // fails only if it has ended already
		<-in.gone
	}
	in.cancel(errInterpreterGone)
	stdout, stderr, overflowed := in.pipes.close()
	reply := Reply{Stdout: stdout, Stderr: stderr}
	_, thrown := errors.AsType[*PluginError](failure)
	answered := failure == nil || thrown
	if cause := context.Cause(in.ctx); errors.Is(cause, nsjail.ErrOverloaded) && !answered {
		<-in.gone
		return reply, cause
	}
	cutShort := in.cutShortBy(cpuTime-in.cpuBefore, wallTime, overflowed, answered)
	unanswered := cutShort != "" || failure == errChannelClosed
	// Outside a pool, and with a writer, the caller waits for the exit anyway. An
	// answer that follows the OOM kill of a child does not count, so that waits too.
	awaitExit := unanswered || endedErr != nil || in.plan.idleTime == 0 || in.plan.cmd.Stdout != nil

	reply.result = func() nsjail.Result {
		result, _ := in.process.Wait()
		if !awaitExit { // A failure of the host after the answer does not undo it.
			result.Status = cmp.Or(result.Status, nsjail.OK)
		}
		result.WallTime = wallTime
		result.CPUTime = max(cmp.Or(cpuTime, result.CPUTime)-in.cpuBefore, 0)
		result.CPUWait = min(time.Duration(in.cpuWait.Load()), wallTime)
		return withCallStatus(result, cutShort, failure)
	}
	if awaitExit {
		if _, err := in.process.Wait(); err != nil {
			return reply, err
		}
		if result := reply.Result(); unanswered || isLimit(result.Status) {
			return reply, &NoAnswerError{result}
		}
	}
	if failure == nil {
		reply.Value = value
	}
	return reply, failure
}

// cutShortBy returns the limit or the cancellation that ended the call on the
// host's side. It is empty if there was none.
func (in *interpreter) cutShortBy(cpuTime, wallTime time.Duration, overflowed, answered bool) nsjail.Status {
	limits, cause := in.plan.limits, context.Cause(in.ctx)
	// On a busy host an answer can lie in the pipe while this process has no CPU to
	// read it. Unless the wall time limit is hard, it counts however late it is read.
	hard := limits.CPUWait == 0
	if !hard && answered && (cause == stopReason(nsjail.WallTimeLimit) || errors.Is(cause, nsjail.ErrOverloaded)) {
		cause = errInterpreterGone
	}
	reason, stopped := errors.AsType[stopReason](cause)
	switch {
	case stopped:
		return nsjail.Status(reason)
	case cause != errInterpreterGone:
		return nsjail.Canceled
	case overflowed:
		return nsjail.OutputLimit
	case in.ready.IsZero(): // the start does not count as the call's time
	case overrun.Passed(cpuTime, limits.CPUTime):
		return nsjail.CPUTimeLimit
	case hard && overrun.Passed(wallTime, limits.WallTime):
		return nsjail.WallTimeLimit
	}
	return ""
}

// withCallStatus replaces the status of an interpreter, which is usually that the
// host killed it, with the status of its call.
func withCallStatus(result nsjail.Result, cutShort nsjail.Status, failure error) nsjail.Result {
	switch {
	case result.Status == "" || isLimit(result.Status): // the sandbox's finding stands
	case cutShort != "":
		result.Status = cutShort
	case failure == nil:
		result.Status, result.ExitCode, result.Signal = nsjail.OK, 0, 0
	case failure != errChannelClosed:
		result.Status, result.ExitCode, result.Signal = nsjail.NonzeroExit, 1, 0
	}
	return result
}

func isLimit(status nsjail.Status) bool {
	switch status {
	case nsjail.WallTimeLimit, nsjail.CPUTimeLimit, nsjail.MemoryLimit, nsjail.OutputLimit, nsjail.ForbiddenSyscall:
		return true
	}
	return false
}
