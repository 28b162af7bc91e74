package judge

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/jail/jail/internal/ending"
	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/internal/units"
	"github.com/jail/jail/judge/internal/problem"
	"github.com/jail/jail/nsjail"
)

// What a checker finds in its /box, apart from its own files.
const (
	inputFile   = "judging/input"
	answerFile  = "judging/answer"
	outputFile  = "judging/output"
	feedbackDir = "judging/feedback/"
)

// The exit codes of checkers.
const (
	kattisAccept, kattisReject = 42, 43

	testlibWrong, testlibFormat, testlibDirt, testlibPoints, testlibEOF = 1, 2, 4, 7, 8
)

// A checker is a Kattis output validator, or a testlib checker or interactor.
type checker struct {
	program
	// role is what messages call it.
	role    string
	testlib bool
	limits  nsjail.Limits
}

// A ruling is a checker's decision on one test.
type ruling struct {
	accepted          bool
	message           string
	score, multiplier *float64
}

// command returns the command that runs c on a test that has the given limits. For
// testlib, output is the content of the file that a checker reads and an interactor writes.
func (j *Judge) command(c *checker, t *problem.Test, limits nsjail.Limits, output []byte) (nsjail.Cmd, error) {
	input, inputErr := j.problem.Bytes(t.Input)
	answer, answerErr := j.problem.Bytes(t.Answer)
	if err := errors.Join(inputErr, answerErr); err != nil {
		return nsjail.Cmd{}, problemError{err}
	}
	cmd := nsjail.Cmd{Limits: j.limitsBeside(c, limits), In: []nsjail.File{{Name: inputFile, Data: input}, {Name: answerFile, Data: answer}}}
	if c.testlib {
		cmd.Args = []string{inputFile, outputFile, answerFile}
		cmd.In = append(cmd.In, nsjail.File{Name: outputFile, Data: output})
		return cmd, nil
	}
	cmd.Args = slices.Concat([]string{inputFile, answerFile, feedbackDir}, t.ValidatorArgs)
	cmd.In = append(cmd.In, nsjail.File{Name: feedbackDir + ".keep"}) // makes the directory
	cmd.Out = []nsjail.File{{Name: path.Clean(feedbackDir)}}
	cmd.Stdin = bytes.NewReader(output)
	return cmd, nil
}

func (j *Judge) check(ctx context.Context, t *problem.Test, limits nsjail.Limits, output []byte) (*ruling, error) {
	cmd, err := j.command(j.checker, t, limits, output)
	if err != nil {
		return nil, err
	}
	return j.checker.rule(finished(j.checker.Run(ctx, cmd)))
}

// rule turns the way that a checker ended into its ruling. A checker that failed
// is a fault of the problem.
func (c *checker) rule(run nsjail.Result, err error) (*ruling, error) {
	ran := run.Status != "" && run.Status != nsjail.Canceled
	if err != nil && (ran || errors.Is(err, nsjail.ErrNotExecutable) || errors.Is(err, nsjail.ErrNotFound)) {
		return nil, problemError{fmt.Errorf("the %s failed: %w", c.role, err)}
	} else if err != nil {
		return nil, fmt.Errorf("the %s: %w", c.role, err)
	}
	if run.Status != nsjail.OK && run.Status != nsjail.NonzeroExit {
		return nil, c.failure(run, "")
	} else if c.testlib {
		return c.ruleTestlib(run)
	}
	return c.ruleKattis(run)
}

func (c *checker) failure(run nsjail.Result, remark string) error {
	return problemError{errors.New(withDetail("the "+c.role+" failed: "+ending.Describe(run, c.limits)+remark, lastLine(c.program, run.Stderr)))}
}

func (c *checker) ruleTestlib(run nsjail.Result) (*ruling, error) {
	switch code := run.ExitCode; {
	case code == testlibPoints || bytes.HasPrefix(run.Stderr, []byte("partially correct")):
		return nil, problemError{fmt.Errorf("the %s gave partial points, which are not supported for testlib: %s", c.role, brief(run.Stderr))}
	case toolchain.Crashed(toolchain.ProfileOf(c.program), code, run.Stderr):
		// Many runtimes end a crash with the exit code of a wrong answer.
		return nil, c.failure(run, "")
	case code == 0, code == testlibWrong, code == testlibFormat, code == testlibDirt, code == testlibEOF:
		return &ruling{accepted: code == 0, message: brief(run.Stderr)}, nil
	}
	return nil, c.failure(run, "")
}

func (c *checker) ruleKattis(run nsjail.Result) (*ruling, error) {
	if run.ExitCode != kattisAccept && run.ExitCode != kattisReject {
		return nil, c.failure(run, ", not 42 or 43")
	}
	feedback := map[string][]byte{}
	for _, f := range run.Files {
		feedback[f.Name] = bytes.TrimSpace(f.Data)
	}
	if _, again := feedback[feedbackDir+"nextpass.in"]; again {
		return nil, problemError{errors.New("the validator wrote nextpass.in: multi-pass validation is not supported")}
	}
	r := &ruling{accepted: run.ExitCode == kattisAccept}
	r.message = cmp.Or(brief(feedback[feedbackDir+"judgemessage.txt"]), brief(feedback[feedbackDir+"teammessage.txt"]), brief(run.Stderr))
	for name, to := range map[string]**float64{"score.txt": &r.score, "score_multiplier.txt": &r.multiplier} {
		// Validators commonly open every feedback file, and write to some.
		if text := feedback[feedbackDir+name]; len(text) > 0 && r.accepted {
			value, ok := units.Decimal(text)
			if !ok {
				return nil, problemError{fmt.Errorf("the validator wrote %q to %s, which is no number", brief(text), name)}
			}
			*to = &value
		}
	}
	return r, nil
}
