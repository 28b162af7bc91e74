package toolcache

import (
	"context"
	"os"
	"path"

	"github.com/jail/jail/internal/toolchain"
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
	if c != nil {
		_ = c.provide(ctx, need{query: func() ([]byte, error) { return nil, nil }, mayGoWithout: true})
	}
}

// HasWarm reports whether a sandbox that was granted v sees the warm layer now.
func (v View) HasWarm() bool {
	if v.layers == nil || v.layers.Removed() {
		return false
	}
	_, err := os.Lstat(path.Join(v.layers.Dir(), warmLayer))
	return err == nil
}

// ProgramDir returns where programs and commands expect the View.
func (c *Cache) ProgramDir() string { return c.found.Cache.ProgramDir }

// ExtendPath puts the warm layer's bin first on the PATH of env, if the cache is for commands.
func (c *Cache) ExtendPath(env []string) []string {
	if !c.found.Cache.ForCommands {
		return env
	}
	return toolchain.PrependPath(env, path.Join(c.ProgramDir(), warmLayer, "bin"))
}
