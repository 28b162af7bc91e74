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
// What the runner's Config grants, the solution sees: a problem in it is refused.
package judge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"time"

	"github.com/jail/jail/internal/problem"
	"github.com/jail/jail/internal/units"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

const (
	defaultCPUTime = 2 * time.Second
	defaultMemory  = 256 << 20
	defaultOutput  = 64 << 20
	maxJobs        = 1000
)

// ErrLooseChecker means that a checker lies among plain pairs, and that Options
// set none of Checker, NoChecker and Tolerance. Comparing tokens could reject
// right answers.
var ErrLooseChecker = errors.New("looks like a checker")

// Options override what a problem says. The zero value overrides nothing.
type Options struct {
	// Limits bound each test. Zero CPUTime means the problem's, or one derived from
	// its example solutions, or 2 seconds. Zero Memory and Output mean the
	// problem's, or 256 MiB and at least 64 MiB. Zero WallTime means twice CPUTime
	// and a second, and more if Jobs outnumber the CPUs. Zero Stack means Memory.
	Limits nsjail.Limits
	// Tolerance accepts numbers within this absolute or relative error. Zero leaves
	// the comparison as the problem has it.
	Tolerance float64
	// Checker and Interactor follow testlib's conventions. With no Files, the
	// problem's own way of checking holds.
	Checker, Interactor runner.Source
	// NoChecker passes over a file such as checker.cpp among plain pairs. False
	// makes that an [ErrLooseChecker].
	NoChecker bool
	// CheckerConfig is the base of the sandboxes for checkers, which the Judge
	// makes itself if it needs any. The zero value is the default sandbox, with
	// 2 GiB of Disk for the test's files.
	CheckerConfig nsjail.Config
	// CheckerLimits bound each run of a checker, an interactor or the problem's
	// validator. Zero CPUTime, Memory and Output mean the problem's, or 60 seconds,
	// 2 GiB and 64 MiB. Zero WallTime means CPUTime and a second; an interactor's
	// counts from when the solution has ended.
	CheckerLimits nsjail.Limits
	// CheckerCompileLimits bound their compilers. Zero fields are the language's own.
	CheckerCompileLimits nsjail.Limits

	// Jobs is how many tests of a solution run at once, given a runner with as
	// much Concurrency. Zero means 1.
	Jobs int
	// FailFast ends a solution's result with its first failed test. False runs all.
	FailFast bool
	// Progress is called for each test, in order, on the goroutine that called the
	// Judge. Nil reports nothing.
	Progress func(Progress)
}

// Progress says that one more test has been judged.
type Progress struct {
	// Solution is the result's, and may be empty.
	Solution string
	// Done counts the solution's tests so far, this one included, and Total the
	// problem's. Neither is zero.
	Done, Total int
	// Test is the one that has just been judged, and never zero.
	Test TestResult
}

// A Judge is a problem that is ready for solutions. It is safe for concurrent use.
type Judge struct {
	runner  *runner.Runner
	problem *problem.Problem
	options Options
	limits  nsjail.Limits

	checker, interactor *checker
	closers             []func() error

	// fault, if it has a verdict, is every solution's result.
	fault Result
	// timed holds the results of the example solutions that set the time limit.
	timed map[string]Result
}

// New compiles the problem's checker, and runs its example solutions if the time
// limit has to be derived. With neither it starts no sandbox. The caller must
// Close the Judge, which leaves r and p open.
func New(ctx context.Context, r *runner.Runner, p *Problem, options Options) (*Judge, error) {
	options.Jobs = cmp.Or(options.Jobs, 1)
	j := &Judge{runner: r, problem: p.p, options: options}
	if err := j.validate(); err != nil {
		return nil, err
	}
	err := j.buildCheckers(ctx)
	cpuTime := cmp.Or(options.Limits.CPUTime, j.problem.Limits.CPUTime)
	if err == nil && cpuTime == 0 && j.fault.Verdict == "" {
		cpuTime, err = j.deriveTimeLimit(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, j.Close())
	}
	j.limits = j.limitsFor(cmp.Or(cpuTime, defaultCPUTime))
	return j, nil
}

func (j *Judge) validate() error {
	o, p := j.options, j.problem
	hasInteractor := len(o.Interactor.Files) > 0
	switch {
	case len(p.Tests) == 0:
		return errors.New("the problem has no tests")
	case o.Jobs < 1 || o.Jobs > maxJobs:
		return fmt.Errorf("the number of jobs must be between 1 and %d", maxJobs)
	case !(o.Tolerance >= 0) || math.IsInf(o.Tolerance, 0):
		return fmt.Errorf("the tolerance is %v: it must be a small positive number, such as 1e-6", o.Tolerance)
	case o.Tolerance > 0 && (hasInteractor || len(o.Checker.Files) > 0 || p.Validator != nil):
		return errors.New("a tolerance does not apply to a problem with a checker, which decides for itself")
	case o.NoChecker && (len(o.Checker.Files) > 0 || p.Validator != nil):
		return errors.New("only a checker that lies unnamed among plain pairs can be passed over")
	case p.LooseChecker != "" && len(o.Checker.Files) == 0 && !o.NoChecker && o.Tolerance == 0:
		return fmt.Errorf("problem %s: %s %w", p.Path, p.LooseChecker, ErrLooseChecker)
	case p.Interactive && len(o.Checker.Files) > 0 && !hasInteractor:
		return errors.New("the problem's interactive validator leaves no output for a checker")
	}
	for _, t := range p.Tests {
		if t.Answer.Missing && !hasInteractor {
			return fmt.Errorf("problem %s: the input %s has no answer", p.Path, t.Input.Path)
		}
	}
	return j.checkHidden()
}

func (j *Judge) limitsFor(cpuTime time.Duration) nsjail.Limits {
	l := j.options.Limits
	l.CPUTime = cpuTime
	l.Memory = cmp.Or(l.Memory, j.problem.Limits.Memory, defaultMemory)
	if l.Output = cmp.Or(l.Output, j.problem.Limits.Output); l.Output == 0 {
		l.Output = defaultOutput
		for _, t := range j.problem.Tests {
			l.Output = max(l.Output, 2*t.Answer.Size)
		}
	}
	if l.Stack == 0 && l.Memory > 1<<30 {
		l.Stack = l.Memory // the sandbox's default stops short of this
	}
	if l.WallTime == 0 && cpuTime > 0 {
		l.WallTime = j.wallTime(cpuTime, 2)
	}
	return l.WithDefaults()
}

// wallTime allows a multiple of cpuTime and a second. That is stretched by the
// tests that may share a CPU, so that waiting for one does not become a verdict.
func (j *Judge) wallTime(cpuTime time.Duration, factor time.Duration) time.Duration {
	sharing := (j.options.Jobs-1)/runtime.GOMAXPROCS(0) + 1
	return (factor*cpuTime + time.Second) * time.Duration(sharing)
}

// Limits returns those that each test runs under.
func (j *Judge) Limits() nsjail.Limits { return j.limits }

// Close releases the checkers' sandboxes.
func (j *Judge) Close() (err error) {
	for _, release := range j.closers {
		err = errors.Join(err, release())
	}
	return err
}

// Run judges a solution. The name is only for the result. A language that is
// unknown or not installed is an error, as the runner reports it.
func (j *Judge) Run(ctx context.Context, name string, solution runner.Source) (Result, error) {
	if err := j.checkApart(solution); err != nil {
		return Result{}, err
	}
	return j.run(ctx, name, solution, plan{limits: j.limits, stop: j.stopsAt})
}

func (j *Judge) stopsAt(t TestResult) bool { return j.options.FailFast && t.Verdict != Accepted }

func (j *Judge) run(ctx context.Context, name string, solution runner.Source, plan plan) (Result, error) {
	result := j.fault
	if result.Solution, result.Tests = name, []TestResult{}; result.Verdict != "" {
		return result, nil
	}
	if limit := j.problem.CodeLimit; limit > 0 && sizeOf(solution) > limit {
		result.Verdict, result.Message = CompileError, "the source is over the problem's limit of "+units.FormatSize(limit)
		return result, nil
	}
	solution.Hidden = append(j.secrets(), solution.Hidden...)
	program, err := j.runner.Compile(ctx, solution)
	if ctx.Err() != nil {
		return Result{}, context.Cause(ctx)
	} else if failed, ok := errors.AsType[*runner.CompileError](err); ok {
		result.Verdict, result.CompileOutput = CompileError, string(failed.Output)
		return result, nil
	} else if err != nil {
		return Result{}, err
	}
	result.CompileOutput = string(program.CompileOutput())
	if result.Tests, err = j.runTests(ctx, name, program, plan); err != nil {
		return Result{}, err
	}
	j.conclude(&result)
	return result, nil
}

// conclude gives a result the verdict and score of its tests.
func (j *Judge) conclude(r *Result) {
	r.Verdict, r.Score = Accepted, nil
	for _, t := range r.Tests {
		if r.Verdict == Accepted || t.Verdict == JudgeError {
			r.Verdict = t.Verdict
		}
	}
	if j.problem.Groups == nil || r.Verdict == JudgeError || len(r.Tests) < len(j.problem.Tests) {
		return
	}
	groups, err := j.groupScores(r.Tests)
	if err != nil {
		r.Verdict, r.Message = JudgeError, err.Error()
		return
	}
	scores := make([]Score, len(groups))
	for i, g := range groups {
		if scores[i] = (Score{Name: g.Name, Points: g.Score}); !math.IsInf(g.Max, 0) {
			scores[i].Max = g.Max
		}
	}
	r.Score = &Score{Points: scores[0].Points, Max: scores[0].Max, Groups: append([]Score(nil), scores[1:]...)}
}

func (j *Judge) groupScores(tests []TestResult) ([]problem.GroupScore, error) {
	outcomes := make([]problem.Outcome, len(tests))
	for i, t := range tests {
		if outcomes[i] = (problem.Outcome{Passed: true, Score: t.points}); t.Verdict != Accepted {
			points, _ := j.problem.TestScore(&j.problem.Tests[i], false, nil, nil) // only a validator's score can be wrong
			outcomes[i] = problem.Outcome{Score: points}
		}
	}
	return j.problem.Score(outcomes)
}
