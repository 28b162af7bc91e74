package mcp

// A workspace's limits are for all its commands together. The limits on output and CPU time
// are for each, so this file enforces them.

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/jail/jail/internal/overrun"
	"github.com/jail/jail/nsjail"
)

// A meter keeps the end of one command's or cell's output, and tells when to stop it.
type meter struct {
	stdout, stderr tail
	// ctx ends when the call is canceled or a limit is passed.
	ctx    context.Context
	cancel context.CancelCauseFunc

	maxOutput  int64
	maxCPUTime time.Duration

	mu       sync.Mutex
	searches map[chan struct{}][]byte // the texts that calls wait for
}

// A limitError is the cause with which a meter's context ends at a limit.
type limitError nsjail.Status

func (e limitError) Error() string { return string(e) }

// newMeter returns a meter that the caller must cancel.
func (s *server) newMeter(ctx context.Context, w *workspace) *meter {
	limits := s.cmd.Limits.WithDefaults()
	m := &meter{maxOutput: limits.Output, maxCPUTime: limits.CPUTime, searches: map[chan struct{}][]byte{}}
	m.ctx, m.cancel = context.WithCancelCause(ctx)
	if limits.CPUTime > 0 {
		before, _ := w.Usage() // If it fails, watchCPU's does too.
		go m.watchCPU(w, before.CPUTime+limits.CPUTime)
	}
	return m
}

// watchCPU goes by the CPU time of the whole workspace, since no other is counted.
func (m *meter) watchCPU(w *workspace, limit time.Duration) {
	for {
		usage, err := w.Usage()
		if err != nil {
			m.cancel(err)
			return
		} else if overrun.Passed(usage.CPUTime, limit) {
			m.cancel(limitError(nsjail.CPUTimeLimit))
			return
		}
		select {
		case <-m.ctx.Done():
			return
		case <-time.After(overrun.NextCPUCheck(limit - usage.CPUTime)):
		}
	}
}

// limitPassed returns the status for the limit that was passed, or none.
func (m *meter) limitPassed() nsjail.Status {
	status, _ := errors.AsType[limitError](context.Cause(m.ctx))
	return nsjail.Status(status)
}

func (m *meter) write(to *tail, data []byte) {
	if room := m.maxOutput - to.written(); m.maxOutput > 0 && int64(len(data)) > room {
		data = data[:room]
		m.cancel(limitError(nsjail.OutputLimit))
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	// The search comes first, since the tail may keep only the end of data.
	for found, text := range m.searches {
		before := to.peek()
		if bytes.Contains(slices.Concat(before[max(len(before)-len(text), 0):], data), text) {
			close(found)
			delete(m.searches, found)
		}
	}
	to.write(data)
}

// search returns a channel that is closed once the new output has a text that is not empty.
func (m *meter) search(text []byte) (found chan struct{}, stop func()) {
	found = make(chan struct{})
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case len(text) == 0:
	case bytes.Contains(m.stdout.peek(), text) || bytes.Contains(m.stderr.peek(), text):
		close(found)
	default:
		m.searches[found] = text
	}
	return found, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.searches, found)
	}
}

// follow takes a job's output until it ends, and kills it if the meter's context ends first.
// The baseline is nil unless the job has the workspace to itself.
func (m *meter) follow(job *nsjail.Job, baseline *nsjail.Baseline) (result nsjail.Result, err error) {
	defer context.AfterFunc(m.ctx, func() { _ = job.Kill() })() // It may have ended.
	copied := make(chan error)
	go func() { copied <- m.copyOutput(job) }()
	if baseline != nil {
		result, err = baseline.Wait(job)
	} else {
		result, err = job.Wait(context.Background())
	}
	if err := cmp.Or(<-copied, err); err != nil {
		return nsjail.Result{}, err
	} else if result.Status == nsjail.MemoryLimit {
		return result, nil
	} else if overrun.Passed(result.CPUTime, m.maxCPUTime) { // between two checks
		result.Status = nsjail.CPUTimeLimit
	}
	result.Status = cmp.Or(m.limitPassed(), result.Status)
	return result, nil
}

func (m *meter) copyOutput(job *nsjail.Job) error {
	output := job.Attach(0)
	defer output.Close()
	for {
		chunk, err := output.Next(context.Background())
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case chunk.Stderr:
			m.write(&m.stderr, chunk.Data)
		default:
			m.write(&m.stdout, chunk.Data)
		}
	}
}

// omittedOutput is part of every result that has the ends of two streams.
type omittedOutput struct {
	StdoutOmitted int64 `json:"stdout_omitted_bytes,omitempty" jsonschema:"how much came before what stdout holds"`
	StderrOmitted int64 `json:"stderr_omitted_bytes,omitempty" jsonschema:"how much came before what stderr holds"`
}

// take returns the end of what has been written since the last take.
func (m *meter) take(moreMayFollow bool) (stdout, stderr []byte, omitted omittedOutput) {
	stdout, omitted.StdoutOmitted = m.stdout.take(moreMayFollow)
	stderr, omitted.StderrOmitted = m.stderr.take(moreMayFollow)
	return stdout, stderr, omitted
}
