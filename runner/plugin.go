package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/jail/jail/nsjail"
)

// PluginOptions say what evaluates a plugin and what the plugin may do. One of
// Language and Program is required.
type PluginOptions struct {
	// Language is "javascript" or "python". It is empty with Program.
	Language string
	// Program is a command that speaks the plugin channel itself, as
	// docs/plugins.md describes it. It is nil with Language.
	Program []string
	// Config is the sandbox's. The language's grants are added to it. The zero value
	// is the default sandbox.
	Config nsjail.Config
	// Limits bounds each call. Zero Memory means 128 MiB and zero WallTime 5
	// seconds. The times count from when the interpreter is given the source. The
	// interpreter's start may wait for a CPU as long as CPUWait too.
	Limits nsjail.Limits
	// Env, Dir and In are as in [nsjail.Cmd], and so are their zero values. In is
	// copied when an interpreter starts, which in a pool is ahead of its call.
	Env []string
	Dir string
	In  []nsjail.File
	// Functions become globals that the plugin can call. Nil grants none. One
	// plugin call runs them one at a time.
	Functions map[string]HostFunc
	// AsyncFunctions are like Functions, but the plugin awaits their values, and up
	// to 64 of one plugin call run at once. They must be safe for concurrent use,
	// with each other and with Functions. Nil grants none.
	AsyncFunctions map[string]HostFunc
	// Preload names modules that an interpreter loads as it starts, which in a pool
	// is ahead of its call. A name is what the language's import takes, or a path as
	// in [PluginCall] that starts with "/" or ".". Nil loads none.
	Preload []string
	// Output receives what plugins print, on either stream, as it comes, and from
	// several at once in a pool. A call then also waits for its interpreter's end.
	// Nil captures it in the Reply.
	Output io.Writer
}

// A HostFunc is a Go function that a plugin calls. Its arguments are untrusted.
// The value goes back as JSON; an error is thrown in the plugin, which can read
// its text. A panic ends the call with an error.
//
// The context has the values of the call's, and ends with the call, which does
// not wait for the function past its own time limit.
type HostFunc func(ctx context.Context, args []json.RawMessage) (any, error)

// A Reply is what a call gave. All but Value is valid beside an error too.
type Reply struct {
	// Value is the plugin's answer. It is nil beside an error.
	Value json.RawMessage
	// Stdout and Stderr are what the plugin printed, and nil if that is nothing
	// or went to [PluginOptions.Output].
	Stdout, Stderr []byte

	result func() nsjail.Result
}

// Result returns the run's status, output and figures. It waits until the killed
// interpreter is gone, a few milliseconds that the call itself did not spend.
//
// The times are the call's own, and the memory includes the interpreter's. A
// value counts as exit code 0, and any other answer as 1. The status is empty if
// no interpreter ran, or if the host spoiled the run.
func (r Reply) Result() nsjail.Result {
	if r.result == nil {
		return nsjail.Result{}
	}
	result := r.result()
	result.Stdout, result.Stderr = r.Stdout, r.Stderr
	return result
}

var (
	// ErrBadCall means that a call's input was refused, and nothing ran.
	ErrBadCall = errors.New("bad plugin call")
	// ErrChannel means that a plugin sent something that is not a frame, or is
	// past the channel's bounds.
	ErrChannel = errors.New("the plugin broke the rules of its channel")
)

// A PluginError is an exception that a plugin did not catch, a syntax error, or
// a value that is not JSON. Its text is the plugin's own, and so untrusted.
type PluginError struct {
	// Type is such as "TypeError". It is empty if what was thrown is not an error.
	Type string `json:"type"`
	// Message may be empty.
	Message string `json:"message"`
	// Line counts from 1 in the plugin's source or main file. Zero means unknown.
	Line int `json:"line"`
	// Stack is the language's own trace, and empty if there is none.
	Stack string `json:"stack"`
}

func (e *PluginError) Error() string {
	var parts []string
	if e.Line > 0 {
		parts = append(parts, fmt.Sprint("line ", e.Line))
	}
	parts = slices.DeleteFunc(append(parts, e.Type, e.Message), func(part string) bool { return part == "" })
	if len(parts) == 0 {
		return "the plugin failed"
	}
	return strings.Join(parts, ": ")
}

// A NoAnswerError says that a limit, a signal, an exit or the caller ended a
// plugin before its answer was complete.
type NoAnswerError struct {
	// Result says which. It is the Reply's, and its Status is never empty.
	Result nsjail.Result
}

func (e *NoAnswerError) Error() string {
	switch r := e.Result; r.Status {
	case nsjail.OK, nsjail.NonzeroExit:
		return fmt.Sprintf("the plugin exited with code %d and gave no answer", r.ExitCode)
	case nsjail.Signaled:
		return fmt.Sprintf("the plugin gave no answer: signal %d (%v)", r.Signal, r.Signal)
	}
	return "the plugin gave no answer: " + string(e.Result.Status)
}

// CallPlugin makes one call, as [PluginPool.Call] does, in an interpreter that it
// starts for that. It returns once nothing of the sandbox is left.
func CallPlugin(ctx context.Context, options PluginOptions, source []byte, globals any) (Reply, error) {
	return InvokePlugin(ctx, options, PluginCall{Source: source, Context: globals})
}

// InvokePlugin is like [CallPlugin], for all that a [PluginCall] can say.
func InvokePlugin(ctx context.Context, options PluginOptions, call PluginCall) (reply Reply, err error) {
	request, err := encodeStartFrame(call, options)
	if err != nil {
		return Reply{}, err
	}
	plan, err := planPlugin(options, 0)
	if err != nil {
		return Reply{}, err
	}
	sandbox, err := nsjail.NewSandbox(ctx, plan.config)
	if err != nil {
		return Reply{}, err
	}
	defer func() {
		if closeErr := sandbox.Close(); closeErr != nil {
			reply.Value, err = nil, errors.Join(err, closeErr)
		}
	}()
	in, reply, err := startInterpreter(ctx, sandbox.Start, plan)
	if err != nil {
		return reply, err
	}
	return in.call(ctx, request)
}
