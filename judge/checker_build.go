package judge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/jail/jail/cgroup"
	"github.com/jail/jail/internal/programcache"
	"github.com/jail/jail/nsjail"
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
	err    error
}

// planCheckers sets j.checker and j.interactor as the options and the problem ask, and
// returns what has to be built for them.
func (j *Judge) planCheckers() (builds []*checkerBuild) {
	add := func(role string, source runner.Source, testlib bool) *checker {
		if len(source.Files) == 0 {
			return nil
		}
		c := &checker{role: role, testlib: testlib, limits: j.checkerLimits()}
		builds = append(builds, &checkerBuild{checker: c, source: source})
		return c
	}
	j.checker = add("checker", j.options.Checker, true)
	j.interactor = add("interactor", j.options.Interactor, true)
	if builds != nil {
		return builds
	}
	source := runner.Source{Files: j.problem.Validator}
	if hasFile(source.Files, "__main__.py") {
		source.Entry = "__main__.py"
	}
	if j.problem.Interactive {
		j.interactor = add("validator", source, false)
	} else {
		j.checker = add("validator", source, false)
	}
	return builds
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
			b.program, b.err = j.buildByScript(ctx, config, files)
		} else {
			b.program, b.err = checkerRunner.Compile(ctx, b.source)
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
func (j *Judge) buildByScript(ctx context.Context, config nsjail.Config, files []nsjail.File) (program, error) {
	pool, err := nsjail.NewLazyPool(config, j.options.Jobs+1)
	if err != nil {
		return nil, err
	}
	j.closers = append(j.closers, pool.Close)
	if !hasFile(files, "build") {
		return scriptProgram{pool, files}, nil
	}
	limits := j.options.CheckerCompileLimits
	limits.WallTime = cmp.Or(limits.WallTime, checkerTime)
	limits.Memory = cmp.Or(limits.Memory, checkerMemory)
	// The shell starts it, since that also runs a script that has no #! line.
	cmd := nsjail.Cmd{Args: []string{"sh", "-c", "./build"}, In: files, Out: []nsjail.File{{Name: "."}}, Limits: j.withCPUWait(limits)}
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
	cmd.In = slices.Concat(s.files, cmd.In)
	return cmd
}

func (s scriptProgram) Run(ctx context.Context, cmd nsjail.Cmd) (nsjail.Result, error) {
	return s.pool.Run(ctx, s.command(cmd))
}

func (s scriptProgram) Start(ctx context.Context, cmd nsjail.Cmd) (*nsjail.Process, error) {
	return s.pool.Start(ctx, s.command(cmd))
}
