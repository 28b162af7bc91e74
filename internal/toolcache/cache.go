// Package toolcache fills a toolchain's cache as its profile says, and decides whether
// sandboxes may see it.
//
// The cache is a directory of layers that never change, and no sandbox can write to it.
// A layer is made by the profile's fill command, which is told the names of what is
// missing and never sees any source. jail copies it out, and package cachestore keeps it.
//
//	cache := toolcache.New(profile.Name, found, config)
//	defer cache.Close()
//	err := cache.Prepare(ctx, nil)
//	config = cache.View().Grant(config, toolchain.CacheDir)
package toolcache

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/jail/jail/internal/cachestore"
	"github.com/jail/jail/internal/fspath"
	"github.com/jail/jail/internal/sandbox/grants"
	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/nsjail"
)

// A Cache is one profile's. A nil Cache stands for a profile that has none. It is safe
// for concurrent use.
type Cache struct {
	name  string
	found *toolchain.Resolved
	base  nsjail.Config
	// fillLimits override those of a fill, wherever they are not zero.
	fillLimits nsjail.Limits

	mu     sync.Mutex
	closed bool
	// temporary stands in for a store that cannot be used, and is nil until then.
	temporary *cachestore.Temporary
	key       string
	layers    *cachestore.Layers // nil until they are opened
	sound     bool               // whether they passed the last check
}

// New returns the cache of the named profile, for sandboxes that are made from base. It
// touches no file yet. The caller must Close it.
func New(name string, found *toolchain.Resolved, base nsjail.Config) *Cache {
	if found.Cache == nil {
		return nil
	}
	return &Cache{name: name, found: found, base: base}
}

// Close lets other processes prune the cache. It does not stop a fill, as its context does.
func (c *Cache) Close() {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	c.release()
	c.temporary.Remove()
}

func (c *Cache) release() {
	if c.layers != nil {
		c.layers.Close()
	}
	c.layers, c.sound = nil, false
}

// A View is the directory that sandboxes may mount, or none if it is zero. A sandbox
// sees the layers that are added later too, and so serves as long as the View stays equal.
type View struct{ layers *cachestore.Layers }

// View returns what the last [Cache.Prepare] found fit to be seen.
func (c *Cache) View() View {
	if c == nil {
		return View{}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.sound || c.layers.Removed() {
		return View{}
	}
	return View{c.layers}
}

// Grant adds the layers to config, read-only at target. If a mount of config is in the
// way, that one stays and the layers are left out.
func (v View) Grant(config nsjail.Config, target string) nsjail.Config {
	if v.layers != nil && !toolchain.Occupies(config, target) {
		config.Binds = append(slices.Clip(config.Binds), nsjail.Bind{Source: v.layers.Dir(), Target: target})
	}
	return config
}

// Watch returns a function that reports whether the files of v are still as the last check
// found them. Somebody may delete or change them while a sandbox reads them.
func (v View) Watch() (untouched func() bool) {
	if v.layers == nil {
		return func() bool { return true }
	}
	return v.layers.Watch()
}

// Prepare checks the layers, drops damaged ones, and fills what is lacking. query runs
// the profile's cache.missing and returns what it prints. If query is nil, the warm
// names are what is needed.
//
// Whatever is wrong with the store, a compile goes ahead: without an optional cache, and
// with a temporary one in the place of a required one.
func (c *Cache) Prepare(ctx context.Context, query func() ([]byte, error)) error {
	if c == nil {
		return nil
	}
	if err := CheckSettings(); err != nil {
		return err
	}
	if c.found.Cache.Optional {
		_ = c.provide(ctx, need{query: query, mayGoWithout: true})
		return ctx.Err()
	}
	err := c.provide(ctx, need{query: query})
	_, ofCommand := errors.AsType[commandError](err)
	if err == nil || ofCommand || ctx.Err() != nil {
		return err
	}
	if errTemporary := c.useTemporary(); errTemporary != nil {
		return fmt.Errorf("%w; nor can a temporary one be made: %w", err, errTemporary)
	}
	tell(ctx, "%v; a temporary one is used instead", err)
	return c.provide(ctx, need{query: query})
}

// useTemporary moves the cache to a directory that lasts until Close.
func (c *Cache) useTemporary() (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nsjail.ErrClosed
	} else if c.temporary.Exists() {
		return nil // another compile has just moved it
	}
	// The second place is for programs that have been granted the first.
	for _, parent := range []string{os.TempDir(), "/var/tmp"} {
		var made *cachestore.Temporary
		made, err = cachestore.NewTemporary(parent)
		if err == nil {
			err = checkUnwritable(&made.Store, c.found.Command.Config(c.base))
		}
		if err == nil {
			c.release()
			c.temporary.Remove()
			c.temporary = made
			return nil
		}
		made.Remove()
	}
	return err
}

// Warm is like Prepare for the warm names, but treats no cache as optional: it repeats a
// fill that has failed, and reports each failure.
func (c *Cache) Warm(ctx context.Context) error {
	if c == nil {
		return nil
	}
	return c.provide(ctx, need{})
}

// open returns the layers of the toolchain as it is now, since it may be upgraded, or
// the store deleted, while a service runs.
func (c *Cache) open() (*cachestore.Layers, error) {
	key := c.found.CacheKey(c.base.RootFS)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, nsjail.ErrClosed
	} else if c.layers != nil && c.key == key && !c.layers.Removed() {
		return c.layers, nil
	}
	c.release()
	store, err := c.store()
	if err != nil {
		return nil, err
	}
	c.key = key
	c.layers, err = store.Layers(key, c.name)
	return c.layers, err
}

func (c *Cache) store() (*cachestore.Store, error) {
	if c.temporary.Exists() {
		return &c.temporary.Store, nil
	}
	return OpenStore(c.found.Command.Config(c.base))
}

// isCurrent reports whether layers are still those that open returns.
func (c *Cache) isCurrent(layers *cachestore.Layers) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return layers == c.layers
}

// OpenStore opens the store for sandboxes with the grants of config. It fails if their
// programs could write to the store, or if the user has turned it off.
func OpenStore(config nsjail.Config) (*cachestore.Store, error) {
	store, err := cachestore.Open()
	if err != nil {
		return nil, err
	} else if store.Limit == 0 {
		return nil, fmt.Errorf("%s is 0", cachestore.LimitVariable)
	}
	if err := checkUnwritable(store, config); err != nil {
		return nil, err
	}
	return store, nil
}

func checkUnwritable(store *cachestore.Store, config nsjail.Config) error {
	checker, err := grants.NewChecker(config.Binds, config.AllowSensitive)
	if err != nil {
		return err
	}
	for _, dir := range checker.Writable() {
		if fspath.Within(store.Dir, dir) || fspath.Within(dir, store.Dir) {
			return fmt.Errorf("programs can write to %s, so %s is not trusted", dir, store.Dir)
		}
	}
	return nil
}

var errDamaged = errors.New("a layer is damaged")

// check returns the names of the layers, and records whether sandboxes may see them. With
// a writer it drops damaged ones. Without one, the error is errDamaged if there are any.
func (c *Cache) check(layers *cachestore.Layers, writer *cachestore.Writer) ([]string, error) {
	sound, damaged, err := layers.Check()
	for _, name := range damaged {
		if writer == nil {
			err = errDamaged
		} else {
			err = errors.Join(err, writer.Drop(name))
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if layers == c.layers {
		c.sound = err == nil
	}
	return sound, err
}
