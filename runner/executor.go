package runner

import (
	"cmp"
	"context"
	"sync"

	"github.com/jail/jail/nsjail"
)

// An executor runs one language's programs, or its compilers, in sandboxes of one
// Config. They come from a pool, unless the Runner is Cold.
type executor struct {
	runner *Runner
	config nsjail.Config

	mu   sync.Mutex
	pool *nsjail.Pool // nil until first used
}

// warm returns the pool, which it starts on first use.
func (e *executor) warm() (_ *nsjail.Pool, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.runner.closed.Err() != nil {
		return nil, nsjail.ErrClosed
	}
	if e.pool == nil {
		e.pool, err = nsjail.NewLazyPool(e.config, cmp.Or(e.runner.options.Concurrency, 1))
	}
	return e.pool, err
}

func (e *executor) run(ctx context.Context, cmd nsjail.Cmd) (nsjail.Result, error) {
	if e.runner.options.Cold {
		return e.runner.runCold(ctx, e.config, cmd)
	}
	pool, err := e.warm()
	if err != nil {
		return nsjail.Result{}, err
	}
	return pool.Run(ctx, cmd)
}

func (e *executor) close() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.pool == nil {
		return nil
	}
	return e.pool.Close()
}

// runCold is like nsjail.Run, but Close cancels the run and waits for it.
func (r *Runner) runCold(ctx context.Context, config nsjail.Config, cmd nsjail.Cmd) (nsjail.Result, error) {
	r.mu.Lock()
	if r.closed.Err() != nil {
		r.mu.Unlock()
		return nsjail.Result{}, nsjail.ErrClosed
	}
	r.coldRuns.Add(1)
	r.mu.Unlock()
	defer r.coldRuns.Done()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.closed, cancel)()
	return nsjail.Run(ctx, config, cmd)
}
