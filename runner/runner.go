// Package runner compiles and runs source code, with both steps confined.
//
//	r := runner.New(runner.Options{})
//	defer r.Close()
//	res, err := r.Exec(ctx, runner.Source{Files: []nsjail.File{{Host: "hello.c"}}}, nsjail.Cmd{})
//
// Languages are those of package profiles. [Runner.Compile] gives a [Program],
// which runs any number of times, each in a fresh sandbox.
//
// A plugin is JavaScript or Python that is given values and returns one: see
// [CallPlugin], and [PluginPool] for many calls.
package runner

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/nsjail"
)

// Options configure a [Runner]. The zero value is safe.
type Options struct {
	// Config is the base of every sandbox, to which a language's grants are added.
	// A compiler goes without its network, filter and disk size. The zero value is
	// the default sandbox.
	Config nsjail.Config
	// CompileLimits bound a compiler. Zero fields are the language's own.
	CompileLimits nsjail.Limits
	// CompilerFlags go before each [Source]'s own, in whatever language it is. One
	// with no compiler ignores them. One whose profile has compile.macros = false,
	// as Go, Java, Rust and TypeScript do, ignores -D and -U. Nil adds none.
	CompilerFlags []string
	// Concurrency is how many programs of one language run at once, and how many
	// compile. As many sandboxes are kept warm from their first use on. Zero means 1.
	Concurrency int
	// Cold makes a sandbox for each compile and each [Program.Run], with no bound
	// on how many, which is quicker where there is only one. False keeps them warm.
	Cold bool
}

// A Runner runs source code. It looks for each language's toolchain once, and is
// safe for concurrent use.
type Runner struct {
	options Options
	known   func() ([]*toolchain.Profile, error)
	closed  context.Context
	close   context.CancelFunc
	cold    sync.WaitGroup // runs outside a pool

	mu        sync.Mutex
	languages map[string]*language
}

// New returns a Runner, which the caller must Close. It starts nothing yet.
func New(options Options) *Runner {
	r := &Runner{options: options, known: sync.OnceValues(toolchain.List), languages: map[string]*language{}}
	r.closed, r.close = context.WithCancel(context.Background())
	return r
}

// Close cancels what is running and returns once no sandbox is left. After it,
// the Runner and its Programs return [nsjail.ErrClosed].
func (r *Runner) Close() (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.close()
	for _, l := range r.languages {
		err = errors.Join(err, l.programs.close(), l.compilers.close())
	}
	r.cold.Wait()
	return err
}

// A venue is where one kind of command runs.
type venue struct {
	runner *Runner
	config nsjail.Config

	mu   sync.Mutex
	pool *nsjail.Pool // nil until first used
}

func (v *venue) warm() (_ *nsjail.Pool, err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.runner.closed.Err() != nil {
		return nil, nsjail.ErrClosed
	}
	if v.pool == nil {
		v.pool, err = nsjail.NewPool(v.config, cmp.Or(v.runner.options.Concurrency, 1))
	}
	return v.pool, err
}

func (v *venue) run(ctx context.Context, cmd nsjail.Cmd) (nsjail.Result, error) {
	if v.runner.options.Cold {
		return v.runner.runCold(ctx, v.config, cmd)
	}
	pool, err := v.warm()
	if err != nil {
		return nsjail.Result{}, err
	}
	return pool.Run(ctx, cmd)
}

func (v *venue) close() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.pool == nil {
		return nil
	}
	return v.pool.Close()
}

// runCold is nsjail.Run, which Close cancels and waits for.
func (r *Runner) runCold(ctx context.Context, config nsjail.Config, cmd nsjail.Cmd) (nsjail.Result, error) {
	r.mu.Lock()
	if r.closed.Err() != nil {
		r.mu.Unlock()
		return nsjail.Result{}, nsjail.ErrClosed
	}
	r.cold.Add(1)
	r.mu.Unlock()
	defer r.cold.Done()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.closed, cancel)()
	return nsjail.Run(ctx, config, cmd)
}
