package mcp

import (
	"context"
	"log/slog"
	"runtime"
	"sync"

	"github.com/jail/jail/internal/toolcache"
	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/nsjail"
)

// startFills fills the caches that workspaces see, and then those that run_code's compiles
// ask for. It takes at most half of the CPUs, so that calls go on meanwhile.
func (s *server) startFills(ctx context.Context) (stop func()) {
	cpus := min(toolchain.FillCPUs, max(runtime.GOMAXPROCS(0)/2, 1))
	s.fills = toolcache.NewBackground(nsjail.Limits{CPUs: float64(cpus)})
	s.fills.Warm(s.caches)
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		s.fills.Run(ctx, func(fill func(context.Context) error) (again bool) {
			err := fill(ctx)
			if err != nil && ctx.Err() == nil {
				slog.Warn("builds will be slower, because a cache cannot be filled", "error", err)
			}
			return false
		})
	})
	return func() {
		cancel()
		running.Wait()
		for _, cache := range s.caches {
			cache.Close()
		}
	}
}
