package e2b

// This file holds the procedures of the service process.Process.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"os"
	"slices"
	"syscall"
	"time"

	"connectrpc.com/connect"
	"golang.org/x/sync/semaphore"

	"github.com/jail/jail/nsjail"
)

// outputDelay lets a script's tee or sed pass on its last lines after the shell has exited.
const outputDelay = 500 * time.Millisecond

var errNoStdin = invalid("the command has no stdin: start it with the option stdin")

// A process is a command that a client has started and that still runs. The interpreters
// of contexts are not among them.
type process struct {
	Config processConfig `json:"config"`
	PID    int           `json:"pid"`
	Tag    string        `json:"tag,omitempty"`

	job                   *nsjail.Job
	hasStdin, hasTerminal bool
	// writing is held for each write, or its deadline would replace that of one that waits.
	writing *semaphore.Weighted
}

type processConfig struct {
	Cmd  string            `json:"cmd"`
	Args []string          `json:"args,omitempty"`
	Envs map[string]string `json:"envs,omitempty"`
	Cwd  string            `json:"cwd,omitempty"`
}

type pty struct {
	Size struct{ Cols, Rows uint16 }
}

func (p *pty) windowSize() nsjail.WindowSize {
	return nsjail.WindowSize{Rows: p.Size.Rows, Columns: p.Size.Cols}
}

// A processRequest is the request of every procedure for a running process. Each has
// some of its fields.
type processRequest struct {
	Process struct {
		PID int
		Tag string
	}
	PTY    *pty
	Input  struct{ Stdin, PTY []byte }
	Signal signal
}

// A signal is an enum, which may come as its name or its number.
type signal syscall.Signal

func (s *signal) UnmarshalJSON(text []byte) error {
	*s = signal(map[string]syscall.Signal{
		`"SIGNAL_SIGTERM"`: syscall.SIGTERM, "15": syscall.SIGTERM, `"SIGNAL_SIGKILL"`: syscall.SIGKILL, "9": syscall.SIGKILL,
	}[string(text)])
	return nil
}

// A processEvent has one of its fields.
type processEvent struct {
	Start     *startEvent `json:"start,omitempty"`
	Data      *dataEvent  `json:"data,omitempty"`
	End       *endEvent   `json:"end,omitempty"`
	KeepAlive *empty      `json:"keepalive,omitempty"`
}

type processResponse struct {
	Event processEvent `json:"event"`
}

type startEvent struct {
	PID int `json:"pid"`
}

type dataEvent struct {
	Stdout []byte `json:"stdout,omitempty"`
	Stderr []byte `json:"stderr,omitempty"`
	PTY    []byte `json:"pty,omitempty"`
}

type endEvent struct {
	ExitCode int    `json:"exitCode"`
	Exited   bool   `json:"exited"`
	Status   string `json:"status"`
	Error    string `json:"error,omitempty"`
}

func (box *sandbox) runningProcesses() []*process {
	box.mu.Lock()
	defer box.mu.Unlock()
	maps.DeleteFunc(box.processes, func(_ int, p *process) bool {
		select {
		case <-p.job.Done():
			return true
		default:
			return false
		}
	})
	return slices.SortedFunc(maps.Values(box.processes), func(a, b *process) int { return a.PID - b.PID })
}

func (c *call) selected(request *processRequest) (*process, error) {
	wanted := request.Process
	for _, p := range c.box.runningProcesses() {
		if p.PID == wanted.PID || wanted.Tag != "" && p.Tag == wanted.Tag {
			return p, nil
		}
	}
	if wanted.Tag != "" {
		return nil, notFound("no command with the tag %.100q is running", wanted.Tag)
	}
	return nil, notFound("no command with the pid %d is running", wanted.PID)
}

type processList struct {
	Processes []*process `json:"processes,omitempty"`
}

func (c *call) listProcesses(*empty) (*processList, error) {
	return &processList{c.box.runningProcesses()}, nil
}

type startRequest struct {
	Process processConfig
	PTY     *pty
	Tag     string
	Stdin   *bool
}

// start runs a command, which goes on if its client goes. The deadline of the request is
// the command's time limit, unless the operator's is lower.
func (c *call) start(request *startRequest, send func(*processResponse) error) error {
	config := request.Process
	env, err := envList(config.Envs)
	if err != nil {
		return err
	}
	p := &process{Config: config, Tag: request.Tag, hasTerminal: request.PTY != nil, writing: semaphore.NewWeighted(1)}
	p.hasStdin = !p.hasTerminal && (request.Stdin == nil || *request.Stdin)
	command := nsjail.Command{
		Args: slices.Concat([]string{config.Cmd}, config.Args), Env: slices.Concat(c.box.env, env), Dir: absolute(config.Cwd),
		Stdin: p.hasStdin, Timeout: cmp.Or(c.options.Timeout, nsjail.Unlimited), KeepOutput: true, WaitDelay: outputDelay,
	}
	if p.hasTerminal {
		command.Terminal = new(request.PTY.windowSize())
	}
	if deadline, ok := c.ctx.Deadline(); ok {
		command.Timeout = lower(command.Timeout, max(time.Until(deadline), time.Millisecond))
	}
	job, err := c.box.Start(c.ctx, command)
	if err != nil {
		return c.startError(err)
	}
	p.job, p.PID = job, job.PID()
	c.box.runningProcesses() // forgets those that have ended
	c.box.mu.Lock()
	c.box.processes[p.PID] = p
	c.box.mu.Unlock()
	return c.follow(p, 0, send)
}

// startError blames the request, unless the host is at fault.
func (c *call) startError(err error) error {
	if _, isHosts := errors.AsType[*nsjail.HostError](err); isHosts || errors.Is(err, syscall.EAGAIN) || c.ctx.Err() != nil {
		return err
	}
	return invalid("%.1000s", err)
}

func (c *call) attach(request *processRequest, send func(*processResponse) error) error {
	p, err := c.selected(request)
	if err != nil {
		return err
	}
	return c.follow(p, math.MaxInt64, send)
}

// follow sends a command's output from an offset on, and then how it has ended.
func (c *call) follow(p *process, from int64, send func(*processResponse) error) error {
	output := p.job.Attach(from)
	defer output.Close()
	emit, stop := keepAlive(func(e processEvent) error { return send(&processResponse{e}) }, processEvent{KeepAlive: &empty{}})
	defer stop()
	if err := emit(processEvent{Start: &startEvent{p.PID}}); err != nil {
		return err
	}
	meter := newOutputMeter[bool](c.options.MaxOutput)
	for {
		chunk, err := output.Next(c.ctx)
		if err == io.EOF {
			break
		} else if err != nil {
			return err
		}
		chunk.Data = chunk.Data[:meter.take(chunk.Stderr, len(chunk.Data))]
		data := dataEvent{Stdout: chunk.Data}
		if p.hasTerminal {
			data = dataEvent{PTY: chunk.Data}
		} else if chunk.Stderr {
			data = dataEvent{Stderr: chunk.Data}
		}
		if err := emit(processEvent{Data: &data}); err != nil {
			return err
		} else if meter.err != nil {
			_ = p.job.Kill() // it may have ended
			break
		}
	}
	result, err := p.job.Wait(c.ctx)
	switch {
	case err != nil:
		return err
	case c.box.hasEnded():
		return errEnded
	case meter.err != nil:
		return emit(processEvent{End: &endEvent{ExitCode: -1, Status: "signal: killed", Error: meter.err.Error()}})
	case result.Status == nsjail.WallTimeLimit && p.job.Command().Timeout == c.options.Timeout:
		return errorf(http.StatusRequestTimeout, "the command was killed at the operator's time limit of %v", c.options.Timeout)
	case result.Status == nsjail.WallTimeLimit:
		return context.DeadlineExceeded
	}
	return emit(processEvent{End: endOf(result)})
}

func endOf(result nsjail.Result) *endEvent {
	end := &endEvent{ExitCode: result.ExitCode, Exited: result.Signal == 0, Status: fmt.Sprint("exit status ", result.ExitCode)}
	if !end.Exited {
		end.Status = fmt.Sprint("signal: ", result.Signal)
	}
	if result.ExitCode != 0 {
		end.Error = end.Status
	}
	switch result.Status {
	case nsjail.MemoryLimit:
		end.Error = end.Status + " (the sandbox ran out of memory)"
	case nsjail.ForbiddenSyscall:
		end.Error = fmt.Sprintf("%s (the sandbox forbids the system call %s)", end.Status, result.Syscall)
	}
	return end
}

// control calls act for the request's process. If that ends meanwhile, it is not found.
func (c *call) control(request *processRequest, act func(*process) error) (*empty, error) {
	p, err := c.selected(request)
	if err != nil {
		return nil, err
	}
	err = act(p)
	if errors.Is(err, os.ErrProcessDone) {
		return nil, notFound("the command with the pid %d has ended", p.PID)
	}
	return &empty{}, err
}

func (c *call) resize(request *processRequest) (*empty, error) {
	return c.control(request, func(p *process) error {
		if request.PTY == nil || !p.hasTerminal {
			return invalid("only a command with a terminal can be given a size")
		}
		return p.job.Resize(request.PTY.windowSize())
	})
}

func (c *call) sendSignal(request *processRequest) (*empty, error) {
	return c.control(request, func(p *process) error {
		switch syscall.Signal(request.Signal) {
		case syscall.SIGTERM:
			return p.job.SignalGroup(syscall.SIGTERM)
		case syscall.SIGKILL:
			return p.job.Kill()
		}
		return invalid("the signal must be SIGNAL_SIGTERM or SIGNAL_SIGKILL")
	})
}

func (c *call) closeStdin(request *processRequest) (*empty, error) {
	return c.control(request, func(p *process) error {
		if p.hasTerminal {
			return invalid("a terminal's input cannot be closed: send Ctrl+D (0x04)")
		} else if !p.hasStdin {
			return errNoStdin
		}
		return p.job.CloseStdin()
	})
}

// sendInput may wait for the program, and so gives back the memory that all clients share.
// Input too large for a sandbox's allowance needs a raised MaxBody, which raises that memory too.
func (c *call) sendInput(request *processRequest) (*empty, error) {
	const copies = 4 // two in base64, and one decoded
	if size := copies * int64(len(request.Input.Stdin)+len(request.Input.PTY)); size <= clientAllowance*3/4 {
		if err := c.chargeSandbox(size); err != nil {
			return nil, err
		}
	}
	return c.writeInput(request)
}

func (c *call) writeInput(request *processRequest) (*empty, error) {
	return c.control(request, func(p *process) error {
		if !p.hasStdin && !p.hasTerminal {
			return errNoStdin
		}
		// The input holds memory, so a program may not leave it unread for long.
		deadline := time.Now().Add(c.options.ClientTimeout)
		ctx, cancel := context.WithDeadline(c.ctx, deadline)
		defer cancel()
		if err := p.writing.Acquire(ctx, 1); err != nil {
			return err
		}
		defer p.writing.Release(1)
		if err := p.job.SetWriteDeadline(deadline); err != nil {
			return invalid("the command's input is closed")
		}
		_, err := p.job.Write(append(request.Input.Stdin, request.Input.PTY...))
		return err
	})
}

// An inputEvent has one of its fields, or none if it only keeps the connection alive.
type inputEvent struct{ Start, Data *processRequest }

func (c *call) streamInput(stream *connect.ClientStream[inputEvent]) error {
	start := new(processRequest)
	for stream.Receive() {
		var err error
		if event := stream.Msg(); event.Start != nil {
			start = event.Start
			_, err = c.selected(start)
		} else if event.Data != nil {
			event.Data.Process = start.Process
			_, err = c.writeInput(event.Data)
		}
		if err != nil {
			return err
		}
	}
	return stream.Err()
}
