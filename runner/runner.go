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
	"context"
	"errors"
	"sync"

	"github.com/jail/jail/nsjail"
)

// Options configure a [Runner]. The zero value is safe.
type Options struct {
	// Config is the base of every sandbox, to which a language's grants are added.
	// A compiler does not get its network, filter or disk size. The zero value is
	// the default sandbox.
	Config nsjail.Config
	// CompileLimits bound a compiler. Zero fields are the language's own.
	CompileLimits nsjail.Limits
	// CompilerFlags go before each [Source]'s own, in whatever language it is. One
	// with no compiler ignores them. One whose profile has compile.macros = false,
	// as Go, Java, Rust and TypeScript do, ignores -D and -U. Nil adds none.
	CompilerFlags []string
	// LanguageFlags holds more flags, by the name of the language whose compiler gets
	// them after CompilerFlags. Nil adds none.
	LanguageFlags map[string][]string
	// Concurrency is how many programs of one language run at once, and how many
	// compile. Sandboxes are started as they are needed, and kept warm. Zero means 1.
	Concurrency int
	// Cold makes a sandbox for each compile and each [Program.Run], with no bound
	// on how many, which is quicker where there is only one. False keeps them warm.
	Cold bool
	// CachePrograms keeps each compiled program in the user's cache directory, under the
	// hash of its source, flags, limits and toolchain, and takes it from there when
	// all of those are equal. False compiles every time, and keeps no source's product.
	CachePrograms bool
}

// A Runner runs source code. It looks for each language's toolchain once, and is
// safe for concurrent use.
type Runner struct {
	options   Options
	closed    context.Context // done once Close is called
	setClosed context.CancelFunc
	coldRuns  sync.WaitGroup // runs outside a pool, and fills

	mu        sync.Mutex
	languages map[string]*language
}

// New returns a Runner, which the caller must Close. It starts nothing yet.
func New(options Options) *Runner {
	r := &Runner{options: options, languages: map[string]*language{}}
	r.closed, r.setClosed = context.WithCancel(context.Background())
	return r
}

// CompileLimits returns those of the Runner's [Options].
func (r *Runner) CompileLimits() nsjail.Limits { return r.options.CompileLimits }

// Close cancels what is running and returns once no sandbox is left. After it,
// the Runner and its Programs return [nsjail.ErrClosed].
func (r *Runner) Close() (err error) {
	// No language is added after this. The lock is not held while waiting, as a fill may need it.
	r.mu.Lock()
	r.setClosed()
	r.mu.Unlock()
	for _, l := range r.languages {
		err = errors.Join(err, l.programs.close(), l.compilers.close())
	}
	r.coldRuns.Wait()
	for _, l := range r.languages {
		l.cache.Close()
		l.image.Close()
	}
	return err
}
