package runner

// This file runs the host functions that a plugin calls.
//
// The two sides of the channel take turns, so a plain function is over before the
// next frame is read. An asynchronous one is only begun in its turn. Its outcome goes
// through a pipe of its own, which the plugin's event loop can watch.

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/jail/jail/runner/internal/pluginwire"
)

const (
	// maxHostArgs keeps a frame of tiny arguments from costing many times its size.
	maxHostArgs = 64
	// maxRunningAsync is how many asynchronous functions of one call run at once.
	maxRunningAsync = 64
	// maxPendingBytes bounds the frames of the functions that run or wait to.
	maxPendingBytes = 2 * pluginwire.MaxSize
)

// A hostCall is what a call frame or a begin frame asks for.
type hostCall struct {
	name     string
	function HostFunc
	args     []json.RawMessage
	refusal  string // why it cannot be made, to be thrown in the plugin
}

func parseHostCall(value json.RawMessage, functions map[string]HostFunc) (hostCall, error) {
	var frame struct {
		Name string
		Args [maxHostArgs + 1]json.RawMessage // one extra shows that there are too many; Unmarshal drops the rest
	}
	if err := json.Unmarshal(value, &frame); err != nil {
		return hostCall{}, fmt.Errorf("%w: a call frame must be {\"name\": NAME, \"args\": [...]}", ErrChannel)
	}
	call := hostCall{name: frame.Name, function: functions[frame.Name]}
	count := slices.IndexFunc(frame.Args[:], func(arg json.RawMessage) bool { return arg == nil })
	switch {
	case call.function == nil:
		call.refusal = fmt.Sprintf("there is no host function %.100q", frame.Name)
	case count < 0:
		call.refusal = fmt.Sprintf("a host function takes at most %d arguments", maxHostArgs)
	default:
		call.args = slices.Clone(frame.Args[:count])
	}
	return call, nil
}

// run gives done the frame with the function's outcome, even if the function panics
// or calls runtime.Goexit. It needs a goroutine of its own, so that the call's limits
// hold if the function blocks.
func (c hostCall) run(ctx context.Context, encode func(kind string, value any) ([]byte, error), done func([]byte, error)) {
	var frame []byte
	err := errors.New("it ended its goroutine")
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
		if err != nil {
			err = fmt.Errorf("host function %q: %w", c.name, err)
		}
		done(frame, err)
	}()
	if value, thrown := c.function(ctx, c.args); thrown != nil {
		frame, err = encode("throw", thrown.Error())
	} else {
		frame, err = encode("return", value)
	}
}

// callHostFunc runs the host function that a call frame names, and returns the frame
// that answers it.
func (in *interpreter) callHostFunc(ctx context.Context, value json.RawMessage) ([]byte, error) {
	call, err := parseHostCall(value, in.plan.options.Functions)
	switch {
	case err != nil:
		return nil, err
	case in.ctx.Err() != nil || ctx.Err() != nil:
		return nil, errChannelClosed
	case call.refusal != "":
		return pluginwire.Encode("throw", call.refusal)
	}
	var answer []byte
	done := make(chan error, 1)
	go call.run(ctx, pluginwire.Encode, func(frame []byte, err error) {
		answer = frame
		done <- err
	})
	select {
	case <-in.ctx.Done():
		return nil, errChannelClosed
	case <-ctx.Done():
		return nil, errChannelClosed
	case err := <-done:
		return answer, err
	}
}

// asyncCalls are the asynchronous host functions that one plugin call has begun.
type asyncCalls struct {
	in           *interpreter
	cancel       context.CancelFunc    // ends the context of the host functions
	failure      atomic.Pointer[error] // the first fault of a function, such as a panic
	running      chan struct{}         // holds a token for each function until its outcome is sent
	pendingBytes atomic.Int64
	lastID       int
}

// begin starts the function that a begin frame names, and returns the frame that
// answers it. It never waits for room: the plugin reads no outcome until it has its
// answer, so no room might ever come.
func (a *asyncCalls) begin(ctx context.Context, value json.RawMessage) ([]byte, error) {
	call, err := parseHostCall(value, a.in.plan.options.AsyncFunctions)
	size := int64(len(value))
	switch {
	case err != nil:
		return nil, err
	case a.in.ctx.Err() != nil:
		return nil, errChannelClosed
	case call.refusal != "":
		return pluginwire.Encode("throw", call.refusal)
	case a.pendingBytes.Load()+size > maxPendingBytes:
		return pluginwire.Encode("throw", fmt.Sprintf("the unfinished host functions would have more than %d MiB of arguments", maxPendingBytes>>20))
	}
	a.pendingBytes.Add(size)
	a.lastID++
	go a.runInTurn(ctx, call, a.lastID, size)
	return pluginwire.Encode("return", a.lastID)
}

func (a *asyncCalls) runInTurn(ctx context.Context, call hostCall, id int, size int64) {
	select {
	case a.running <- struct{}{}:
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return
	}
	encode := func(kind string, value any) ([]byte, error) { return pluginwire.Encode(kind, []any{id, value}) }
	call.run(ctx, encode, func(frame []byte, err error) {
		if err != nil {
			a.fail(err)
			return
		}
		// A File finishes one Write before the next, so frames do not mix. The error is
		// ignored, since it means that the call is over.
		_, _ = a.in.pipes.outcomes.Write(frame)
		a.pendingBytes.Add(-size)
		<-a.running
	})
}

// fail ends the plugin's call, whether that waits for a frame or for a plain function.
func (a *asyncCalls) fail(err error) {
	a.failure.CompareAndSwap(nil, &err)
	a.cancel()
	a.in.pipes.interrupt()
}
