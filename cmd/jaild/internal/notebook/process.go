package notebook

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/jail/jail/internal/ending"
	"github.com/jail/jail/nsjail"
)

const (
	startTimeout = time.Minute
	// An interrupt is repeated, because one can come too early, or end only a child.
	interrupts        = 5
	interruptInterval = time.Second
)

// A process is one life of a kernel.
type process struct {
	job            *nsjail.Job
	offset         int64 // how much of its output has been read
	stdout, stderr decoder
	written        chan struct{} // closed once the latest line has been written
}

func startProcess(ctx context.Context, workspace *nsjail.Workspace, options Options) (*process, error) {
	runtime, ok := runtimes[options.Language]
	if !ok {
		return nil, ErrLanguage
	}
	args, marker := slices.Clone(runtime.args), rand.Text()
	args[0] = cmp.Or(options.Program, args[0])
	job, err := workspace.Start(ctx, nsjail.Command{
		Args: args, Dir: options.Dir, Stdin: true, Timeout: nsjail.Unlimited, LeaveNothing: true,
		Env: slices.Concat(options.Env, []string{"JAIL_KERNEL=" + runtime.source, "JAIL_KERNEL_MARKER=" + marker}),
	})
	if err != nil {
		return nil, fmt.Errorf("start the %s kernel: %w", options.Language, err)
	}
	p := &process{job: job, written: make(chan struct{})}
	close(p.written)
	p.stdout = decoder{stream: Stdout, marker: []byte("\xff" + marker)}
	p.stderr = decoder{stream: Stderr, marker: p.stdout.marker}

	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	output := job.Attach(0)
	defer output.Close()
	said := ""
	err = p.readUntilDone(ctx, output, func(o Output) { said = (said + o.Text)[max(len(said)+len(o.Text)-2000, 0):] })
	if errors.Is(err, io.EOF) {
		var result nsjail.Result
		if result, err = job.Wait(ctx); err == nil {
			err = errors.New(strings.TrimSpace("it " + describeEnd(result, false) + "\n" + said))
		}
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start the %s kernel: %w", options.Language, err), p.kill())
	}
	return p, nil
}

// exchange sends a request and reads the answers. Once ctx ends it interrupts the cell, and
// reads on. The error is io.EOF if the process has ended.
func (p *process) exchange(ctx context.Context, line []byte, emit func(Output)) (interrupted bool, err error) {
	output := p.job.Attach(p.offset)
	defer output.Close()
	p.send(line)
	finished, quiet := make(chan struct{}), make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(quiet)
		p.interrupt(finished)
	})
	err = p.readUntilDone(context.WithoutCancel(ctx), output, emit)
	close(finished)
	if interrupted = !stop(); interrupted {
		<-quiet // or the next cell could get the signal
	}
	return interrupted, err
}

// send writes in the background, since a kernel that is printing may not read yet. Lines keep
// their order, so that an interrupt cannot reach the next cell.
func (p *process) send(line []byte) {
	previous, written := p.written, make(chan struct{})
	p.written = written
	go func() {
		defer close(written)
		<-previous
		// This fails only if the kernel has ended or closed its input, which shows in its output or as a time-out.
		_, _ = p.job.Write(line)
	}()
}

// interrupt does what Ctrl-C would until the cell has finished, and kills a kernel that goes on.
func (p *process) interrupt(finished <-chan struct{}) {
	for range interrupts {
		p.send([]byte("\n"))
		_ = p.job.SignalGroup(syscall.SIGINT) // it may have ended
		select {
		case <-finished:
			return
		case <-time.After(interruptInterval):
		}
	}
	_ = p.job.Kill() // as above
}

func (p *process) readUntilDone(ctx context.Context, output *nsjail.Output, emit func(Output)) error {
	p.stdout.done, p.stderr.done = false, false
	for !p.stdout.done || !p.stderr.done {
		chunk, err := output.Next(ctx)
		if err != nil {
			return err
		}
		p.offset = chunk.Offset + int64(len(chunk.Data))
		if chunk.Dropped > 0 {
			emit(note(fmt.Sprintf("%d bytes that were printed between cells were dropped", chunk.Dropped)))
		}
		if chunk.Stderr {
			p.stderr.decode(chunk.Data, emit)
		} else {
			p.stdout.decode(chunk.Data, emit)
		}
	}
	return nil
}

func (p *process) kill() error {
	if err := p.job.Kill(); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	<-p.job.Done()
	return nil
}

// describeEnd completes a sentence about a kernel that has ended.
func describeEnd(result nsjail.Result, interrupted bool) string {
	switch {
	case result.Status == nsjail.Canceled && interrupted:
		return "ignored an interrupt and was killed"
	case result.Status == nsjail.Canceled:
		return "was stopped"
	case result.Status == nsjail.MemoryLimit:
		return "ran out of memory"
	case strings.HasSuffix(string(result.Status), "_limit"):
		return "ended with " + string(result.Status)
	}
	return "ended with " + ending.Describe(result, nsjail.Limits{})
}
