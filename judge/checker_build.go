package judge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/jail/jail/cgroup"
	"github.com/jail/jail/internal/programcache"
	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/judge/internal/problem"
	"github.com/jail/jail/mount"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/profiles"
	"github.com/jail/jail/runner"
)

// The Kattis format's usual limits for validators and their compilers, and room
// for a test's files.
const (
	checkerTime   = 60 * time.Second
	checkerMemory = 2 << 30
	checkerDisk   = 2 << 30
)

// A checkerBuild is a checker on its way from source to program.
type checkerBuild struct {
	*checker
	source runner.Source
	isOwn  bool         // the source is the problem's
	pool   *nsjail.Pool // nil unless scripts build or run it
	err    error
}

// planCheckers sets the Judge's checkers as the options and the problem ask, and returns
// what has to be built for them.
func (j *Judge) planCheckers() (builds []*checkerBuild) {
	add := func(role string, given runner.Source, own problem.Program, testlib bool) *checker {
		b := &checkerBuild{checker: &checker{role: role, name: own.Name, testlib: testlib, limits: j.checkerLimits()}, source: given}
		if len(given.Files) == 0 {
			b.source, b.isOwn = sourceOf(own), true
		}
		if len(b.source.Files) == 0 {
			return nil
		} else if hasFile(b.source.Files, "__main__.py") && b.isOwn {
			b.source.Entry = "__main__.py"
		}
		b.hasTestlibH = slices.ContainsFunc(b.source.Files, func(f nsjail.File) bool { return path.Base(cmp.Or(f.Name, f.Host)) == "testlib.h" })
		builds = append(builds, b)
		return b.checker
	}
	p := j.problem
	if c := add("checker", j.options.Checker, p.Checker, true); c != nil {
		j.checkers = []*checker{c}
	}
	j.interactor = add("interactor", j.options.Interactor, p.Interactor, true)
	validators := p.Validators
	if builds != nil {
		validators = nil
	}
	for _, validator := range validators {
		role := "validator"
		if len(validators) > 1 {
			role += " " + validator.Name
		}
		if c := add(role, runner.Source{}, validator, false); p.Interactive {
			j.interactor = c
		} else {
			j.checkers = append(j.checkers, c)
		}
	}
	j.scorer = add("custom grader", runner.Source{}, p.Scorer, false)
	return builds
}

// compileChecker also takes a file that is a program already.
func (j *Judge) compileChecker(ctx context.Context, r *runner.Runner, b *checkerBuild) (*runner.Program, error) {
	compileAs := func(language string) (*runner.Program, error) {
		if err := j.checkOwnLanguage(language); err != nil && b.isOwn {
			return nil, err
		}
		source := b.source
		source.Language = language
		return r.Compile(ctx, source)
	}
	language, unclear := r.Language(b.source)
	if errors.Is(unclear, profiles.ErrUnknown) && len(b.source.Files) == 1 {
		program, err := compileAs("executable")
		if errors.Is(err, runner.ErrBadSource) {
			err = fmt.Errorf("%w, nor is it a program that Linux can run", unclear)
		}
		return program, err
	} else if unclear != nil {
		return nil, unclear
	}
	if b.source.Language == "" && len(b.source.Files) == 1 && isSecondary(language) {
		// Its #! line, if it has one, may name another interpreter than the profile's, such as LuaJIT.
		if program, err := compileAs("executable"); err == nil {
			return program, nil
		}
	}
	program, err := compileAs(language)
	if (errors.Is(err, profiles.ErrNotInstalled) || errors.Is(err, profiles.ErrUnknown)) && language == "python2" && b.source.Language == "" {
		return compileAs("python") // many old validators run on either, and one that does not is a JE
	}
	return program, err
}

func isSecondary(language string) bool {
	profile, err := toolchain.Load(language)
	return err == nil && profile.Secondary
}

// buildCheckers compiles the problem's programs, and the first solution beside them. If
// a checker does not compile, that is no error, and goes to j.setupFailure.
func (j *Judge) buildCheckers(ctx context.Context) error {
	builds := j.planCheckers()
	if builds == nil {
		return nil
	}
	o := j.options
	config := o.CheckerConfig
	config.Disk = cmp.Or(config.Disk, checkerDisk+j.roomForLargestTest())
	// Checkers get a runner of their own. In the solutions' runner, an interactor
	// could take the last sandbox and then wait for a solution that has none.
	checkerRunner := runner.New(runner.Options{
		Config: config, CompileLimits: o.CheckerCompileLimits, Concurrency: o.Jobs + 1, CachePrograms: true,
	})
	j.closers = append(j.closers, checkerRunner.Close)

	solutionCtx, dropSolution := context.WithCancel(ctx)
	defer dropSolution()
	build := func(b *checkerBuild) {
		if files := b.source.Files; !b.testlib && (hasFile(files, "build") || hasFile(files, "run")) {
			b.program, b.err = j.buildByScript(ctx, config, b)
		} else {
			b.program, b.err = j.compileChecker(ctx, checkerRunner, b)
		}
		if b.err != nil {
			dropSolution() // no solution will be run
		}
	}
	// All compilers end before any test runs, so that they disturb no figures.
	var compilers sync.WaitGroup
	inTurn := o.CompileInTurn || !j.hostHasMemoryFor(len(builds)+1)
	for _, b := range builds {
		if inTurn {
			build(b)
		} else {
			compilers.Go(func() { build(b) })
		}
	}
	if !inTurn {
		j.compileFirstSolution(solutionCtx)
	}
	compilers.Wait()
	for _, b := range builds {
		if b.pool != nil {
			j.closers = append(j.closers, b.pool.Close)
		}
	}

	for _, b := range builds {
		if failed, ok := errors.AsType[*runner.CompileError](b.err); ok && ctx.Err() == nil {
			j.setupFailure = Result{Verdict: JudgeError, Message: "the " + b.role + " does not compile", CompileOutput: string(failed.Output)}
		} else if b.err != nil {
			return fmt.Errorf("the %s: %w", b.role, b.err)
		}
	}
	return nil
}

// hostHasMemoryFor reports whether so many compilers, with the usual limit or the checkers'
// own, fit in the memory that is free.
func (j *Judge) hostHasMemoryFor(compilers int) bool {
	const usualLimit = 1 << 30
	free, err := cgroup.CallerFreeMemory()
	return err == nil && free/int64(compilers) >= cmp.Or(j.options.CheckerCompileLimits.Memory, usualLimit)
}

// roomForLargestTest returns the most that a test's input, answer and output take in a
// checker's /box, with the output at twice the answer.
func (j *Judge) roomForLargestTest() (size int64) {
	for i := range j.problem.Count() {
		t := j.problem.Test(i)
		size = max(size, t.Input.Size+3*t.Answer.Size)
	}
	return size
}

func (j *Judge) checkerLimits() nsjail.Limits {
	l, stated := j.options.CheckerLimits, j.problem.ValidatorLimits
	l.CPUTime = cmp.Or(l.CPUTime, stated.CPUTime, checkerTime)
	l.Memory = cmp.Or(l.Memory, stated.Memory, checkerMemory)
	l.Output = cmp.Or(l.Output, stated.Output)
	if l.WallTime == 0 && l.CPUTime > 0 {
		l.WallTime = l.CPUTime + time.Second
	}
	return j.withCPUWait(l.WithDefaults())
}

func hasFile(files []nsjail.File, name string) bool {
	return slices.ContainsFunc(files, func(f nsjail.File) bool { return f.Name == name })
}

// A scriptProgram is a validator that is started by its own file called run.
type scriptProgram struct {
	pool  *nsjail.Pool
	files []nsjail.File
}

// buildByScript runs a validator's own build script, if it has one.
func (j *Judge) buildByScript(ctx context.Context, config nsjail.Config, b *checkerBuild) (program, error) {
	files := b.source.Files
	if err := j.checkOwnLanguage("bash"); err != nil {
		return nil, err
	}
	pool, err := nsjail.NewLazyPool(config, j.options.Jobs+1)
	if err != nil {
		return nil, err
	}
	b.pool = pool
	if !hasFile(files, "build") {
		return scriptProgram{pool, files}, nil
	}
	limits := j.options.CheckerCompileLimits
	limits.WallTime = cmp.Or(limits.WallTime, checkerTime)
	limits.Memory = cmp.Or(limits.Memory, checkerMemory)
	// The shell starts it, since that also runs a script that has no #! line.
	cmd := nsjail.Cmd{Args: []string{"sh", "-c", "./build"}, Dir: mount.Box, In: files, Out: []nsjail.File{{Name: "."}}, Limits: j.withCPUWait(limits)}
	run, err := finished(programcache.Build{Config: config, Cmd: cmd}.Run(ctx, func() (nsjail.Result, error) {
		run, err := nsjail.Run(ctx, config, cmd)
		run.Stdout = slices.Concat(run.Stdout, run.Stderr)
		return run, err
	}))
	if err != nil {
		return nil, err
	}
	output := slices.Clip(run.Stdout)
	if run.Status != nsjail.OK {
		return nil, &runner.CompileError{Output: output, Result: run}
	} else if !hasFile(run.Files, "run") {
		return nil, &runner.CompileError{Output: append(output, "build made no file called run\n"...), Result: run}
	}
	return scriptProgram{pool, run.Files}, nil
}

func (s scriptProgram) command(cmd nsjail.Cmd) nsjail.Cmd {
	cmd.Args = slices.Concat([]string{"sh", "-c", `exec ./run "$@"`, "run"}, cmd.Args)
	cmd.In, cmd.Dir = slices.Concat(s.files, cmd.In), mount.Box
	return cmd
}

func (s scriptProgram) Run(ctx context.Context, cmd nsjail.Cmd) (nsjail.Result, error) {
	return s.pool.Run(ctx, s.command(cmd))
}

func (s scriptProgram) Start(ctx context.Context, cmd nsjail.Cmd) (*nsjail.Process, error) {
	return s.pool.Start(ctx, s.command(cmd))
}
