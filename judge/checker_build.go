package judge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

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

// buildCheckers compiles what the options and the problem ask for. If one does
// not compile, that is no error, and goes to j.setupFailure.
func (j *Judge) buildCheckers(ctx context.Context) (err error) {
	o, p := j.options, j.problem
	if len(o.Checker.Files)+len(o.Interactor.Files)+len(p.Validator) == 0 {
		return nil
	}
	config := o.CheckerConfig
	config.Disk = cmp.Or(config.Disk, checkerDisk+j.roomForLargestTest())
	// Checkers get a runner of their own. In the solutions' runner, an interactor
	// could take the last sandbox and then wait for a solution that has none.
	checkerRunner := runner.New(runner.Options{Config: config, CompileLimits: o.CheckerCompileLimits, Concurrency: o.Jobs + 1})
	j.closers = append(j.closers, checkerRunner.Close)

	limits := j.checkerLimits()
	build := func(role string, source runner.Source, testlib bool) *checker {
		if len(source.Files) == 0 || err != nil {
			return nil
		}
		c := &checker{role: role, testlib: testlib, limits: limits}
		if !testlib && (hasFile(source.Files, "build") || hasFile(source.Files, "run")) {
			c.program, err = j.buildByScript(ctx, config, source.Files)
		} else {
			c.program, err = checkerRunner.Compile(ctx, source)
		}
		if failed, ok := errors.AsType[*runner.CompileError](err); ok && ctx.Err() == nil {
			j.setupFailure = Result{Verdict: JudgeError, Message: "the " + role + " does not compile", CompileOutput: string(failed.Output)}
			err = nil
		} else if err != nil {
			err = fmt.Errorf("the %s: %w", role, err)
		}
		return c
	}
	j.checker = build("checker", o.Checker, true)
	j.interactor = build("interactor", o.Interactor, true)
	if j.checker != nil || j.interactor != nil {
		return err
	}
	source := runner.Source{Files: p.Validator}
	if hasFile(source.Files, "__main__.py") {
		source.Entry = "__main__.py"
	}
	validator := build("validator", source, false)
	if p.Interactive {
		j.interactor = validator
	} else {
		j.checker = validator
	}
	return err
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
	pool, err := nsjail.NewPool(config, j.options.Jobs+1)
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
	run, err := finished(pool.Run(ctx, nsjail.Cmd{
		Args: []string{"sh", "-c", "./build"}, In: files, Out: []nsjail.File{{Name: "."}}, Limits: j.withCPUWait(limits),
	}))
	if err != nil {
		return nil, err
	}
	output := slices.Concat(run.Stdout, run.Stderr)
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
