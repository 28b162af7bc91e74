// Package judge runs a solution against a problem's tests and gives verdicts.
//
//	problem := judge.NewProblem([]judge.Test{{Input: []byte("1 2\n"), Answer: []byte("3\n")}})
//	j, err := judge.New(ctx, r, problem, judge.Options{}) // r is a *runner.Runner
//	defer j.Close()
//	result, err := j.Run(ctx, "sum.c", runner.Source{Files: []nsjail.File{{Host: "sum.c"}}})
//
// A solution is compiled once, and each test runs in a fresh sandbox that holds
// only that test's input. Checkers are confined too, in sandboxes of their own.
//
// What the solution or the problem did is a [Result]. An error means that a
// sandbox failed, the context ended, or the request made no sense.
//
// Time spent waiting for a CPU is held against no solution, checker or compiler. If
// the host has too little CPU time or memory to finish one, the error wraps
// [nsjail.ErrOverloaded], and the call may be made again.
//
// A solution sees whatever the runner's Config grants, so a problem that lies within
// such a grant, or within its RootFS, is refused.
package judge

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/internal/units"
	"github.com/jail/jail/judge/internal/problem"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

// A Judge is a problem that is ready for solutions. It is safe for concurrent use.
type Judge struct {
	runner  *runner.Runner
	problem *problem.Problem
	options Options
	limits  nsjail.Limits
	// freeCPUs holds those of Options.JobCPUs that no test has. It is nil without any.
	freeCPUs chan string

	// checkers must all accept an output. Only a legacy Kattis package has more than one.
	checkers []*checker
	// scorer is such a package's custom grader.
	interactor, scorer *checker
	closers            []func() error
	// first is what New made of Options.FirstSolution, until Run takes it.
	first atomic.Pointer[compiled]

	// setupFailure has a verdict if the problem cannot judge anything, as when its
	// checker does not compile. It is then every solution's result.
	setupFailure Result
	// trialResults holds the results of the example solutions that set the time limit.
	trialResults map[string]Result
	warnings     []string
}

// New compiles the problem's checker, and runs its example solutions if the time
// limit has to be derived. With neither it starts no sandbox. The caller must
// Close the Judge, which leaves r and p open.
func New(ctx context.Context, r *runner.Runner, p *Problem, options Options) (*Judge, error) {
	options.Jobs = cmp.Or(options.Jobs, min(len(options.JobCPUs), maxJobs), 1)
	j := &Judge{runner: r, problem: p.p, options: options, freeCPUs: queueOf(options.JobCPUs)}
	if err := j.applyOptions(); err != nil {
		return nil, err
	}
	if err := j.validate(); err != nil {
		return nil, err
	}
	err := j.buildCheckers(ctx)
	cpuTime := cmp.Or(options.Limits.CPUTime, j.problem.Limits.CPUTime)
	if err == nil && cpuTime == 0 && !j.problem.OutputOnly && j.setupFailure.Verdict == "" {
		cpuTime, err = j.deriveTimeLimit(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, j.Close())
	}
	j.limits = j.limitsFor(cmp.Or(cpuTime, defaultCPUTime))
	return j, nil
}

// Limits returns those that each test runs under.
func (j *Judge) Limits() nsjail.Limits { return j.limits }

// Warnings say why a derived time limit may be wrong. They hold names of the problem's choosing.
func (j *Judge) Warnings() []string { return slices.Clone(j.warnings) }

// Fault says why every solution would get JudgeError, as when the checker does not compile
// or is a script with a syntax error. It is empty if no such cause is found.
func (j *Judge) Fault(ctx context.Context) (string, error) {
	if failure := j.setupFailure; failure.Verdict != "" {
		return strings.TrimSpace(failure.Message + "\n" + failure.CompileOutput), nil
	}
	for _, c := range append([]*checker{j.interactor, j.scorer}, j.checkers...) {
		if c == nil {
			continue
		} else if script, ok := c.program.(*runner.Program); ok {
			err := script.CheckSyntax(ctx)
			if failed, ok := errors.AsType[*runner.CompileError](err); ok {
				return "the " + c.role + " has a syntax error\n" + strings.TrimSpace(string(failed.Output)), nil
			} else if err != nil {
				return "", err
			}
		}
	}
	return "", nil
}

// Close releases the checkers' sandboxes.
func (j *Judge) Close() (err error) {
	for _, release := range j.closers {
		err = errors.Join(err, release())
	}
	return err
}

// Run judges a solution. The name is only for the result. A language that is
// unknown or not installed is an error, as the runner reports it, and so is a
// [runner.ErrBadSource].
func (j *Judge) Run(ctx context.Context, name string, solution runner.Source) (Result, error) {
	if err := j.checkNoTestsWithin(solution); err != nil {
		return Result{}, err
	}
	return j.run(ctx, name, solution, plan{limits: j.limits, stop: j.failsFast, omitTests: j.options.OmitTests})
}

// A plan says how a solution's tests are run.
type plan struct {
	limits nsjail.Limits
	// stop reports whether a test is the last one wanted.
	stop func(TestResult) bool
	// omitTests leaves Result.Tests empty.
	omitTests bool
	// example is nil unless the solution is one of the problem's own.
	example *problem.Submission
}

func (j *Judge) failsFast(t TestResult) bool { return j.options.FailFast && t.Verdict != Accepted }

func (j *Judge) run(ctx context.Context, name string, solution runner.Source, plan plan) (Result, error) {
	result := j.setupFailure
	result.Solution = name
	result.Tests = []TestResult{}
	if result.Verdict != "" {
		return result, nil
	}
	if j.overCodeLimit(solution) {
		result.Verdict, result.Message = CompileError, "the source is over the problem's limit of "+units.FormatSize(j.problem.CodeLimit)
		return result, nil
	}
	program, err := j.compile(ctx, solution, plan.example != nil)
	if ctx.Err() != nil {
		return Result{}, context.Cause(ctx)
	} else if failed, ok := errors.AsType[*runner.CompileError](err); ok {
		result.Verdict, result.CompileOutput = CompileError, string(failed.Output)
		return result, nil
	} else if fault, ok := errors.AsType[problemError](err); ok {
		result.Verdict, result.Message = JudgeError, fault.Error()
		return result, nil
	} else if err != nil {
		return Result{}, err
	}
	if program.outputs == nil {
		result.CompileOutput = string(program.CompileOutput())
	}
	result.Limits = j.stretched(plan.limits, program.timeFactor)
	sum := totals{problem: j.problem}
	for test, err := range j.runTests(ctx, program, result.Limits) {
		if err != nil {
			return Result{}, err
		}
		// A script that cannot be parsed fails at once, so one that works never pays for the check.
		if sum.count == 0 && test.Verdict == RuntimeError {
			err := checkSyntax(ctx, program.Program)
			if failed, ok := errors.AsType[*runner.CompileError](err); ok {
				result.Verdict, result.CompileOutput = CompileError, string(failed.Output)
				return result, nil
			} else if fault, ok := errors.AsType[*toolchain.IncludedError](err); ok {
				result.Verdict, result.Message, result.CompileOutput = JudgeError, fault.Error(), string(fault.Output)
				return result, nil
			} else if err != nil {
				return Result{}, err
			}
		}
		if plan.example == nil || !plan.example.ExpectsMessage() {
			test.wholeMessage = ""
		}
		sum.add(test)
		if !plan.omitTests {
			result.Tests = append(slices.Grow(result.Tests, j.problem.Count()-len(result.Tests)), test)
		}
		j.reportProgress(ctx, Progress{name, sum.count, j.problem.Count(), test})
		if plan.stop(test) {
			break
		}
	}
	return j.withTotals(ctx, result, &sum)
}
