package toolcache

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/jail/jail/nsjail"
)

// maxQueued bounds what the sources of requests can ask for at once.
const maxQueued = 64

// A Background runs fills one at a time, so that no request of a service waits for one
// that it can go without. It is safe for concurrent use.
type Background struct {
	limits nsjail.Limits
	queue  chan queuedFill
	queued sync.Map // has the id of each fill that waits or runs
}

type queuedFill struct {
	id   string
	like *Cache // which its owner may have closed
	need need
}

// NewBackground returns one whose fills have limits, wherever those are not zero.
func NewBackground(limits nsjail.Limits) *Background {
	return &Background{limits: limits, queue: make(chan queuedFill, maxQueued)}
}

type backgroundKey struct{}

// Attach returns a context under which [Cache.Prepare] leaves optional fills to b.
func (b *Background) Attach(ctx context.Context) context.Context {
	return context.WithValue(ctx, backgroundKey{}, b)
}

func backgroundOf(ctx context.Context) *Background {
	b, _ := ctx.Value(backgroundKey{}).(*Background)
	return b
}

// Warm queues the warm names of caches, any of which may be nil. The optional ones go
// first, since compiles fill a required one as far as they need it.
func (b *Background) Warm(caches []*Cache) {
	if os.Getenv(fillVariable) == onlyRequired {
		return
	}
	for _, optional := range []bool{true, false} {
		for _, c := range caches {
			if c != nil && c.found.Cache.Optional == optional && c.found.Cache.Warm != nil {
				b.add(c, c.found.Cache.Warm)
			}
		}
	}
}

// add queues a fill of names, or of all the warm names if they are among those. A fill
// also drops damaged layers.
func (b *Background) add(c *Cache, names []string) {
	warm := c.found.Cache.Warm
	allWarm := !slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(warm, name) })
	if allWarm {
		names = warm
	}
	fill := queuedFill{id: c.name + " " + fillID(names), like: c, need: need{mayGoWithout: true}}
	if !allWarm {
		fill.need.query = func() ([]byte, error) { return []byte(strings.Join(names, " ")), nil }
	}
	if _, queued := b.queued.LoadOrStore(fill.id, true); !queued {
		b.push(fill)
	}
}

func (b *Background) push(fill queuedFill) {
	select {
	case b.queue <- fill:
	default:
		b.queued.Delete(fill.id) // the next compile that lacks the names asks again
	}
}

// Run works until ctx ends. It hands each fill to run, which reports whether to queue it again.
func (b *Background) Run(ctx context.Context, run func(fill func(context.Context) error) (again bool)) {
	for ctx.Err() == nil {
		select {
		case next := <-b.queue:
			again := run(func(ctx context.Context) error {
				cache := New(next.like.name, next.like.found, next.like.base)
				defer cache.Close()
				cache.fillLimits = b.limits
				return cache.provide(ctx, next.need)
			})
			if again {
				b.push(next)
			} else {
				b.queued.Delete(next.id)
			}
		case <-ctx.Done():
		}
	}
}
