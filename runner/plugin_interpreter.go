package runner

// An interpreter starts before its call, so the sandbox's time limits cannot be
// the call's. They are set wider, as a backstop, and the call's own are kept here.
//
// Everything that ends an interpreter does so by canceling its context, and the
// first cause is the verdict. That kills the process, and cuts the pipes so that
// no read or write waits any longer.

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"syscall"
	"time"

	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner/internal/pluginwire"
)

// A pluginVerdict is why we ended an interpreter.
type pluginVerdict nsjail.Status

func (v pluginVerdict) Error() string { return string(v) }

var errInterpreterGone = errors.New("the plugin has ended")

type interpreter struct {
	plan    *pluginPlan
	ctx     context.Context
	cancel  context.CancelCauseFunc
	process *nsjail.Process
	pipes   *pluginPipes
	frames  *pluginwire.Reader
	gone    chan struct{} // closed when all that it started has ended
	ready   time.Time

	// Where the figures count from.
	begun     time.Time
	cpuBefore time.Duration
}

type startFunc func(context.Context, nsjail.Cmd) (*nsjail.Process, error)

// startInterpreter returns once the interpreter has said that it is ready. The
// context covers its whole life. The Reply goes with the error.
func startInterpreter(ctx context.Context, start startFunc, plan *pluginPlan) (*interpreter, Reply, error) {
	in := &interpreter{plan: plan, gone: make(chan struct{}), begun: time.Now()}
	in.ctx, in.cancel = context.WithCancelCause(ctx)
	cmd := plan.cmd
	cmd.Stdin = bytes.NewReader(plan.shim)
	var err error
	if in.pipes, err = connectPlugin(&cmd, func() { in.stop(nsjail.OutputLimit) }); err == nil {
		in.process, err = start(in.ctx, cmd)
		if in.pipes.started(); err != nil {
			in.pipes.close()
		}
	}
	if err != nil {
		in.cancel(err)
		return nil, Reply{}, err
	}
	in.frames = pluginwire.NewReader(in.pipes.fromPlugin)
	context.AfterFunc(in.ctx, in.pipes.cut)
	go func() {
		_, _ = in.process.Wait() // finish asks again
		in.cancel(errInterpreterGone)
		close(in.gone)
	}()

	defer time.AfterFunc(plan.startTime, func() { in.stop(nsjail.WallTimeLimit) }).Stop()
	if err := in.awaitReady(); err != nil {
		reply, err := in.finish(nil, err)
		if time.Since(in.begun) >= plan.startTime {
			err = fmt.Errorf("%w, after %v", err, plan.startTime)
		}
		if complaint := bytes.TrimSpace(reply.Stderr); len(complaint) > 0 {
			err = fmt.Errorf("%w: it printed %.500q", err, complaint)
		}
		return nil, reply, fmt.Errorf("%s did not get ready for a call: %w", cmd.Args[0], err)
	}
	in.ready = time.Now()
	return in, Reply{}, nil
}

func (in *interpreter) stop(status nsjail.Status) { in.cancel(pluginVerdict(status)) }

// usable reports whether a whole call fits before the backstop. The pool's timer
// is not enough: it is late when this process has been stopped.
func (in *interpreter) usable() bool {
	return in.ctx.Err() == nil && time.Since(in.ready) <= in.plan.idleTime
}

// discard ends an interpreter that had no call.
func (in *interpreter) discard() {
	in.stop(nsjail.Canceled)
	in.pipes.close()
}

// call uses the interpreter up.
func (in *interpreter) call(ctx context.Context, request []byte) (Reply, error) {
	limits := in.plan.limits
	in.begun, in.cpuBefore = time.Now(), in.cpuTime()
	defer context.AfterFunc(ctx, func() { in.stop(nsjail.Canceled) })()
	if limits.WallTime > 0 {
		defer time.AfterFunc(limits.WallTime, func() { in.stop(nsjail.WallTimeLimit) }).Stop()
	}
	if limits.CPUTime > 0 {
		go in.watchCPU()
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return in.finish(in.converse(ctx, request))
}

// cpuTime is zero where it cannot be read; the backstop still holds then.
func (in *interpreter) cpuTime() time.Duration {
	usage, _ := in.process.Usage()
	return usage.CPUTime
}

// watchCPU looks again when the rest could have been used up on every CPU at once.
func (in *interpreter) watchCPU() {
	for left := in.plan.limits.CPUTime; left >= 0; left = in.plan.limits.CPUTime - (in.cpuTime() - in.cpuBefore) {
		select {
		case <-in.ctx.Done():
			return
		case <-time.After(max(left/time.Duration(runtime.NumCPU()), time.Millisecond)):
		}
	}
	in.stop(nsjail.CPUTimeLimit)
}

// finish ends the interpreter after a conversation that gave value or failure.
func (in *interpreter) finish(value []byte, failure error) (Reply, error) {
	if failure == errHungUp {
		<-in.gone // by itself, or by a limit
	}
	wallTime, cpuTime := time.Since(in.begun), in.cpuTime()
	if in.plan.cmd.Stdout != nil {
		// Canceling would leave a slow writer only a moment for the rest.
		_ = in.process.Signal(syscall.SIGKILL) // it may have ended
		<-in.gone
	}
	in.cancel(errInterpreterGone)
	var reply Reply
	var overflow bool
	reply.Stdout, reply.Stderr, overflow = in.pipes.close()

	verdict := in.verdict(wallTime, cpuTime-in.cpuBefore, overflow)
	reply.result = func() nsjail.Result {
		result, _ := in.process.Wait()
		result.WallTime, result.CPUTime = wallTime, max(cmp.Or(cpuTime, result.CPUTime)-in.cpuBefore, 0)
		switch {
		case result.Status == "" || isLimit(result.Status):
		case verdict != "":
			result.Status = verdict
		case failure == nil:
			result.Status, result.ExitCode, result.Signal = nsjail.OK, 0, 0
		case failure != errHungUp:
			result.Status, result.ExitCode, result.Signal = nsjail.NonzeroExit, 1, 0
		}
		return result
	}
	if verdict != "" || failure == errHungUp || in.plan.awaitEnd {
		result := reply.Result()
		if _, err := in.process.Wait(); err != nil {
			return reply, err
		} else if verdict != "" || failure == errHungUp || isLimit(result.Status) {
			return reply, &NoAnswerError{result}
		}
	}
	if failure == nil {
		reply.Value = value
	}
	return reply, failure
}

// verdict names what cut a call short, if we did. A limit counts even if the
// answer beat the kill, so that a verdict does not depend on how fast we were.
func (in *interpreter) verdict(wallTime, cpuTime time.Duration, overflow bool) nsjail.Status {
	limits, cause := in.plan.limits, context.Cause(in.ctx)
	if verdict, ours := errors.AsType[pluginVerdict](cause); ours {
		return nsjail.Status(verdict)
	}
	switch {
	case cause != errInterpreterGone:
		return nsjail.Canceled
	case overflow:
		return nsjail.OutputLimit
	case in.ready.IsZero(): // the call's times have not begun
	case limits.CPUTime > 0 && cpuTime > limits.CPUTime:
		return nsjail.CPUTimeLimit
	case limits.WallTime > 0 && wallTime > limits.WallTime:
		return nsjail.WallTimeLimit
	}
	return ""
}

func isLimit(status nsjail.Status) bool {
	switch status {
	case nsjail.WallTimeLimit, nsjail.CPUTimeLimit, nsjail.MemoryLimit, nsjail.OutputLimit, nsjail.ForbiddenSyscall:
		return true
	}
	return false
}
