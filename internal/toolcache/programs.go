package toolcache

import (
	"context"
	"path"

	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/nsjail"
)

// TryWarm is like Prepare for the warm names, but treats every cache as optional. A
// command can always do without one, so nothing is reported.
func (c *Cache) TryWarm(ctx context.Context) {
	if c != nil {
		_ = c.provide(ctx, need{mayGoWithout: true})
	}
}

// Check is like TryWarm, but fills nothing.
func (c *Cache) Check(ctx context.Context) {
	_ = c.provide(ctx, need{query: func() ([]byte, error) { return nil, nil }, mayGoWithout: true})
}

// IsWarm reports whether the View has the warm layer.
func (c *Cache) IsWarm() bool {
	if c.View() == (View{}) {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.warm
}

// GrantToPrograms adds the View to config, where programs and commands expect it.
func (c *Cache) GrantToPrograms(config nsjail.Config) nsjail.Config {
	return c.View().Grant(config, c.found.Cache.ProgramDir)
}

// ExtendPath puts the warm layer's bin first on the PATH of env, if the cache is for commands.
func (c *Cache) ExtendPath(env []string) []string {
	if !c.found.Cache.ForCommands {
		return env
	}
	return toolchain.PrependPath(env, path.Join(c.found.Cache.ProgramDir, warmLayer, "bin"))
}
