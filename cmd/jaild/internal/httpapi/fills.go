package httpapi

// This file fills the toolchains' caches while the service answers requests.

import (
	"context"
	"log/slog"
	"runtime"
	"sync"

	"github.com/jail/jail/internal/toolcache"
	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/nsjail"
)

// startFills begins with the warm names of every language. A fill takes no slot, and at
// most half of the CPUs and of the memory for sandboxes, so requests go on beside it.
func (s *service) startFills(ctx context.Context) (stop func()) {
	limits := nsjail.Limits{
		Memory: max(min(toolchain.FillMemory, s.hostMemory.size/2), 1<<20),
		CPUs:   float64(min(toolchain.FillCPUs, max(runtime.GOMAXPROCS(0)/2, 1))),
	}
	s.fills = toolcache.NewBackground(limits)
	s.fills.Warm(s.engine.Caches())
	ctx, cancel := context.WithCancel(toolcache.WithMessages(ctx, logFill))
	var running sync.WaitGroup
	running.Go(func() {
		s.fills.Run(ctx, func(fill func() error) {
			release, err := s.hostMemory.acquire(ctx, limits.Memory)
			if err != nil {
				return
			}
			defer release()
			err = fill()
			if err != nil && ctx.Err() == nil {
				slog.Warn("compiles will be slower, because a cache cannot be filled", "error", err)
			}
		})
	})
	return func() {
		cancel()
		running.Wait()
	}
}

// withFills returns the context of a job, which then waits for no optional fill.
func (s *service) withFills(ctx context.Context) context.Context {
	return s.fills.Attach(toolcache.WithMessages(ctx, logFill))
}

func logFill(message string) { slog.Info("cache", "event", message) }
