// Package notebook runs cells of Python or JavaScript in a workspace. A kernel is the
// process there that runs them, and holds their variables from one cell to the next.
//
// A kernel is as untrusted as its cells: all that it says is bounded, and it is killed
// if it does not answer an interrupt.
package notebook

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/jail/jail/internal/jsonenc"
	"github.com/jail/jail/nsjail"
)

var (
	//go:embed kernel.py
	pythonSource string
	//go:embed kernel.js
	javaScriptSource string
)

// A runtime's args make it run the source in $JAIL_KERNEL, which keeps that out of `ps`.
type runtime struct {
	source string
	args   []string
}

var runtimes = map[string]runtime{
	"python": {pythonSource, []string{"python3", "-u", "-c",
		`import os, sys; sys.path[:] = filter(None, sys.path); exec(compile(os.environ.pop("JAIL_KERNEL"), "jail-kernel", "exec"))`}},
	// Stopping a busy loop leaves Node's record of asynchronous calls unbalanced, which its check would take for fatal.
	"javascript": {javaScriptSource, []string{"node", "--expose-internals", "--no-force-async-hooks-checks", "-e",
		`Function("require", process.env.JAIL_KERNEL + "//# sourceURL=jail-kernel")(require)`}},
}

// ErrLanguage means that there is no kernel for a language.
var ErrLanguage = errors.New("a notebook's language is python or javascript")

// Options describe a kernel.
type Options struct {
	// Language is python or javascript.
	Language string
	// Program is the interpreter. Empty means python3 or node on the PATH.
	Program string
	// Env and Dir are as in an [nsjail.Command].
	Env []string
	Dir string
}

// A Cell is code to run.
type Cell struct {
	Code string
	// Env holds K=V entries that are set while it runs.
	Env []string
	// Timeout is when it is interrupted. Zero or less means never.
	Timeout time.Duration
	// Reserve is told the size of each result or error as that arrives. If it returns false,
	// that one is left out. Nil allows 16 MiB.
	Reserve func(size int) bool
}

// A Kind says which fields of an [Output] are set.
type Kind string

// The kinds of output.
const (
	Stdout Kind = "stdout"
	Stderr Kind = "stderr"
	Result Kind = "result"
	Error  Kind = "error"
)

// An Output is one thing that a cell produced.
type Output struct {
	Kind Kind `json:"kind"`
	// Text is a piece of Stdout or Stderr. It splits no character, but need not be UTF-8.
	Text string `json:"-"`
	// Data holds a Result's forms by MIME type. Pictures and PDF are strings of base64.
	Data map[string]json.RawMessage `json:"data"`
	// IsMain marks the Result that is the value of the last expression.
	IsMain bool `json:"is_main"`
	// Name, Value and Trace are an Error's type, message and traceback. Two are ours:
	// TimeoutError for [Cell.Timeout], and KernelDied.
	Name  string `json:"name"`
	Value string `json:"value"`
	Trace string `json:"trace"`
}

// A Summary says how a cell went.
type Summary struct {
	// Count numbers the cells from 1. It goes on through a restart.
	Count int
	// TimedOut means that the cell was interrupted at its Timeout.
	TimedOut bool
	// Restarted means that the kernel had died since the last cell, or in it, so
	// this cell found no variables.
	Restarted bool
	// Died is how the kernel ended during this cell, and nil if it lives.
	Died *nsjail.Result
}

// A Kernel runs cells one at a time. If its process dies, the next cell gets a new one.
// It is safe for concurrent use.
type Kernel struct {
	workspace *nsjail.Workspace
	options   Options

	turn  chan struct{} // holds a token while a cell runs
	count int

	mu      sync.Mutex
	process *process
	closed  bool
}

// Start returns a kernel that is ready for a cell. It lasts until it or the workspace is
// closed. The context covers only the start.
func Start(ctx context.Context, workspace *nsjail.Workspace, options Options) (*Kernel, error) {
	p, err := startProcess(ctx, workspace, options)
	if err != nil {
		return nil, err
	}
	return &Kernel{workspace: workspace, options: options, turn: make(chan struct{}, 1), process: p}, nil
}

// Run runs a cell and passes its outputs to emit, on the caller's goroutine. They begin with
// what was printed since the last cell. If ctx ends, the cell is interrupted and Run returns
// the context's error. A cell's own failure is an [Output], and no error.
func (k *Kernel) Run(ctx context.Context, cell Cell, emit func(Output)) (summary Summary, err error) {
	select {
	case k.turn <- struct{}{}:
		defer func() { <-k.turn }()
	case <-ctx.Done():
		return summary, ctx.Err()
	}
	k.count++
	summary.Count = k.count
	line, err := encodeRequest(cell, k.count)
	if err != nil {
		return summary, err
	}
	p, restarted, err := k.liveProcess(ctx)
	if err != nil {
		return summary, err
	} else if restarted {
		summary.Restarted = true
		emit(note("the kernel had died and was started again: the state of earlier cells is gone"))
	}

	running, cancel := ctx, context.CancelFunc(func() {})
	if cell.Timeout > 0 {
		running, cancel = context.WithTimeout(ctx, cell.Timeout)
	}
	defer cancel()
	var failure *Output // it comes last, once it is known whether the time was up
	p.stdout.reserve, p.stderr.reserve = cell.Reserve, cell.Reserve
	interrupted, err := p.exchange(running, line, func(output Output) {
		if output.Kind == Error {
			failure = &output
		} else {
			emit(output)
		}
	})
	summary.TimedOut = interrupted && ctx.Err() == nil
	switch {
	case errors.Is(err, io.EOF):
		result, err := p.job.Wait(context.WithoutCancel(ctx))
		if err != nil {
			return summary, err
		}
		summary.Died = &result
		text := "the kernel " + describeEnd(result, interrupted) + ". Its state is gone, and the next cell starts a new one"
		failure = &Output{Kind: Error, Name: "KernelDied", Value: text, Trace: "KernelDied: " + text}
	case err != nil:
		return summary, err
	case summary.TimedOut:
		text := fmt.Sprintf("the cell was interrupted at its time limit of %v. The state is kept", cell.Timeout)
		failure = &Output{Kind: Error, Name: "TimeoutError", Value: text, Trace: cmp.Or(failure, &Output{}).Trace + "TimeoutError: " + text}
	}
	if failure != nil {
		emit(*failure)
	}
	return summary, ctx.Err()
}

func encodeRequest(cell Cell, count int) ([]byte, error) {
	r := request{Code: cell.Code, Count: count, Env: map[string]string{}}
	for _, entry := range cell.Env {
		name, value, ok := strings.Cut(entry, "=")
		if !ok || name == "" || strings.Contains(entry, "\x00") {
			return nil, fmt.Errorf("the variable %.100q is not NAME=VALUE without a NUL byte", entry)
		}
		r.Env[name] = value
	}
	return jsonenc.Line(r)
}

// liveProcess starts a new process if the last has ended. The caller has the turn.
func (k *Kernel) liveProcess(ctx context.Context) (p *process, restarted bool, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.closed {
		return nil, false, nsjail.ErrClosed
	}
	select {
	case <-k.process.job.Done():
	default:
		return k.process, false, nil
	}
	if p, err = startProcess(ctx, k.workspace, k.options); err == nil {
		k.process = p
	}
	return p, true, err
}

// Close ends the kernel, with a running cell and all that its cells started.
func (k *Kernel) Close() error {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.closed = true
	return k.process.kill()
}
