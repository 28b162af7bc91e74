package httpapi

// This file fits the service to the memory that its host or container has.

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	runtimemetrics "runtime/metrics"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/jail/jail/cgroup"
	"github.com/jail/jail/internal/units"
)

const (
	// baseMemory is what this process may hold beyond its budget. programImage is the
	// part of that which Go's collector does not see.
	baseMemory   = 128 << 20
	programImage = 48 << 20

	// smallestDefault is the lowest memory limit that a request gets without asking.
	smallestDefault = 128 << 20
)

// hostMemory is what the sandboxes' limits may add up to.
type hostMemory struct {
	size    int64
	free    *semaphore.Weighted
	waiting *atomic.Int64 // counts the jobs in line
}

// fitToHost measures the memory that is left for sandboxes, and lowers a concurrency that
// could not be reached within it. A host that is too small even for one job still runs
// them one at a time, since most use far less than their limit.
func fitToHost(options *Options) (hostMemory, error) {
	free, err := cgroup.CallerFreeMemory()
	if err != nil {
		return hostMemory{}, fmt.Errorf("find how much memory is free: %w", err)
	}
	size := max(free-minForBodies-minForResults-baseMemory, 1<<20) &^ (1<<20 - 1)
	if size, err = fitWorkspaces(options, size); err != nil {
		return hostMemory{}, err
	}
	asked, largest := options.Engine.Concurrency, options.Engine.Rules.Max.MemoryBytes
	options.Engine.Concurrency = min(asked, max(int(size/min(largest, smallestDefault)), 1))
	options.Engine.JobMemory = size / int64(options.Engine.Concurrency)
	if int64(asked) > size/largest {
		slog.Warn("--concurrency times --max-memory is more than the memory that is free for sandboxes, so jobs also wait for memory",
			"asked", asked, "concurrency", options.Engine.Concurrency, "free", units.FormatSize(size))
	}
	return hostMemory{size, semaphore.NewWeighted(size), new(atomic.Int64)}, nil
}

// acquire waits in line until that much is free, or all if there is less.
func (h hostMemory) acquire(ctx context.Context, bytes int64) (release func(), err error) {
	bytes = min(bytes, h.size)
	release = func() { h.free.Release(bytes) }
	if h.free.TryAcquire(bytes) {
		return release, nil
	}
	h.waiting.Add(1)
	defer h.waiting.Add(-1)
	return release, h.free.Acquire(ctx, bytes)
}

// whileSpare calls use once that much is free and no job wants it. The context that use
// gets ends as soon as a job has to wait.
func (h hostMemory) whileSpare(ctx context.Context, bytes int64, use func(context.Context) error) error {
	for !h.free.TryAcquire(bytes) {
		if err := pause(ctx, time.Second); err != nil {
			return err
		}
	}
	defer h.free.Release(bytes)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer cancel()
		for h.waiting.Load() == 0 {
			if pause(ctx, retryInterval) != nil {
				return
			}
		}
	}()
	return use(ctx)
}

// limitHeap makes the collector keep to the budget and the base until ctx ends. It would
// otherwise let the heap grow to twice what is in use.
//
// The index of a large embedded queue can take more than the base. The limit then
// follows what is in use, since the collector would run without a pause below that.
func limitHeap(ctx context.Context, b *budget) {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	live := []runtimemetrics.Sample{{Name: "/gc/heap/live:bytes"}}
	var limit int64
	for {
		runtimemetrics.Read(live)
		wanted := max(b.limit+baseMemory-programImage, int64(live[0].Value.Uint64())*5/4)
		if wanted != limit { // setting it stops every goroutine
			limit = wanted
			debug.SetMemoryLimit(limit)
		}
		if pause(ctx, time.Second) != nil {
			return
		}
	}
}
