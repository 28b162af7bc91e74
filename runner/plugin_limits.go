package runner

// This file enforces the time limits of a plugin call, by the rules of package overrun.

import (
	"context"
	"fmt"
	"time"

	"github.com/jail/jail/internal/overrun"
	"github.com/jail/jail/nsjail"
)

// cpuTime is zero where it cannot be read; the backstop still holds then.
func (in *interpreter) cpuTime() time.Duration {
	used, _ := in.process.CPUTime()
	return used
}

// watchCPU stops the interpreter once the call has passed its CPU time limit.
func (in *interpreter) watchCPU() {
	limit := in.plan.limits.CPUTime
	for used := time.Duration(0); used <= limit; used = in.cpuTime() - in.cpuBefore {
		select {
		case <-in.ctx.Done():
			return
		case <-time.After(overrun.NextCPUCheck(limit - used)):
		}
	}
	in.stop(nsjail.CPUTimeLimit)
}

// limitWallTime applies a wall time limit to the start or the call that has just
// begun, until lift is called.
func (in *interpreter) limitWallTime(limit time.Duration) (lift func()) {
	if in.plan.limits.CPUWait == 0 {
		timer := time.AfterFunc(limit, func() { in.stop(nsjail.WallTimeLimit) })
		return func() { timer.Stop() }
	}
	ctx, cancel := context.WithCancel(in.ctx)
	// Sampling is slow beside a short call, and most are over before it begins.
	w := wallWatch{in: in, limit: limit, begun: in.begun, isCall: !in.ready.IsZero(), firstGap: overrun.NextSample(limit)}
	timer := time.AfterFunc(w.firstGap, func() { w.run(ctx) })
	return func() {
		timer.Stop()
		cancel()
	}
}

// A wallWatch enforces a wall time limit toward which waiting for a CPU does not count.
type wallWatch struct {
	in     *interpreter
	limit  time.Duration
	begun  time.Time
	isCall bool // false for the interpreter's start
	// firstGap is when the first sample is due. It counts in full, and any delay of
	// that sample counts as waiting.
	firstGap time.Duration
}

// run asks for the usage often, because each time refines the estimate of the
// waiting, and the sandbox samples only as often as its wider limit needs.
func (w wallWatch) run(ctx context.Context) {
	allowance := w.in.plan.limits.CPUWait
	var counted, countedBefore time.Duration
	for sampled := false; ; {
		if usage, err := w.in.process.Usage(); err == nil {
			sinceLaunch := usage.WallTime - usage.CPUWait
			if !sampled {
				sampled, countedBefore = true, sinceLaunch-w.firstGap
			}
			counted = sinceLaunch - countedBefore
		}
		elapsed := time.Since(w.begun)
		if w.isCall {
			w.in.cpuWait.Store(int64(max(elapsed-counted, 0)))
		}
		switch {
		case ctx.Err() != nil:
			return
		case overrun.Passed(counted, w.limit):
			w.in.stop(nsjail.WallTimeLimit)
			return
		case overrun.Passed(elapsed-w.limit, allowance):
			w.in.cancel(fmt.Errorf("%w: the plugin waited for a CPU longer than the %v allowed", nsjail.ErrOverloaded, allowance))
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(overrun.NextSample(w.limit)):
		}
	}
}
