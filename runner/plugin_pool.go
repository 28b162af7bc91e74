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
// It is safe for concurrent use. A call waits while no interpreter does.
type PluginPool struct {
	plan      *pluginPlan
	sandboxes *nsjail.Pool
	offers    chan interpreterOffer
	ctx       context.Context
	places    sync.WaitGroup
	close     func() error
}

// An interpreterOffer is a waiting interpreter, or why one could not be started.
type interpreterOffer struct {
	in    *interpreter
	reply Reply
	err   error
	begun time.Time
}

// NewPluginPool returns once size interpreters are waiting. That is how many calls
// run at once, and how many in a row find one ready. The caller must Close it.
func NewPluginPool(options PluginOptions, size int) (*PluginPool, error) {
	return newPluginPool(options, size, pluginIdleTime)
}

func newPluginPool(options PluginOptions, size int, idleTime time.Duration) (*PluginPool, error) {
	plan, err := planPlugin(options, idleTime)
	if err != nil {
		return nil, err
	}
	sandboxes, err := nsjail.NewPool(plan.config, size)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	p := &PluginPool{plan: plan, sandboxes: sandboxes, offers: make(chan interpreterOffer), ctx: ctx}
	p.close = sync.OnceValue(func() error {
		cancel()
		p.places.Wait()
		return sandboxes.Close()
	})
	// One by one: many at once would slow each other past the time for a start.
	for range size {
		first := p.start()
		if first.err != nil {
			return nil, errors.Join(first.err, p.Close())
		}
		p.places.Go(func() { p.keepFilled(first) })
	}
	return p, nil
}

// Call evaluates source and returns the value of its last expression. The
// context, globals, is anything that marshals to a JSON object, or nil; its keys
// become the plugin's globals.
//
// The plugin is at fault for a [*PluginError], a [*NoAnswerError] and
// [ErrChannel], and the caller for [ErrBadCall]. If ctx ends during the call, the
// status is Canceled.
func (p *PluginPool) Call(ctx context.Context, source []byte, globals any) (Reply, error) {
	request, err := startFrame(source, globals, p.plan.functions)
	if err != nil {
		return Reply{}, err
	}
	for asked := time.Now(); ctx.Err() == nil && p.ctx.Err() == nil; {
		select {
		case <-ctx.Done():
		case <-p.ctx.Done():
		case offer := <-p.offers:
			// What went wrong before this call gets another try.
			switch fresh := offer.begun.After(asked); {
			case offer.err == nil && (fresh || offer.in.usable()):
				return offer.in.call(ctx, request)
			case offer.err == nil:
				offer.in.discard()
			case fresh && p.ctx.Err() == nil:
				return offer.reply, offer.err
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

func (p *PluginPool) start() interpreterOffer {
	offer := interpreterOffer{begun: time.Now()}
	offer.in, offer.reply, offer.err = startInterpreter(p.ctx, p.sandboxes.Start, p.plan)
	return offer
}

// keepFilled looks after one place in the pool. A failure stays on offer as long
// as an interpreter would, so a broken one is not started over and over.
func (p *PluginPool) keepFilled(offer interpreterOffer) {
	for {
		taken := false
		select {
		case p.offers <- offer:
			taken = true
		case <-time.After(p.plan.idleTime):
		case <-p.ctx.Done():
		}
		if offer.in != nil {
			if !taken {
				offer.in.discard()
			}
			<-offer.in.gone
		}
		if p.ctx.Err() != nil {
			return
		}
		offer = p.start()
	}
}
