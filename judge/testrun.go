package judge

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/jail/jail/internal/sandbox/stream"
	"github.com/jail/jail/internal/units"
	"github.com/jail/jail/judge/internal/compare"
	"github.com/jail/jail/judge/internal/problem"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

// promptAnswer is the size of an answer that Problem.Open holds in memory, and that is
// compared in so little time that the watchdog may do it.
const promptAnswer = 64 << 10

// A program is a compiled solution or checker.
type program interface {
	Run(context.Context, nsjail.Cmd) (nsjail.Result, error)
	Start(context.Context, nsjail.Cmd) (*nsjail.Process, error)
}

// A problemError is a fault of the problem or its checker. It becomes a JudgeError,
// where any other error ends the judging.
type problemError struct{ cause error }

func (e problemError) Error() string { return e.cause.Error() }

var errCanceled = errors.New("the run was canceled")

// finished turns a run that was cut short, which has no verdict, into an error.
func finished(run nsjail.Result, err error) (nsjail.Result, error) {
	if err == nil && run.Status == nsjail.Canceled {
		err = errCanceled
	}
	return run, err
}

func (j *Judge) runTest(ctx context.Context, solution *runner.Program, t *problem.Test, limits nsjail.Limits) (TestResult, error) {
	e := j.gatherEvidence(ctx, solution, t, limits)
	if e.inputPiped && e.err == nil && !e.acceptedSoFar() {
		// The solution may have failed only because it could not seek in its input or map it.
		e.err = fmt.Errorf("%w: it had no room for a copy of the input of %s, and the solution failed on a pipe",
			nsjail.ErrOverloaded, units.FormatSize(t.Input.Size))
	}
	if e.acceptedSoFar() {
		e.solution.points, e.err = j.pointsFor(t, e.lastRuling())
	}
	result, err := e.decide()
	result.Name = t.Name
	return result, err
}

func (j *Judge) gatherEvidence(ctx context.Context, solution *runner.Program, t *problem.Test, limits nsjail.Limits) evidence {
	extras, err := j.problem.Read(t.Extras)
	if err != nil {
		return evidence{err: problemError{err}}
	}
	cmd := nsjail.Cmd{Args: t.Args, Env: j.options.Env, In: extras, Limits: limits}
	switch {
	case j.interactor != nil:
		return j.interact(ctx, solution, cmd, t)
	case j.checker != nil:
		return j.runAndCheck(ctx, solution, cmd, t)
	}
	return j.runAndCompare(ctx, solution, cmd, t)
}

// runOnInput runs a solution on a test's input, and returns its part of the evidence
// with what it wrote.
func (j *Judge) runOnInput(ctx context.Context, solution *runner.Program, cmd nsjail.Cmd, t *problem.Test) (e evidence, stdout []byte) {
	large := &stream.Sized{Size: t.Input.Size}
	if t.Input.Size <= stream.SmallInput {
		input, err := j.problem.Bytes(t.Input)
		if err != nil {
			return evidence{err: problemError{err}}, nil
		}
		cmd.Stdin = bytes.NewReader(input)
	} else {
		// The sandbox's copy is the only one in memory.
		input, err := j.problem.Open(t.Input)
		if err != nil {
			return evidence{err: problemError{err}}, nil
		}
		defer input.Close()
		large.Reader = inputReader{input}
		cmd.Stdin = large
	}
	run, err := finished(solution.Run(ctx, cmd))
	return evidence{err: err, solution: outcome(solution, run, cmd.Limits), inputPiped: large.Piped}, run.Stdout
}

// inputReader is a reader whose errors are the problem's fault.
type inputReader struct{ io.Reader }

func (r inputReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && err != io.EOF {
		err = problemError{fmt.Errorf("read the input: %w", err)}
	}
	return n, err
}

func (j *Judge) runAndCompare(ctx context.Context, solution *runner.Program, cmd nsjail.Cmd, t *problem.Test) evidence {
	answer, err := j.problem.Open(t.Answer)
	if err != nil {
		return evidence{err: problemError{err}}
	}
	defer answer.Close()
	rules := t.Rules
	if tolerance := j.options.Tolerance; tolerance > 0 {
		rules.Numeric, rules.Absolute, rules.Relative = true, tolerance, tolerance
	}
	comparer := compare.New(answer, rules)
	cmd.Stdout = comparer
	if t.Answer.Size <= promptAnswer {
		cmd.Stdout = stream.Prompt{Writer: comparer}
	}
	e, _ := j.runOnInput(ctx, solution, cmd, t)
	if !e.acceptedSoFar() {
		return e
	}
	difference, err := comparer.Result()
	if err != nil {
		e.err = problemError{fmt.Errorf("read %s: %w", t.Answer.Path, err)}
	} else if difference != nil {
		e.checker = &ruling{message: difference.Message}
		e.solution.Expected, e.solution.Got = new(Excerpt(difference.Expected)), new(Excerpt(difference.Got))
	}
	return e
}

func (j *Judge) runAndCheck(ctx context.Context, solution *runner.Program, cmd nsjail.Cmd, t *problem.Test) evidence {
	e, stdout := j.runOnInput(ctx, solution, cmd, t)
	if e.acceptedSoFar() {
		e.checker, e.err = j.check(ctx, t, cmd.Limits, stdout)
	}
	return e
}

// pointsFor returns what a test earns that r has accepted.
func (j *Judge) pointsFor(t *problem.Test, r *ruling) (float64, error) {
	points, err := j.problem.TestScore(t, true, r.score, r.multiplier)
	if err != nil {
		return 0, problemError{fmt.Errorf("the validator gave %w", err)}
	}
	return points, nil
}
