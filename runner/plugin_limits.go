package runner

// This file enforces the time limits of a plugin call, by the rules of package overrun.

import (
	"context"
	"fmt"
	"time"

	"github.com/jail/jail/internal/overrun"
	"github.com/jail/jail/nsjail"
)

// usage is zero where it cannot be read; the backstop still holds then.
func (in *interpreter) usage() nsjail.Usage {
	usage, _ := in.process.Usage()
	return usage
}

// watchCPU stops the interpreter once the call has passed its CPU time limit.
func (in *interpreter) watchCPU() {
	limit := in.plan.limits.CPUTime
	for used := time.Duration(0); used <= limit; used = in.usage().CPUTime - in.before.CPUTime {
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
	begun, waitedBefore := in.begun, in.before.CPUWait
	// Most calls are over before the first sample, and never need the goroutine.
	timer := time.AfterFunc(overrun.NextSample(limit), func() { in.watchWall(ctx, limit, begun, waitedBefore) })
	return func() {
		timer.Stop()
		cancel()
	}
}

// watchWall enforces a wall time limit toward which waiting for a CPU does not
// count. It asks for the usage often, because each time refines the estimate of
// that waiting, and the sandbox samples only as often as its wider limit needs.
func (in *interpreter) watchWall(ctx context.Context, limit time.Duration, begun time.Time, waitedBefore time.Duration) {
	allowance := in.plan.limits.CPUWait
	for {
		// The clock is read first, so that a delay before the sample is not counted.
		elapsed := time.Since(begun)
		usage, err := in.process.Usage()
		counted := elapsed - max(usage.CPUWait-waitedBefore, 0)
		switch {
		case ctx.Err() != nil:
			return
		case err == nil && overrun.Passed(counted, limit):
			in.stop(nsjail.WallTimeLimit)
			return
		case overrun.Passed(elapsed-limit, allowance):
			in.cancel(fmt.Errorf("%w: the plugin waited for a CPU longer than the %v allowed", nsjail.ErrOverloaded, allowance))
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(overrun.NextSample(limit)):
		}
	}
}
