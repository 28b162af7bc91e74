package httpapi

// This file fills the toolchains' caches while the service answers requests.

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"sync"
	"time"

	"github.com/jail/jail/internal/toolcache"
	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/nsjail"
)

const fillRetryDelay = 5 * time.Second

// startFills begins with the warm names of every language. A fill takes no slot, at most
// half of the CPUs, and only memory that no job wants, so no request waits for it.
func (s *service) startFills(ctx context.Context) (stop func()) {
	limits := nsjail.Limits{
		Memory: min(toolchain.FillMemory, s.hostMemory.size),
		CPUs:   float64(min(toolchain.FillCPUs, max(runtime.GOMAXPROCS(0)/2, 1))),
	}
	s.fills = toolcache.NewBackground(limits)
	s.fills.Warm(s.engine.Caches())
	ctx, cancel := context.WithCancel(toolcache.WithMessages(ctx, logFill))
	var running sync.WaitGroup
	running.Go(func() {
		s.fills.Run(ctx, func(fill func(context.Context) error) (again bool) {
			err := s.hostMemory.whileSpare(ctx, limits.Memory, fill)
			if errors.Is(err, context.Canceled) {
				// On a busy host, the next attempt would only be cut short too.
				return pause(ctx, fillRetryDelay) == nil
			} else if err != nil {
				slog.Warn("compiles will be slower, because a cache cannot be filled", "error", err)
			}
			return false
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
