package httpapi

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/jail/jail/cmd/jaild/internal/engine"
	"github.com/jail/jail/internal/defaults"
	"github.com/jail/jail/internal/overrun"
	"github.com/jail/jail/nsjail"
)

// runWithinJobTime runs a job that has a slot, and stops it at [Options.MaxJobTime].
// A job that is stopped has an error and no result, since no verdict was reached.
func (s *service) runWithinJobTime(ctx context.Context, j job) (result any, status string, err error) {
	if _, isCall := j.(*engine.Call); isCall {
		// A call is a single run with a limit of its own, and its interpreter, which
		// may be shared, does not report its waiting here.
		return j.Run(ctx, s.engine)
	}
	limited, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	limited, runs := overrun.WithGroup(limited)
	begun := time.Now()
	// Most jobs end before the first sample, and never need the goroutine.
	timer := time.AfterFunc(overrun.NextSample(s.options.MaxJobTime), func() { stop(s.awaitOverrun(limited, begun, runs)) })
	defer timer.Stop()
	result, status, err = j.Run(limited, s.engine)
	if cause := context.Cause(limited); cause != nil {
		return nil, "", cause
	}
	return result, status, err
}

// awaitOverrun returns why a job has to stop, once it does. As for a single run, its CPU
// time and its sleep count, and too much of any other time is the host's fault.
func (s *service) awaitOverrun(ctx context.Context, begun time.Time, runs *overrun.Group) error {
	limit := s.options.MaxJobTime
	allowance := cmp.Or(s.engine.Rules().MaxCPUWait, defaults.CPUWait(limit))
	var slept time.Duration
	for {
		// A sample stands for the gap that was planned, since a delay is the host's.
		gap := overrun.NextSample(limit)
		cpuTime, asleep := runs.Sample()
		if asleep {
			slept += gap
		}
		elapsed := time.Since(begun)
		counted := min(cpuTime+slept, elapsed)
		switch {
		case overrun.Passed(counted, limit):
			return engine.Invalidf("the job was stopped: all its runs together may take %v (--max-job-time), not counting any wait for a CPU", limit)
		case elapsed > limit && overrun.Passed(elapsed-counted, allowance):
			return fmt.Errorf("%w: the job waited for a CPU longer than the %v allowed", nsjail.ErrOverloaded, allowance)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(gap):
		}
	}
}
