package nsjail

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	maxPoolSize = 10_000

	// A quiet pool waits this long before it resets a sandbox, so that the reset
	// does not take the CPU from a caller that is still passing on the result.
	courtesy = time.Millisecond
)

// A Pool keeps sandboxes ready, so that only execve is left when a command
// arrives. Every run has fresh scratch space, a fresh IPC namespace and a fresh
// cgroup, all made beforehand and cleared away after the result is returned. A
// sandbox that cannot be proved clean is replaced. On cgroup v1 only the memory
// cgroup is new; the others have their counters reset.
//
// It is safe for concurrent use. A command waits while all sandboxes are busy.
type Pool struct {
	site *site
	// Every place is either here or on its way back. Nil is a place whose box
	// could not be replaced; the next command tries again and hears why.
	idle   chan *box
	ctx    context.Context
	cancel context.CancelFunc
	close  func() error

	mu    sync.Mutex
	leaks error // the first failure to clean up, for Close
}

// NewPool starts size sandboxes, which is how many commands can run at once. A
// sandbox is busy for about a millisecond after its run, so a pool that is never
// idle is fastest with twice as many as it has callers. The caller must Close it.
func NewPool(config Config, size int) (*Pool, error) {
	if size < 1 || size > maxPoolSize {
		return nil, fmt.Errorf("the pool size is %d: it must be between 1 and %d", size, maxPoolSize)
	}
	if len(config.Publish) > 0 {
		return nil, errors.New("a pool cannot publish ports, since each leads to one sandbox")
	}
	site, first, err := openSite(context.Background(), config, Limits{}.WithDefaults())
	if err != nil {
		return nil, err
	}
	p := &Pool{site: site, idle: make(chan *box, size)}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.close = sync.OnceValue(p.drain)
	p.idle <- first
	for range size - 1 {
		var b *box
		if err == nil {
			b, err = p.newBox(p.ctx)
		}
		p.idle <- b
	}
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// Run runs cmd and waits for it. If ctx ends while it runs, the status is Canceled.
func (p *Pool) Run(ctx context.Context, cmd Cmd) (Result, error) { return runCmd(ctx, p, cmd) }

// Start returns once the program runs. The context covers the whole run.
func (p *Pool) Start(ctx context.Context, cmd Cmd) (*Process, error) { return startCmd(ctx, p, cmd) }

// Close cancels running commands and returns once nothing of the pool is left.
// Further calls do nothing.
func (p *Pool) Close() error { return p.close() }

func (p *Pool) drain() error {
	p.cancel()
	for range cap(p.idle) {
		p.discard(<-p.idle)
	}
	return errors.Join(p.leaks, p.site.close())
}

func (p *Pool) newBox(ctx context.Context) (*box, error) {
	return p.site.newBox(ctx, Limits{}.WithDefaults())
}

func (p *Pool) borrow(ctx context.Context) (*box, context.Context, error) {
	quiet := cap(p.idle) > 1 && len(p.idle) == cap(p.idle)
	b, err := takeBox(ctx, p.ctx, p.idle)
	if err == nil && (b == nil || !b.alive()) {
		p.discard(b)
		if b, err = p.newBox(ctx); err != nil {
			p.idle <- nil
		}
	}
	if err == nil {
		b.unhurried = quiet
	}
	return b, p.ctx, err
}

// giveBack makes b ready again, off the caller's path. The backlog is bounded by
// the pool's size.
func (p *Pool) giveBack(b *box) {
	reset := func() {
		if p.ctx.Err() != nil || b.broken != nil || b.prepare(true) != nil {
			p.discard(b)
			b, _ = p.newBox(p.ctx)
		}
		p.idle <- b
	}
	if b.unhurried && len(p.idle) == cap(p.idle)-1 {
		time.AfterFunc(courtesy, reset)
	} else {
		go reset()
	}
}

func (p *Pool) discard(b *box) {
	if b == nil {
		return
	}
	err := b.close()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.leaks == nil {
		p.leaks = err
	}
}
