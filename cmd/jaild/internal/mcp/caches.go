package mcp

// A workspace's mounts are fixed at its start, but a cache may be deleted while it lives.
// This file lets it go on without.

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/jail/jail/internal/toolcache"
	"github.com/jail/jail/nsjail"
)

// A mountedCache is what one workspace has of one profile's cache.
type mountedCache struct {
	dir     string
	view    toolcache.View // zero if it has nothing
	wasWarm atomic.Bool
}

// mountCaches returns the Config of a new workspace. It waits for no fill, since the
// workspace sees a layer once that is added.
func (s *server) mountCaches(ctx context.Context) (config nsjail.Config, mounted []*mountedCache) {
	config = s.config
	for _, cache := range s.caches {
		cache.TryWarm(s.fills.Attach(ctx))
		m := &mountedCache{dir: cache.ProgramDir(), view: cache.View()}
		config, mounted = m.view.Grant(config, m.dir), append(mounted, m)
	}
	return config, mounted
}

// withoutLostCaches leaves out the arguments or variables that name a cache which the
// workspace lacks. PATH stays, since it does no harm there.
func (w *workspace) withoutLostCaches(args []string) []string {
	return slices.DeleteFunc(slices.Clone(args), func(arg string) bool {
		return !strings.HasPrefix(arg, "PATH=") && slices.ContainsFunc(w.caches, func(m *mountedCache) bool {
			return strings.Contains(arg+"/", m.dir+"/") && !m.view.HasWarm()
		})
	})
}

// removeDeadLinks removes the links into a cache that has gone. Go's build cache has such
// links, and go fails when it writes through one.
func (s *server) removeDeadLinks(ctx context.Context, w *workspace) error {
	for _, m := range w.caches {
		if m.view.HasWarm() {
			m.wasWarm.Store(true)
			continue
		} else if !m.wasWarm.Load() {
			continue
		}
		args := []string{s.shell, "-c", `find "$@" -xdev -lname "$0/*" -delete`, m.dir}
		for _, tmpfs := range s.config.Tmpfs {
			args = append(args, tmpfs.Target)
		}
		job, err := w.Start(ctx, nsjail.Command{Args: args})
		if err == nil {
			_, err = job.Wait(ctx)
		}
		if err != nil {
			return err
		}
		m.wasWarm.Store(false)
	}
	return nil
}
