package mcp

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/jail/jail/nsjail"
)

const (
	maxBackground = 32 // commands of a workspace, running or ended
	maxWait       = 10 * time.Minute
	usualWait     = time.Second
	usualWaitFor  = 30 * time.Second
	stdinTimeout  = 5 * time.Second
	stopGrace     = 2 * time.Second
)

// A background is a command that goes on after the call that started it.
type background struct {
	id    int64
	line  string
	job   *nsjail.Job
	meter *meter

	done   chan struct{} // closed once the meter has all its output, and these are set
	result nsjail.Result
	err    error
}

type waitInput struct {
	WaitMS  *int64 `json:"wait_ms,omitempty" jsonschema:"how long to wait, unless the command ends first; 1000 by default, or 30000 with wait_for"`
	WaitFor string `json:"wait_for,omitempty" jsonschema:"stop waiting once the new output has this text, such as a server's word that it is ready"`
}

type startInput struct {
	Command string `json:"command" jsonschema:"one or more lines for Bash, with no & at the end"`
	waitInput
	workspaceInput
}

type idInput struct {
	ID int64 `json:"id,omitempty" jsonschema:"from start_command; leave it out for the latest"`
	workspaceInput
}

type pollInput struct {
	idInput
	Stdin string `json:"stdin,omitempty" jsonschema:"text to send to the command's input first"`
	waitInput
}

type backgroundOutput struct {
	ID       int64   `json:"id"`
	Status   string  `json:"status" jsonschema:"running, or how it ended, as for run_command"`
	ExitCode *int    `json:"exit_code,omitempty"`
	Signal   *string `json:"signal,omitempty"`
	Syscall  string  `json:"syscall,omitempty"`
	Stdout   string  `json:"stdout" jsonschema:"what is new since the last result for this command"`
	Stderr   string  `json:"stderr"`
	omittedOutput
	RefusedHosts []string `json:"refused_hosts,omitempty"`
	AlsoRunning  []string `json:"also_running,omitempty" jsonschema:"the ids and lines of the workspace's other background commands"`
	workspaceOutput
}

func (s *server) startCommand(ctx context.Context, in startInput) (out backgroundOutput, err error) {
	wait, err := in.duration()
	if err = cmp.Or(err, checkCommand(in.Command)); err != nil {
		return out, err
	}
	out.workspaceOutput, err = s.workspaces.use(ctx, in.workspaceInput, func(w *workspace) error {
		var b *background
		err := w.inTurn(ctx, func() (err error) {
			b, err = s.startBackground(ctx, w, in.Command)
			return err
		})
		if err != nil {
			return err
		}
		b.wait(ctx, wait, in.WaitFor)
		return cmp.Or(ctx.Err(), w.report(b, &out))
	})
	return out, err
}

// startBackground makes room by forgetting the oldest command that has ended. The caller has the turn.
func (s *server) startBackground(ctx context.Context, w *workspace, line string) (*background, error) {
	kept := w.backgrounds()
	if len(kept) == maxBackground {
		i := slices.IndexFunc(kept, (*background).hasEnded)
		if i < 0 {
			return nil, fmt.Errorf("%d commands are running already: stop one", maxBackground)
		}
		kept = slices.Delete(kept, i, i+1)
	}
	job, err := s.start(ctx, w, s.shellCmd(), []string{line}, nsjail.Command{Stdin: true, Timeout: nsjail.Unlimited})
	if err != nil {
		return nil, err
	}
	b := &background{id: s.lastID.Add(1), line: line, job: job, meter: s.newMeter(context.WithoutCancel(ctx), w), done: make(chan struct{})}
	go func() {
		defer close(b.done)
		defer b.meter.cancel(nil)
		b.result, b.err = b.meter.follow(job, nil)
		b.result.Stdout, b.result.Stderr = nil, nil
	}()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.background = append(kept, b)
	return b, nil
}

func (s *server) readCommand(ctx context.Context, in pollInput) (backgroundOutput, error) {
	wait, err := in.duration()
	if err != nil {
		return backgroundOutput{}, err
	}
	return s.withBackground(ctx, in.idInput, func(b *background) error {
		if in.Stdin != "" {
			_ = b.job.SetWriteDeadline(time.Now().Add(stdinTimeout)) // If it fails, Write does too.
			if n, err := b.job.Write([]byte(in.Stdin)); err != nil {
				return fmt.Errorf("the command took only %d bytes of stdin: %w", n, err)
			}
		}
		b.wait(ctx, wait, in.WaitFor)
		return ctx.Err() // The output stays for the next call.
	})
}

func (s *server) stopCommand(ctx context.Context, in idInput) (backgroundOutput, error) {
	return s.withBackground(ctx, in, func(b *background) error {
		// These fail only if it has ended.
		_ = b.job.SignalGroup(syscall.SIGTERM)
		b.wait(ctx, stopGrace, "")
		_ = b.job.Kill()
		<-b.done
		return nil
	})
}

// withBackground calls act on a command, and then reports on that.
func (s *server) withBackground(ctx context.Context, in idInput, act func(*background) error) (out backgroundOutput, err error) {
	out.workspaceOutput, err = s.workspaces.use(ctx, in.workspaceInput, func(w *workspace) error {
		for _, b := range slices.Backward(w.backgrounds()) {
			if in.ID != 0 && in.ID != b.id {
				continue
			} else if err := act(b); err != nil {
				return err
			}
			return w.report(b, &out)
		}
		return fmt.Errorf("the workspace has no such command; running: %s", cmp.Or(strings.Join(w.running(nil), ", "), "none"))
	})
	return out, err
}

func (in waitInput) duration() (time.Duration, error) {
	switch {
	case in.WaitMS == nil && in.WaitFor == "":
		return usualWait, nil
	case in.WaitMS == nil:
		return usualWaitFor, nil
	case *in.WaitMS < 0 || *in.WaitMS > maxWait.Milliseconds():
		return 0, fmt.Errorf("wait_ms must be from 0 to %d", maxWait.Milliseconds())
	}
	return time.Duration(*in.WaitMS) * time.Millisecond, nil
}

// wait returns when the command ends, the time is up, or its new output has a text that is not empty.
func (b *background) wait(ctx context.Context, limit time.Duration, text string) {
	showProgress(ctx, b.meter)
	found, stop := b.meter.search([]byte(text))
	defer stop()
	select {
	case <-found:
	case <-b.done:
	case <-time.After(limit):
	case <-ctx.Done():
	}
}

func (b *background) hasEnded() bool { return isClosed(b.done) }

func (w *workspace) backgrounds() []*background {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.background)
}

// running describes the background commands that run, but for one.
func (w *workspace) running(except *background) (lines []string) {
	for _, b := range w.backgrounds() {
		if b != except && !b.hasEnded() {
			lines = append(lines, fmt.Sprintf("%d: %.100s", b.id, escapeControls([]byte(b.line))))
		}
	}
	return lines
}

func (w *workspace) report(b *background, out *backgroundOutput) error {
	*out = backgroundOutput{ID: b.id, Status: "running", AlsoRunning: w.running(b)}
	hasEnded := b.hasEnded()
	if hasEnded {
		if b.err != nil {
			return b.err
		}
		r := b.result.Report()
		out.Status, out.ExitCode, out.Signal, out.Syscall, out.RefusedHosts = string(r.Status), r.ExitCode, r.Signal, r.Syscall, r.RefusedHosts
	}
	stdout, stderr, omitted := b.meter.take(!hasEnded)
	out.Stdout, out.Stderr, out.omittedOutput = escapeControls(stdout), escapeControls(stderr), omitted
	return nil
}
