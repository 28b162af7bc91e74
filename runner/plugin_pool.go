package runner

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/jail/jail/nsjail"
)

// pluginIdleTime is how long an interpreter waits before it is replaced. The
// sandbox's own deadline, which holds even while this process is stopped, is set
// at the start, so it has to allow for the wait.
const pluginIdleTime = time.Minute

// A PluginPool keeps interpreters started and waiting, so that a call does not
// pay for the start. Each serves one call, in a fresh sandbox, and is then killed
// and replaced.
//
// It is safe for concurrent use. A call waits until an interpreter is ready.
type PluginPool struct {
	plan      *pluginPlan
	sandboxes *nsjail.Pool
	attempts  chan startAttempt
	ctx       context.Context
	slots     sync.WaitGroup // one goroutine for each interpreter
	close     func() error
	// The number of slots stays between these, and within them is one more than calls.
	minSlots, maxSlots int

	mu               sync.Mutex
	slotCount, calls int
}

// A startAttempt is a waiting interpreter, or why one could not be started.
type startAttempt struct {
	interpreter *interpreter // nil beside an error
	reply       Reply
	err         error
	begun       time.Time
}

// NewPluginPool returns once size interpreters are waiting. That is how many calls
// run at once, and how many in a row find one ready. The caller must Close it.
func NewPluginPool(options PluginOptions, size int) (*PluginPool, error) {
	return newPluginPool(options, size, size, pluginIdleTime)
}

// NewLazyPluginPool is like [NewPluginPool], but returns once one interpreter is
// waiting. It grows to one more than there are calls at once, up to size, and gives
// up those that have had no call for a minute.
func NewLazyPluginPool(options PluginOptions, size int) (*PluginPool, error) {
	return newPluginPool(options, 1, size, pluginIdleTime)
}

func newPluginPool(options PluginOptions, initial, size int, idleTime time.Duration) (*PluginPool, error) {
	plan, err := planPlugin(options, idleTime)
	if err != nil {
		return nil, err
	}
	sandboxes, err := nsjail.NewLazyPool(plan.config, size)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	p := &PluginPool{plan: plan, sandboxes: sandboxes, attempts: make(chan startAttempt), ctx: ctx}
	p.minSlots, p.maxSlots, p.slotCount = initial, size, initial
	p.close = sync.OnceValue(func() error {
		p.mu.Lock() // No slot may be added once the wait has begun.
		cancel()
		p.mu.Unlock()
		p.slots.Wait()
		return sandboxes.Close()
	})
	// They start one by one, since many at once could slow each other past startTime.
	for range initial {
		first := p.start()
		if first.err != nil {
			return nil, errors.Join(first.err, p.Close())
		}
		p.slots.Go(func() { p.keepSlotFilled(first) })
	}
	return p, nil
}

// Call evaluates source and returns the value of its last expression. The
// context, globals, is anything that marshals to a JSON object, or nil; its keys
// become the plugin's globals.
//
// The plugin is at fault for a [*PluginError], a [*NoAnswerError] and
// [ErrChannel], the caller for [ErrBadCall], and the host for
// [nsjail.ErrOverloaded]. If ctx ends during the call, the status is Canceled.
func (p *PluginPool) Call(ctx context.Context, source []byte, globals any) (Reply, error) {
	return p.Invoke(ctx, PluginCall{Source: source, Context: globals})
}

// Invoke is like [PluginPool.Call], for all that a [PluginCall] can say.
func (p *PluginPool) Invoke(ctx context.Context, call PluginCall) (Reply, error) {
	request, err := encodeStartFrame(call, p.plan.options)
	if err != nil {
		return Reply{}, err
	}
	asked := time.Now()
	p.beginCall()
	defer p.endCall()
	for ctx.Err() == nil && p.ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-p.ctx.Done():
		case attempt := <-p.attempts:
			// An attempt from before this call may have failed or gone stale, and is then
			// passed over. A fresh one is final, which bounds the loop.
			fresh := attempt.begun.After(asked)
			switch {
			case attempt.err == nil && (fresh || attempt.interpreter.usable()):
				return attempt.interpreter.call(ctx, request)
			case attempt.err == nil:
				attempt.interpreter.discard()
			case fresh && p.ctx.Err() == nil:
				return attempt.reply, attempt.err
			}
		}
	}
	if ctx.Err() != nil {
		return Reply{}, ctx.Err()
	}
	return Reply{}, nsjail.ErrClosed
}

// Close cancels running calls and returns once nothing of the pool is left.
// Further calls do nothing.
func (p *PluginPool) Close() error { return p.close() }

// beginCall counts a call, and adds the slots that are then missing.
func (p *PluginPool) beginCall() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.calls++
	for p.slotCount < min(p.calls+1, p.maxSlots) && p.ctx.Err() == nil {
		p.slotCount++
		p.slots.Go(func() { p.keepSlotFilled(p.start()) })
	}
}

func (p *PluginPool) endCall() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.calls--
}

// dropSlot reports whether there was a slot too many, which the caller then ends.
func (p *PluginPool) dropSlot() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.slotCount <= max(p.calls+1, p.minSlots) {
		return false
	}
	p.slotCount--
	return true
}

func (p *PluginPool) start() startAttempt {
	attempt := startAttempt{begun: time.Now()}
	attempt.interpreter, attempt.reply, attempt.err = startInterpreter(p.ctx, p.sandboxes.Start, p.plan)
	return attempt
}

// keepSlotFilled hands out one attempt after another until the pool closes or shrinks. A
// failed one is kept for as long as an interpreter would be, so that a broken
// program is not started over and over.
func (p *PluginPool) keepSlotFilled(attempt startAttempt) {
	for {
		taken := false
		select {
		case p.attempts <- attempt:
			taken = true
		case <-time.After(p.plan.idleTime):
		case <-p.ctx.Done():
		}
		if attempt.interpreter != nil {
			if !taken {
				attempt.interpreter.discard()
			}
			<-attempt.interpreter.gone
		}
		if p.ctx.Err() != nil || !taken && p.dropSlot() {
			return
		}
		attempt = p.start()
	}
}
