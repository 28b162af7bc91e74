// Package engine runs the service's requests on this machine, within the
// operator's limits. Its request types are the native API's and are stored in the
// queue, so their JSON never changes its meaning.
package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

// compilerOutput bounds what a compiler prints, which goes into results.
const compilerOutput = 256 << 10

// Options configure an [Engine].
type Options struct {
	Policy Policy
	// Config is the base of every sandbox. It grants nothing.
	Config nsjail.Config
	// CompileLimits bound a compiler. Zero fields are the language's own.
	CompileLimits nsjail.Limits
	// Concurrency is how many requests run at once. It is required.
	Concurrency int
	// Languages are the names to offer. Nil offers the built-in ones that are installed.
	Languages []string
}

// An Engine is safe for concurrent use.
type Engine struct {
	options         Options
	languages       Languages
	offline, online *runner.Runner
	slots           chan struct{}

	mu      sync.Mutex
	plugins map[string]*runner.PluginPool // nil once closed
}

// New checks that this host can make sandboxes, and finds its languages. The
// caller must Close the Engine.
func New(ctx context.Context, options Options) (*Engine, error) {
	connected := options.Config
	connected.AllowHosts = options.Policy.AllowHosts
	if _, err := nsjail.Run(ctx, connected, nsjail.Cmd{Args: []string{"true"}}); err != nil {
		return nil, fmt.Errorf("try a sandbox: %w", err)
	}
	languages, err := findLanguages(ctx, options.Languages, options.Config)
	if err != nil {
		return nil, err
	}
	options.CompileLimits.Output = compilerOutput
	runnerFor := func(config nsjail.Config) *runner.Runner {
		return runner.New(runner.Options{Config: config, CompileLimits: options.CompileLimits, Concurrency: options.Concurrency})
	}
	return &Engine{
		options: options, languages: languages, offline: runnerFor(options.Config), online: runnerFor(connected),
		slots: make(chan struct{}, options.Concurrency), plugins: map[string]*runner.PluginPool{},
	}, nil
}

// Languages returns those of this machine.
func (e *Engine) Languages() Languages { return e.languages }

// Policy returns what the operator allows.
func (e *Engine) Policy() Policy { return e.options.Policy }

// Concurrency returns how many requests run at once.
func (e *Engine) Concurrency() int { return cap(e.slots) }

// Busy returns how many run now.
func (e *Engine) Busy() int { return len(e.slots) }

// Acquire waits for a turn. Each request runs within one, so that programs of
// different languages do not crowd each other either.
func (e *Engine) Acquire(ctx context.Context) (release func(), err error) {
	select {
	case e.slots <- struct{}{}:
		return func() { <-e.slots }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Close cancels what runs and returns once no sandbox is left.
func (e *Engine) Close() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	err := errors.Join(e.offline.Close(), e.online.Close())
	for _, pool := range e.plugins {
		err = errors.Join(err, pool.Close())
	}
	e.plugins = nil
	return err
}
