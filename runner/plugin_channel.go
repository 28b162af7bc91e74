package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/jail/jail/runner/internal/pluginwire"
)

// maxHostArgs keeps a frame of tiny arguments from costing many times its size.
const maxHostArgs = 64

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
	kind, _, err := in.receive()
	if err == nil && kind != "ready" {
		err = fmt.Errorf("%w: the first frame is %q, not \"ready\"", ErrChannel, kind)
	}
	return err
}

// exchangeFrames sends the request and runs the plugin's calls of host functions
// until it answers.
func (in *interpreter) exchangeFrames(ctx context.Context, request []byte) (json.RawMessage, error) {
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
			thrown := new(PluginError)
			if err := json.Unmarshal(value, thrown); err != nil {
				return nil, fmt.Errorf("%w: an error frame: %.200v", ErrChannel, err)
			}
			return nil, thrown
		case "call":
			next, err = in.callHostFunc(ctx, value)
			if err != nil {
				return nil, err
			}
		default:
			return nil, fmt.Errorf("%w: a frame is %q, not \"call\", \"result\" or \"error\"", ErrChannel, kind)
		}
	}
}

// callHostFunc runs the host function that a call frame names, and returns the frame
// that answers it.
func (in *interpreter) callHostFunc(ctx context.Context, value json.RawMessage) ([]byte, error) {
	var call struct {
		Name string
		Args [maxHostArgs + 1]json.RawMessage // one extra shows that there are too many; Unmarshal drops the rest
	}
	if err := json.Unmarshal(value, &call); err != nil {
		return nil, fmt.Errorf("%w: a call frame must be {\"name\": NAME, \"args\": [...]}", ErrChannel)
	}
	function := in.plan.functions[call.Name]
	count := slices.IndexFunc(call.Args[:], func(arg json.RawMessage) bool { return arg == nil })
	switch {
	case in.ctx.Err() != nil:
		return nil, errChannelClosed
	case function == nil:
		return pluginwire.Encode("throw", fmt.Sprintf("there is no host function %.100q", call.Name))
	case count < 0:
		return pluginwire.Encode("throw", fmt.Sprintf("a host function takes at most %d arguments", maxHostArgs))
	}

	// The function gets a goroutine of its own, so that the call's limits hold even
	// if it blocks, panics or calls runtime.Goexit.
	var answer []byte
	done := make(chan error, 1)
	go func() {
		err := errors.New("it ended its goroutine")
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("panic: %v", cause)
			}
			done <- err
		}()
		if value, thrown := function(ctx, call.Args[:count]); thrown != nil {
			answer, err = pluginwire.Encode("throw", thrown.Error())
		} else {
			answer, err = pluginwire.Encode("return", value)
		}
	}()
	select {
	case <-in.ctx.Done():
		return nil, errChannelClosed
	case err := <-done:
		if err != nil {
			return nil, fmt.Errorf("host function %q: %w", call.Name, err)
		}
		return answer, nil
	}
}
