package runner

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/jail/jail/internal/toolcache"
	"github.com/jail/jail/nsjail"
)

// An executor runs one language's programs, or its compilers, in sandboxes of one
// Config. They come from a pool, unless the Runner is Cold.
type executor struct {
	runner   *Runner
	config   nsjail.Config    // without the cache
	cache    *toolcache.Cache // nil if these sandboxes see none
	cacheDir string           // where they see it

	mu sync.Mutex
	// A sandbox's mounts are fixed, so each view of the cache has a pool. There is more
	// than one only while commands that began with an earlier view are running.
	pools map[toolcache.View]*sharedPool
}

type sharedPool struct {
	*nsjail.Pool
	users int
}

// configWith returns the Config of a sandbox that has a view of the cache.
func (e *executor) configWith(view toolcache.View) nsjail.Config {
	return view.Grant(e.config, e.cacheDir)
}

// acquire returns the pool for a view, which it starts on first use. The caller must release it.
func (e *executor) acquire(view toolcache.View) (*sharedPool, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.runner.closed.Err() != nil {
		return nil, nsjail.ErrClosed
	}
	for other, pool := range e.pools {
		if other != view && pool.users == 0 {
			_ = pool.Close() // its error is about earlier runs, which have their results
			delete(e.pools, other)
		}
	}
	if e.pools[view] == nil {
		pool, err := nsjail.NewLazyPool(e.configWith(view), cmp.Or(e.runner.options.Concurrency, 1))
		if err != nil {
			return nil, err
		}
		if e.pools == nil {
			e.pools = map[toolcache.View]*sharedPool{}
		}
		e.pools[view] = &sharedPool{Pool: pool}
	}
	e.pools[view].users++
	return e.pools[view], nil
}

// warm starts the pool ahead of its first command, which reports any failure to do so.
func (e *executor) warm() {
	if e.runner.options.Cold {
		return
	}
	if pool, err := e.acquire(e.cache.View()); err == nil {
		e.release(pool)
	}
}

func (e *executor) release(pool *sharedPool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	pool.users--
}

func (e *executor) run(ctx context.Context, view toolcache.View, cmd nsjail.Cmd) (nsjail.Result, error) {
	if e.runner.options.Cold {
		return e.runner.runCold(ctx, e.configWith(view), cmd)
	}
	pool, err := e.acquire(view)
	if err != nil {
		return nsjail.Result{}, err
	}
	defer e.release(pool)
	return pool.Run(ctx, cmd)
}

// start always takes a warm sandbox.
func (e *executor) start(ctx context.Context, view toolcache.View, cmd nsjail.Cmd) (*nsjail.Process, error) {
	pool, err := e.acquire(view)
	if err != nil {
		return nil, err
	}
	process, err := pool.Start(ctx, cmd)
	if err != nil {
		e.release(pool)
		return nil, err
	}
	go func() {
		_, _ = process.Wait() // the caller's Wait gets the same
		e.release(pool)
	}()
	return process, nil
}

func (e *executor) close() (err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, pool := range e.pools {
		err = errors.Join(err, pool.Close())
	}
	return err
}

// runCold is like nsjail.Run, but Close cancels the run and waits for it.
func (r *Runner) runCold(ctx context.Context, config nsjail.Config, cmd nsjail.Cmd) (nsjail.Result, error) {
	ctx, finish, err := r.untilClosed(ctx)
	if err != nil {
		return nsjail.Result{}, err
	}
	defer finish()
	return nsjail.Run(ctx, config, cmd)
}

// untilClosed returns a context that Close cancels. Close then waits for the call of finish.
func (r *Runner) untilClosed(ctx context.Context) (_ context.Context, finish func(), _ error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed.Err() != nil {
		return nil, nil, nsjail.ErrClosed
	}
	r.coldRuns.Add(1)
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(r.closed, cancel)
	return ctx, func() {
		stop()
		cancel()
		r.coldRuns.Done()
	}, nil
}
