package runner

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/jail/jail/internal/defaults"
	"github.com/jail/jail/internal/ending"
	"github.com/jail/jail/internal/programcache"
	"github.com/jail/jail/internal/toolcache"
	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/internal/units"
	"github.com/jail/jail/mount"
	"github.com/jail/jail/nsjail"
)

// A CompileError says that the source is at fault: the compiler refused it, or
// ran into a limit.
type CompileError struct {
	// Output is what the compiler printed on both streams, and then a line that
	// names the limit if one ended it. It is nil if there is neither.
	Output []byte
	// Result is how the compiler ended, without output or files. Its Status is never empty.
	Result nsjail.Result
}

func (e *CompileError) Error() string {
	return fmt.Sprintf("the source does not compile: %.1000s", bytes.TrimSpace(e.Output))
}

// profileRef is embedded in a Program, so that package judge can read its profile.
type profileRef = toolchain.Ref

// Compile reads the source and, if its language has a compiler, compiles it. The
// error is a [*CompileError] if the compiler refuses it, [ErrBadSource] if it does
// not get that far, profiles.ErrNotInstalled if the toolchain is missing or broken,
// and profiles.ErrUnknown for an unknown language.
func (r *Runner) Compile(ctx context.Context, source Source) (*Program, error) {
	files, err := readFiles(source.Files, r.options.Config)
	if err != nil {
		return nil, err
	}
	included, err := readIncluded(source.Included, r.options.Config)
	if err != nil {
		return nil, err
	}
	if source.Language == "" {
		found, err := detect(files, source.Entry)
		if err != nil {
			return nil, err
		}
		source.Language = found.language.Name
	}
	l, err := r.language(source.Language)
	if err != nil {
		return nil, err
	}
	if err := l.checkHidden(source.Hidden); err != nil {
		return nil, err
	}
	project, err := l.arrange(files, included, source.Entry)
	if err != nil {
		return nil, err
	}
	program, err := r.buildEitherWay(ctx, l, project, source)
	if _, refused := errors.AsType[*CompileError](err); refused {
		return nil, cmp.Or(r.checkToolchain(ctx, l), err)
	}
	return program, err
}

// buildEitherWay builds the whole project, or else the project without its stray sources.
func (r *Runner) buildEitherWay(ctx context.Context, l *language, project project, source Source) (*Program, error) {
	program, err := r.build(ctx, l, project, source)
	refusal, refused := errors.AsType[*CompileError](err)
	if !refused || refusal.Result.Status != nsjail.NonzeroExit || source.Entry != "" {
		return program, err
	}
	// A test or a generator beside the sources may have a main function of its own, or need
	// a library that is not here. If leaving them out does not help, the first error stands.
	if lean, isSmaller := project.withoutStrays(); isSmaller {
		program, leanErr := r.build(ctx, l, lean, source)
		if _, refused := errors.AsType[*CompileError](leanErr); !refused {
			return program, leanErr
		}
	}
	return nil, err
}

// build makes a Program of a project, with the source's own settings.
func (r *Runner) build(ctx context.Context, l *language, project project, source Source) (*Program, error) {
	flags := source.CompilerFlags
	// A program is given absolute paths, since it may start in any directory.
	p := &Program{profileRef: toolchain.RefTo(l.Profile), language: l, entry: project.entry, included: project.included, files: slices.Concat(project.others, project.sources)}
	p.inputs = project.inputs(func(name string) string { return path.Join(mount.Box, name) })
	p.inputs.Live = source.LiveOutput
	if l.steps.Compile == nil {
		if len(flags) > 0 {
			return nil, badSource("%s has no compiler to give flags to", l.Name)
		}
		if err := r.prepareCache(ctx, l, nsjail.Cmd{}, p.inputs); err != nil {
			return nil, err
		}
		return p, nil
	}
	inputs := project.inputs(asArgument)
	inputs.CompilerFlags = slices.Concat(l.applicableFlags(r.options.CompilerFlags), r.options.LanguageFlags[l.Name], flags)
	if err := r.compile(ctx, p, inputs); err != nil {
		return nil, err
	}
	p.files = slices.Concat(project.others, p.files)
	return p, nil
}

// compile replaces p's files with what the compiler makes of them.
func (r *Runner) compile(ctx context.Context, p *Program, inputs toolchain.Inputs) error {
	l := p.language
	base := nsjail.Cmd{In: p.files, Limits: r.options.CompileLimits}
	prepare := func() error { return r.prepareCache(ctx, l, base, inputs) }
	prepareOnce := sync.OnceValue(prepare)
	// A program that is found compiled has no need of a cache that only its compiler sees.
	if !r.options.CachePrograms || l.programs.cache != nil {
		if err := prepareOnce(); err != nil {
			return err
		}
	}
	// The sandboxes for the program start while the compiler runs.
	var warming sync.WaitGroup
	warming.Go(l.programs.warm)
	defer warming.Wait()

	cmd := base
	for _, name := range l.steps.Out {
		cmd.Out = append(cmd.Out, nsjail.File{Name: name})
	}
	cmd = allowWaiting(l.steps.Compile.Cmd(cmd, inputs))

	result, err := r.findOrCompile(ctx, l, cmd, func(ctx context.Context) (nsjail.Result, error) {
		if err := prepareOnce(); err != nil {
			return nsjail.Result{}, err
		}
		return r.compileWithCache(ctx, l, cmd, prepare)
	})
	if err == nil {
		err = p.checkRunnable(result.Files)
	}
	_, hostFailed := errors.AsType[*nsjail.HostError](err)
	switch {
	case result.Status == "" || hostFailed:
		return fmt.Errorf("compile: %w", err)
	case result.Status == nsjail.Canceled:
		return cancelCause(ctx)
	case result.Status != nsjail.OK || err != nil:
		output := slices.Clip(result.Stdout)
		result.Files, result.Stdout = nil, nil
		note := failureNote(result, cmd.Limits.WithDefaults(), err)
		return &CompileError{Output: append(output, note...), Result: result}
	}
	p.files, p.output = result.Files, result.Stdout
	return nil
}

// findOrCompile takes cmd's result from the cache of programs if it may, or else from compile.
func (r *Runner) findOrCompile(ctx context.Context, l *language, cmd nsjail.Cmd, compile func(context.Context) (nsjail.Result, error)) (nsjail.Result, error) {
	if !r.options.CachePrograms {
		return compile(ctx)
	}
	// Close must also end the wait for another Runner's compiler.
	ctx, finish, err := r.untilClosed(ctx)
	if err != nil {
		return nsjail.Result{}, err
	}
	defer finish()
	build := programcache.Build{Config: l.compilers.config, Cmd: cmd, Toolchain: l.steps}
	return build.Run(ctx, func() (nsjail.Result, error) { return compile(ctx) })
}

// compileWithCache blames the source for a failure only if the compiler had its cache
// throughout. Otherwise it calls prepare and tries once more.
func (r *Runner) compileWithCache(ctx context.Context, l *language, cmd nsjail.Cmd, prepare func() error) (nsjail.Result, error) {
	for retried := false; ; retried = true {
		view := l.cache.View()
		untouched := view.Watch()
		result, err := r.runCompiler(ctx, l, view, cmd)
		if result.Status == nsjail.OK || result.Status == nsjail.Canceled || l.cache == nil {
			return result, err
		}
		hadCache := view != toolcache.View{} || l.steps.Cache.Optional
		if hadCache && untouched() {
			return result, err
		} else if retried {
			return nsjail.Result{}, errors.Join(fmt.Errorf("the cache of %s keeps changing", l.Name), err)
		}
		if err := prepare(); err != nil {
			return nsjail.Result{}, err
		}
	}
}

// runCompiler returns what the compiler printed on both streams, in order, as Stdout.
func (r *Runner) runCompiler(ctx context.Context, l *language, view toolcache.View, cmd nsjail.Cmd) (result nsjail.Result, err error) {
	if !r.options.Cold {
		select {
		case l.compileSlots <- struct{}{}:
			defer func() { <-l.compileSlots }()
		case <-ctx.Done():
			return nsjail.Result{Status: nsjail.Canceled}, nil
		}
	}
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	config := l.compilers.configWith(view)
	isFirst := !l.hasCompiled.Swap(true)
	switch {
	case r.options.CachePrograms:
		// It must see the host as it is now, and not as a pool found it.
		result, err = r.runCold(ctx, config, cmd)
	case isFirst && reflect.DeepEqual(config, l.programs.config):
		// A first compile is often the only one, and is not worth a pool of its own.
		result, err = l.programs.run(ctx, toolcache.View{}, cmd)
	default:
		result, err = l.compilers.run(ctx, view, cmd)
	}
	// A large table is in /box twice, in an object file and in the program. Room is not given
	// from the start, since the compiler could then not share the program's sandboxes.
	if config.Disk == 0 && result.Status == nsjail.NonzeroExit && diskWasFull(output.Bytes()) {
		output.Reset()
		config.Disk = 2 * defaults.Disk
		result, err = r.runCold(ctx, config, cmd)
		if diskWasFull(output.Bytes()) {
			fmt.Fprintf(&output, "\njail: a compiled program may take up to %s, with its initialised arrays\n", units.FormatSize(defaults.Disk))
		}
	}
	result.Stdout = output.Bytes()
	return result, err
}

func diskWasFull(output []byte) bool {
	return bytes.Contains(output, []byte("No space left on device"))
}

// allowWaiting limits a compiler by its CPU time and its sleep, so that a busy host
// causes no compile error.
func allowWaiting(cmd nsjail.Cmd) nsjail.Cmd {
	cmd.Limits.CPUWait = cmp.Or(cmd.Limits.CPUWait, defaults.CPUWait(cmd.Limits.WithDefaults().WallTime))
	return cmd
}

// applicableFlags returns those of the Runner's flags that suit the language. It
// leaves out macros where there is no preprocessor, so that a flag meant for the
// C++ in a batch does not make a compile error of the Java.
func (l *language) applicableFlags(shared []string) (own []string) {
	for i := 0; i < len(shared); i++ {
		flag := shared[i]
		isMacro := strings.HasPrefix(flag, "-D") || strings.HasPrefix(flag, "-U")
		if !isMacro || l.TakesMacros() {
			own = append(own, flag)
		} else if len(flag) == len("-D") {
			i++ // the name is the next argument
		}
	}
	return own
}

// checkRunnable fails if the compiler left a library or an object file where the
// program should be.
func (p *Program) checkRunnable(built []nsjail.File) error {
	program := p.language.steps.Run.Cmd(nsjail.Cmd{}, p.inputs).Args[0]
	for _, f := range built {
		if path.Join(mount.Box, f.Name) == program && f.Mode&0o111 == 0 {
			return fmt.Errorf("%s is not executable, and may be a library", f.Name)
		}
	}
	return nil
}

// inputs returns the values of the placeholders, with each file's name passed through spell.
func (p project) inputs(spell func(string) string) (in toolchain.Inputs) {
	if p.entry != "" {
		in.Entry, in.Stem = spell(p.entry), strings.TrimSuffix(p.entry, path.Ext(p.entry))
	}
	in.Class = p.class
	for _, f := range p.sources {
		in.Sources = append(in.Sources, spell(f.Name))
	}
	return in
}

// cancelCause says why a step was canceled: by the caller, or by Close.
func cancelCause(ctx context.Context) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return fmt.Errorf("the compiler was canceled: %w", nsjail.ErrClosed)
}

// failureNote returns the line to add to the output of a compiler that failed
// without saying why, as when a limit ended it.
func failureNote(result nsjail.Result, limits nsjail.Limits, copyErr error) string {
	switch result.Status {
	case nsjail.NonzeroExit:
		return ""
	case nsjail.OK:
		return "\njail: the compiler left no program: " + copyErr.Error() + "\n"
	}
	return "\njail: the compiler was stopped: " + ending.Describe(result, limits) + "\n"
}
