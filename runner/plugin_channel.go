package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// errChannelClosed means that the channel ended before the plugin answered.
var errChannelClosed = errors.New("the channel has ended")

func (in *interpreter) receive() (kind string, value json.RawMessage, err error) {
	kind, value, err = in.frames.Read()
	if err == io.EOF {
		return "", nil, errChannelClosed
	} else if err != nil {
		return "", nil, fmt.Errorf("%w: %w", ErrChannel, err)
	}
	return kind, value, nil
}

func (in *interpreter) awaitReady() error {
	kind, value, err := in.receive()
	switch {
	case err != nil || kind == "ready":
		return err
	case kind == "error" && len(in.plan.options.Preload) > 0:
		return parseErrorFrame(value)
	}
	return fmt.Errorf("%w: the first frame is %q, not \"ready\"", ErrChannel, kind)
}

// parseErrorFrame returns a [*PluginError], unless the frame is malformed.
func parseErrorFrame(value json.RawMessage) error {
	thrown := new(PluginError)
	if err := json.Unmarshal(value, thrown); err != nil {
		return fmt.Errorf("%w: an error frame: %.200v", ErrChannel, err)
	}
	return thrown
}

// exchangeFrames sends the request and runs the plugin's calls of host functions
// until it answers. Their context ends when it returns.
func (in *interpreter) exchangeFrames(ctx context.Context, request []byte) (json.RawMessage, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	async := &asyncCalls{in: in, cancel: cancel, running: make(chan struct{}, maxRunningAsync)}
	value, err := in.takeTurns(ctx, request, async)
	if failure := async.failure.Load(); failure != nil {
		return nil, *failure
	}
	return value, err
}

func (in *interpreter) takeTurns(ctx context.Context, request []byte, async *asyncCalls) (json.RawMessage, error) {
	for next := request; ; {
		// The error is ignored: a program that has stopped reading may still have answered.
		_, _ = in.pipes.toPlugin.Write(next)
		kind, value, err := in.receive()
		if err != nil {
			return nil, err
		}
		switch kind {
		case "result":
			return value, nil
		case "error":
			return nil, parseErrorFrame(value)
		case "call":
			next, err = in.callHostFunc(ctx, value)
		case "begin":
			next, err = async.begin(ctx, value)
		default:
			err = fmt.Errorf("%w: a frame is %q, not \"call\", \"begin\", \"result\" or \"error\"", ErrChannel, kind)
		}
		if err != nil {
			return nil, err
		}
	}
}
