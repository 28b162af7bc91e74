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

func (j *Judge) runTest(ctx context.Context, solution *readySolution, t *problem.Test, limits nsjail.Limits) (TestResult, error) {
	e := j.runPasses(ctx, solution, t, limits)
	if e.inputPiped && e.err == nil && !e.acceptedSoFar() {
		// The solution may have failed only because it could not seek in its input or map it.
		e.err = fmt.Errorf("%w: it had no room for a copy of the input of %s, and the solution failed on a pipe",
			nsjail.ErrOverloaded, units.FormatSize(t.Input.Size))
	}
	if e.acceptedSoFar() {
		e.err = j.awardPoints(&e, t)
	}
	result, err := e.decide()
	result.Name = t.Name
	return result, err
}

func (j *Judge) gatherEvidence(ctx context.Context, solution *readySolution, t *pass, limits nsjail.Limits) evidence {
	extras, err := j.problem.Read(t.Extras)
	if err != nil {
		return evidence{err: problemError{err}}
	}
	cmd := nsjail.Cmd{Args: t.Args, Env: j.options.Env, In: extras, Limits: limits}
	var e evidence
	var output []byte
	switch {
	case solution.outputs != nil:
		e, output = solution.outputs.outputFor(t, limits)
	case j.interactor != nil:
		return j.interact(ctx, solution.Program, cmd, t)
	case j.problem.OutputFile != "":
		e, output = j.runWithOutputFile(ctx, solution.Program, cmd, t)
	case j.checkers == nil:
		return j.compare(t, func(stdout io.Writer) evidence {
			cmd.Stdout = stdout
			e, _ := j.runOnInput(ctx, solution.Program, cmd, t)
			return e
		})
	default:
		var run nsjail.Result
		e, run = j.runOnInput(ctx, solution.Program, cmd, t)
		output = run.Stdout
	}
	switch {
	case e.checker != nil || !e.acceptedSoFar():
	case j.checkers == nil:
		return j.compare(t, func(to io.Writer) evidence {
			_, _ = to.Write(output) // the comparer keeps its own error
			return e
		})
	default:
		e.checker, e.err = j.check(ctx, t, limits, output)
	}
	return e
}

// runOnInput runs a solution on a test's input, and returns its part of the evidence
// with what it wrote.
func (j *Judge) runOnInput(ctx context.Context, solution *runner.Program, cmd nsjail.Cmd, t *pass) (evidence, nsjail.Result) {
	large := &stream.Sized{Size: t.Input.Size}
	if t.Input.Size <= stream.SmallInput || j.problem.InputFile != "" {
		input, err := j.problem.Bytes(t.Input)
		if err != nil {
			return evidence{err: problemError{err}}, nsjail.Result{}
		}
		if j.problem.InputFile != "" {
			cmd.In = append(cmd.In, nsjail.File{Name: j.problem.InputFile, Data: input})
		} else {
			cmd.Stdin = bytes.NewReader(input)
		}
	} else {
		// The sandbox's copy is the only one in memory.
		input, err := j.problem.Open(t.Input)
		if err != nil {
			return evidence{err: problemError{err}}, nsjail.Result{}
		}
		defer input.Close()
		large.Reader = inputReader{input}
		cmd.Stdin = large
	}
	run, err := finished(solution.Run(ctx, cmd))
	return evidence{err: err, solution: outcome(solution, run, cmd.Limits), inputPiped: large.Piped}, run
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

// compare holds an output against the answer by tokens, as produce writes it.
func (j *Judge) compare(t *pass, produce func(io.Writer) evidence) evidence {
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
	var output io.Writer = comparer
	if t.Answer.Size <= promptAnswer {
		output = stream.Prompt{Writer: comparer}
	}
	e := produce(output)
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
