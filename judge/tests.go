package judge

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/jail/jail/judge/internal/compare"
	"github.com/jail/jail/judge/internal/problem"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

// An input up to this size reaches the solution as a file that it can seek in.
const seekable = 64 << 20

// A program is a compiled solution or checker.
type program interface {
	Run(context.Context, nsjail.Cmd) (nsjail.Result, error)
	Start(context.Context, nsjail.Cmd) (*nsjail.Process, error)
}

// A fault is the problem's, and becomes a JudgeError.
type fault struct{ cause error }

func (f fault) Error() string { return f.cause.Error() }

var errCanceled = errors.New("the run was canceled")

// finished turns a run that was cut short, which has no verdict, into an error.
func finished(run nsjail.Result, err error) (nsjail.Result, error) {
	if err == nil && run.Status == nsjail.Canceled {
		err = errCanceled
	}
	return run, err
}

func (j *Judge) runTest(ctx context.Context, solution *runner.Program, t *problem.Test, limits nsjail.Limits) (result TestResult, err error) {
	cmd := nsjail.Cmd{Args: t.Args, Limits: limits}
	switch cmd.In, err = j.problem.Read(t.Extras); {
	case err != nil:
		err = fault{err}
	case j.interactor != nil:
		result, err = j.interact(ctx, solution, cmd, t)
	case j.checker != nil:
		result, err = j.runAndCheck(ctx, solution, cmd, t)
	default:
		result, err = j.runAndCompare(ctx, solution, cmd, t)
	}
	if f, ok := errors.AsType[fault](err); ok {
		result.Verdict, result.Message, err = JudgeError, f.Error(), nil
	}
	result.Name = t.Name
	return result, err
}

// feed runs a solution on a test's input.
func (j *Judge) feed(ctx context.Context, solution *runner.Program, cmd nsjail.Cmd, t *problem.Test) (nsjail.Result, error) {
	if t.Input.Size <= seekable {
		input, err := j.problem.Bytes(t.Input)
		if err != nil {
			return nsjail.Result{}, fault{err}
		}
		cmd.Stdin = bytes.NewReader(input)
		return finished(solution.Run(ctx, cmd))
	}
	input, err := j.problem.Open(t.Input)
	if err != nil {
		return nsjail.Result{}, fault{err}
	}
	defer input.Close()
	cmd.Stdin = blamed{input}
	return finished(solution.Run(ctx, cmd))
}

// blamed is a reader whose errors are the problem's fault.
type blamed struct{ io.Reader }

func (b blamed) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	if err != nil && err != io.EOF {
		err = fault{fmt.Errorf("read the input: %w", err)}
	}
	return n, err
}

func (j *Judge) runAndCompare(ctx context.Context, solution *runner.Program, cmd nsjail.Cmd, t *problem.Test) (TestResult, error) {
	answer, err := j.problem.Open(t.Answer)
	if err != nil {
		return TestResult{}, fault{err}
	}
	defer answer.Close()
	rules := t.Rules
	if tolerance := j.options.Tolerance; tolerance > 0 {
		rules.Numeric, rules.Absolute, rules.Relative = true, tolerance, tolerance
	}
	comparer := compare.New(answer, rules)
	cmd.Stdout = comparer
	run, err := j.feed(ctx, solution, cmd, t)
	result := outcome(solution, run, cmd.Limits)
	if err != nil || result.Verdict != Accepted {
		return result, err
	}
	difference, err := comparer.Result()
	if err != nil {
		return result, fault{fmt.Errorf("read %s: %w", t.Answer.Path, err)}
	} else if difference == nil {
		return result, j.award(&result, t, ruling{accepted: true})
	}
	result.Verdict, result.Message = WrongAnswer, difference.Message
	result.Expected, result.Got = new(Excerpt(difference.Expected)), new(Excerpt(difference.Got))
	return result, nil
}

func (j *Judge) runAndCheck(ctx context.Context, solution *runner.Program, cmd nsjail.Cmd, t *problem.Test) (TestResult, error) {
	run, err := j.feed(ctx, solution, cmd, t)
	result := outcome(solution, run, cmd.Limits)
	if err != nil || result.Verdict != Accepted {
		return result, err
	}
	ruling, err := j.check(ctx, t, run.Stdout)
	if err == nil {
		err = j.award(&result, t, ruling)
	}
	return result, err
}

// award completes the result of a test that a checker has ruled on.
func (j *Judge) award(result *TestResult, t *problem.Test, r ruling) (err error) {
	if result.Verdict, result.Message = WrongAnswer, r.message; r.accepted {
		result.Verdict = Accepted
	} else if r.message == "" {
		result.Message = "the checker rejected the output"
	}
	if result.points, err = j.problem.TestScore(t, r.accepted, r.score, r.multiplier); err != nil {
		return fault{fmt.Errorf("the validator gave %w", err)}
	}
	return nil
}
