package nsjail

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jail/jail/internal/sandbox/early/wire"
)

const (
	maxPoolSize = 10_000

	// An otherwise idle pool waits this long before it resets a sandbox, so that the reset
	// does not take the CPU from a caller that is still passing on the result.
	resetDelay = time.Millisecond
)

// A Pool keeps sandboxes ready, so that only execve is left when a command
// arrives. Every run has fresh scratch space, a fresh IPC namespace and a fresh
// cgroup, all made beforehand and cleared away after the result is returned. A
// sandbox that cannot be proved clean is replaced, as is one with a copy-on-write
// grant or a writable root. On cgroup v1 only the memory cgroup is new;
// the others have their counters reset.
//
// It is safe for concurrent use. A command waits while all sandboxes are busy.
type Pool struct {
	factory *factory
	// Every instance is either here or in use. Nil stands for one that could not be
	// replaced: the command that gets it tries again, and returns the error.
	idle   chan *instance
	size   atomic.Int64 // how many instances there are, up to cap(idle)
	ctx    context.Context
	cancel context.CancelFunc
	close  func() error
}

// NewPool starts size sandboxes, which is how many commands can run at once. A
// sandbox is busy for about a millisecond after its run, so a pool that is never
// idle is fastest with twice as many as it has callers. The caller must Close it.
func NewPool(config Config, size int) (*Pool, error) {
	p, err := newPool(config, size)
	if err != nil {
		return nil, err
	}
	for range size - 1 {
		inst, err := p.newInstance(p.ctx)
		if err != nil {
			return nil, errors.Join(err, p.Close())
		}
		p.size.Add(1)
		p.idle <- inst
	}
	return p, nil
}

// NewLazyPool is like [NewPool], but starts only two sandboxes, and waits for the
// first. A command that finds none ready starts another, until there are size.
func NewLazyPool(config Config, size int) (*Pool, error) {
	p, err := newPool(config, size)
	if err != nil || size == 1 {
		return p, err
	}
	// The second lets one caller run a command while its last sandbox is reset.
	p.size.Add(1)
	go func() {
		inst, _ := p.newInstance(p.ctx) // After a failure, acquire tries again.
		p.idle <- inst
	}()
	return p, nil
}

// newPool starts the first of size sandboxes.
func newPool(config Config, size int) (*Pool, error) {
	if size < 1 || size > maxPoolSize {
		return nil, fmt.Errorf("the pool size is %d: it must be between 1 and %d", size, maxPoolSize)
	}
	if len(config.Publish) > 0 {
		return nil, errors.New("a pool cannot publish ports, since each leads to one sandbox")
	}
	f, first, err := new(factory).open(context.Background(), config, Limits{}.WithDefaults())
	if err != nil {
		return nil, err
	}
	p := &Pool{factory: f, idle: make(chan *instance, size)}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.close = sync.OnceValue(p.drain)
	p.idle <- first
	p.size.Store(1)
	return p, nil
}

// Run runs cmd and waits for it. If ctx ends while it runs, the status is Canceled.
func (p *Pool) Run(ctx context.Context, cmd Cmd) (Result, error) {
	return runCmd(ctx, p, withDefaults(cmd, p.factory.image))
}

// Start returns once the program runs. The context covers the whole run.
func (p *Pool) Start(ctx context.Context, cmd Cmd) (*Process, error) {
	return startCmd(ctx, p, withDefaults(cmd, p.factory.image))
}

// Close cancels running commands and returns once nothing of the pool is left. Its
// error includes any failure to clean up after an earlier run. Further calls
// do nothing.
func (p *Pool) Close() error { return p.close() }

func (p *Pool) drain() error {
	p.cancel()
	// Most of the time that a sandbox takes to end is spent waiting for the kernel.
	var closing sync.WaitGroup
	for range p.size.Swap(int64(cap(p.idle))) { // after which it cannot grow
		inst := <-p.idle
		closing.Go(func() { discard(inst) })
	}
	closing.Wait()
	return p.factory.close()
}

func (p *Pool) newInstance(ctx context.Context) (*instance, error) {
	return p.factory.newInstance(ctx, Limits{}.WithDefaults())
}

// take returns an idle instance, or nil for one that the caller has to make.
func (p *Pool) take(ctx context.Context) (*instance, error) {
	for size := p.size.Load(); size < int64(cap(p.idle)) && ctx.Err() == nil; size = p.size.Load() {
		select {
		case inst := <-p.idle:
			return inst, nil
		default:
		}
		if p.size.CompareAndSwap(size, size+1) {
			return nil, nil
		}
	}
	return takeInstance(ctx, p.ctx, p.idle)
}

func (p *Pool) acquire(ctx context.Context) (*instance, context.Context, error) {
	allIdle := cap(p.idle) > 1 && len(p.idle) == int(p.size.Load())
	inst, err := p.take(ctx)
	if err == nil && (inst == nil || !inst.alive()) {
		discard(inst)
		if inst, err = p.newInstance(ctx); err != nil {
			p.idle <- nil
		}
	}
	if err == nil {
		inst.poolWasIdle = allIdle
	}
	return inst, p.ctx, err
}

// release resets inst in the background, so that the caller has its result first.
// The pool's size bounds how many resets can be pending.
func (p *Pool) release(inst *instance) {
	reset := func() {
		if p.ctx.Err() != nil || inst.broken != nil || inst.hasOverlays() || inst.prepare(wire.Prepare{Reset: true}) != nil {
			discard(inst)
			inst, _ = p.newInstance(p.ctx) // After a failure, acquire tries again.
		}
		p.idle <- inst
	}
	if inst.poolWasIdle && len(p.idle) == int(p.size.Load())-1 {
		time.AfterFunc(resetDelay, reset)
	} else {
		go reset()
	}
}

func discard(inst *instance) {
	if inst != nil {
		inst.close()
	}
}
