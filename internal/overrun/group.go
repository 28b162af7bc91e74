package overrun

import (
	"context"
	"sync"
	"time"
)

// A Group is the runs under one context, for a time limit on all of them together.
// It is safe for concurrent use.
type Group struct {
	mu      sync.Mutex
	ended   time.Duration // the CPU time of the runs that have left
	running map[Run]struct{}
}

// A Run is a member of a [Group].
type Run interface {
	// Sample returns its CPU time so far, and whether it sleeps for reasons of its own.
	Sample() (cpuTime time.Duration, asleep bool)
}

type groupKey struct{}

// WithGroup returns a context whose runs join a new group.
func WithGroup(ctx context.Context) (context.Context, *Group) {
	g := &Group{running: map[Run]struct{}{}}
	return context.WithValue(ctx, groupKey{}, g), g
}

// GroupOf returns nil unless ctx stems from [WithGroup].
func GroupOf(ctx context.Context) *Group {
	g, _ := ctx.Value(groupKey{}).(*Group)
	return g
}

// Join adds a run that has started.
func (g *Group) Join(run Run) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.running[run] = struct{}{}
}

// Leave removes a run that has ended, having used that much CPU time.
func (g *Group) Leave(run Run, cpuTime time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.ended += cpuTime
	delete(g.running, run)
}

// Sample returns the CPU time of all runs so far. The group is asleep if it has runs
// and all of them are, so the time between two runs is never held against it.
func (g *Group) Sample() (cpuTime time.Duration, asleep bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	cpuTime, asleep = g.ended, len(g.running) > 0
	for run := range g.running {
		used, sleeps := run.Sample()
		cpuTime += used
		asleep = asleep && sleeps
	}
	return cpuTime, asleep
}
