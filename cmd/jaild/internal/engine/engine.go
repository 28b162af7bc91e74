// Package engine checks the service's requests against the operator's [Rules], and
// runs them in this machine's sandboxes. It knows nothing of HTTP or of the queue.
//
// [Execute], [Judge] and [Call] are the bodies of the native API's requests. They and
// [ProblemCheck] are stored in the queue, so their JSON must never change its meaning.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/jail/jail/cmd/jaild/internal/languages"
	"github.com/jail/jail/cmd/jaild/internal/problemcache"
	"github.com/jail/jail/internal/toolcache"
	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

// maxCompilerOutput bounds what a compiler prints, which goes into results.
const maxCompilerOutput = 256 << 10

// Options configure an [Engine].
type Options struct {
	Rules Rules
	// Config is the base of every sandbox. It grants nothing.
	Config nsjail.Config
	// CompileLimits bound a compiler. Zero fields are the language's own.
	CompileLimits nsjail.Limits
	// Concurrency is the most requests that the caller runs at once. It is required.
	Concurrency int
	// JobMemory is the share of the host's memory that each of those requests has. One
	// whose compilers' limits add up to more, and to more than it needs otherwise, runs
	// them one at a time.
	JobMemory int64
	// CacheSolutions keeps what is compiled for any request, and not only checkers and interactors.
	CacheSolutions bool
	// Languages are those that requests may name.
	Languages languages.Choice
	Problems  ProblemOptions
	// Preload holds, by language, the modules that a waiting interpreter has loaded.
	Preload map[string][]string
}

// An Engine is safe for concurrent use.
type Engine struct {
	options         Options
	languages       Languages
	compileMemory   map[string]int64   // the limit of each language that has a compiler
	caches          []*toolcache.Cache // never opened
	offline, online *runner.Runner     // online reaches Rules.AllowHosts
	problems        *problemcache.Cache
	problemsRefused error // why problems is nil

	mu      sync.Mutex
	plugins map[string]*runner.PluginPool // nil once closed
}

// New checks that this host can make sandboxes, and finds its languages. The
// caller must Close the Engine.
func New(ctx context.Context, options Options) (*Engine, error) {
	online := options.Config
	online.AllowHosts, online.Relay = options.Rules.AllowHosts, options.Rules.Relay
	// An image may have nothing but its toolchain. The sandbox was built if it looked for the program.
	if _, err := nsjail.Run(ctx, online, nsjail.Cmd{Args: []string{"true"}}); err != nil && !errors.Is(err, nsjail.ErrNotFound) {
		return nil, fmt.Errorf("try a sandbox: %w", err)
	}
	found, toolchains, err := findLanguages(ctx, options)
	if err != nil {
		return nil, err
	}
	compileMemory := map[string]int64{}
	var caches []*toolcache.Cache
	for i, l := range found {
		if compiler := toolchains[i].Compile; compiler != nil {
			compileMemory[l.Name] = compiler.Cmd(nsjail.Cmd{Limits: options.CompileLimits}, toolchain.Inputs{}).Limits.Memory
		}
		caches = append(caches, toolcache.New(l.Name, toolchains[i], options.Config))
	}
	options.CompileLimits.Output = maxCompilerOutput
	options.CompileLimits.CPUWait = options.Rules.MaxCPUWait
	sandboxes := max(options.Concurrency, 2) // with only one, each test would wait for its reset
	newRunner := func(config nsjail.Config) *runner.Runner {
		return runner.New(runner.Options{
			Config: config, CompileLimits: options.CompileLimits, Concurrency: sandboxes, CachePrograms: options.CacheSolutions,
		})
	}
	e := &Engine{
		options: options, languages: found, compileMemory: compileMemory, offline: newRunner(options.Config), online: newRunner(online),
		caches: caches, plugins: map[string]*runner.PluginPool{},
	}
	if err := e.openProblems(toolchains); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	if err := e.preloadPlugins(); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

// Languages returns the languages that this machine runs.
func (e *Engine) Languages() Languages { return e.languages }

// Caches returns the cache of each language, for [toolcache.Background.Warm].
func (e *Engine) Caches() []*toolcache.Cache { return e.caches }

// Rules returns what the operator allows.
func (e *Engine) Rules() Rules { return e.options.Rules }

// Compile is [runner.Runner.Compile] for a source of which nothing is trusted.
// The caller passes its error to [Classify].
func (e *Engine) Compile(ctx context.Context, source runner.Source, network bool) (*runner.Program, error) {
	_, errLanguage := e.languages.require(source.Language)
	if err := cmp.Or(errLanguage, e.Rules().checkNetwork(network)); err != nil {
		return nil, err
	}
	return e.runnerFor(network).Compile(ctx, source)
}

func (e *Engine) runnerFor(network bool) *runner.Runner {
	if network {
		return e.online
	}
	return e.offline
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
	if e.problems != nil {
		e.problems.Close()
	}
	return err
}
