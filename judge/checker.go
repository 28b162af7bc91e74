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

	nextPassFile = feedbackDir + "nextpass.in"
)

// The exit codes of checkers.
const (
	kattisAccept, kattisReject = 42, 43

	testlibWrong, testlibFormat, testlibDirt, testlibGivesPoints, testlibEOF = 1, 2, 4, 7, 8
)

// A checker is a Kattis output validator, or a testlib checker or interactor.
type checker struct {
	program
	// role is what messages call it.
	role    string
	name    string // of one among several validators
	testlib bool
	// hasTestlibH is true if it was compiled with that header.
	hasTestlibH bool
	limits      nsjail.Limits
}

// A ruling is a checker's decision on one test.
type ruling struct {
	accepted     bool
	message      string
	wholeMessage string // empty unless message is shortened

	// These are a Kattis validator's. nextInput is nil unless it asks for another pass.
	score, multiplier *float64
	nextInput         *problem.Data
	feedback          []nsjail.File

	// points is nil unless a testlib program gave some.
	points *testlibPoints
}

// command returns the command that runs c on a test that has the given limits. For
// testlib, output is the content of the file that a checker reads and an interactor writes.
func (j *Judge) command(c *checker, t *pass, limits nsjail.Limits, output []byte) (nsjail.Cmd, error) {
	input, inputErr := j.problem.Bytes(t.Input)
	answer, answerErr := j.problem.Bytes(t.Answer)
	if err := errors.Join(inputErr, answerErr); err != nil {
		return nsjail.Cmd{}, problemError{err}
	}
	cmd := nsjail.Cmd{Limits: j.limitsBeside(c, limits), In: []nsjail.File{{Name: inputFile, Data: input}, {Name: answerFile, Data: answer}}}
	if c.testlib {
		cmd.Args = []string{inputFile, outputFile, answerFile}
		if c != j.interactor && len(j.options.Checker.Files) == 0 {
			cmd.Args = append(cmd.Args, t.CheckerArgs...)
		}
		cmd.In = append(cmd.In, nsjail.File{Name: outputFile, Data: output})
		return cmd, nil
	}
	cmd.Args = slices.Concat([]string{inputFile, answerFile, feedbackDir}, t.ValidatorArgs)
	cmd.In = append(cmd.In, nsjail.File{Name: feedbackDir + ".keep"}) // makes the directory
	cmd.In = append(cmd.In, t.feedback...)
	cmd.Out = []nsjail.File{{Name: path.Clean(feedbackDir)}}
	cmd.Stdin = bytes.NewReader(output)
	return cmd, nil
}

// check returns the first rejection of an output. If all accept it, the ruling is that of
// the last to give a score, or else of the last.
func (j *Judge) check(ctx context.Context, t *pass, limits nsjail.Limits, output []byte) (decider *ruling, _ error) {
	for _, c := range j.checkers {
		if t.Validator != "" && !c.testlib && c.name != t.Validator {
			continue
		}
		cmd, err := j.command(c, t, limits, output)
		if err != nil {
			return nil, err
		}
		r, err := c.rule(finished(c.Run(ctx, cmd)))
		if err != nil || !r.accepted {
			return r, err
		} else if decider == nil || decider.score == nil || r.score != nil {
			decider = r
		}
	}
	return decider, nil
}

// rule turns the way that a checker ended into its ruling.
func (c *checker) rule(run nsjail.Result, err error) (*ruling, error) {
	if err := c.checkEnding(run, err); err != nil {
		return nil, err
	} else if c.testlib {
		return c.ruleTestlib(run)
	}
	return c.ruleKattis(run)
}

// checkEnding fails unless c exited by itself. A checker that failed is a fault of the problem.
func (c *checker) checkEnding(run nsjail.Result, err error) error {
	ran := run.Status != "" && run.Status != nsjail.Canceled
	if err != nil && (ran || errors.Is(err, nsjail.ErrNotExecutable) || errors.Is(err, nsjail.ErrNotFound)) {
		return problemError{fmt.Errorf("the %s failed: %w", c.role, err)}
	} else if err != nil {
		return fmt.Errorf("the %s: %w", c.role, err)
	} else if run.Status != nsjail.OK && run.Status != nsjail.NonzeroExit {
		return c.failure(run, "")
	}
	return nil
}

func (c *checker) failure(run nsjail.Result, remark string) error {
	return problemError{errors.New(withDetail("the "+c.role+" failed: "+ending.Describe(run, c.limits)+remark, lastLine(c.program, run.Stderr)))}
}

func isRejection(code int) bool {
	return code == testlibWrong || code == testlibFormat || code == testlibDirt || code == testlibEOF
}

func (c *checker) ruleTestlib(run nsjail.Result) (*ruling, error) {
	switch code, points := run.ExitCode, c.pointsOf(run); {
	case points != nil:
		return &ruling{accepted: true, message: brief(run.Stderr), points: points}, nil
	case code == testlibGivesPoints:
		return nil, c.failure(run, ", which is for points, but it gave no number")
	case toolchain.Crashed(toolchain.ProfileOf(c.program), code, run.Stderr):
		// Many runtimes end a crash with the exit code of a wrong answer.
		return nil, c.failure(run, "")
	case code == 0, isRejection(code):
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
		feedback[f.Name] = f.Data
	}
	r := &ruling{accepted: run.ExitCode == kattisAccept}
	if input, again := feedback[nextPassFile]; again && !r.accepted {
		return nil, problemError{errors.New("the validator wrote nextpass.in, but rejected the output")}
	} else if again {
		r.nextInput = &problem.Data{Bytes: input, Size: int64(len(input))}
		r.feedback = slices.DeleteFunc(run.Files, func(f nsjail.File) bool { return f.Name == nextPassFile })
	}
	message := feedback[feedbackDir+"judgemessage.txt"]
	r.message = cmp.Or(brief(message), brief(feedback[feedbackDir+"teammessage.txt"]), brief(run.Stderr))
	if len(message) > maxMessage {
		r.wholeMessage = string(message)
	}
	for name, to := range map[string]**float64{"score.txt": &r.score, "score_multiplier.txt": &r.multiplier} {
		// Validators commonly open every feedback file, and write to some.
		if text := bytes.TrimSpace(feedback[feedbackDir+name]); len(text) > 0 && r.accepted {
			value, ok := units.Decimal(text)
			if !ok {
				return nil, problemError{fmt.Errorf("the validator wrote %q to %s, which is no number", brief(text), name)}
			}
			*to = &value
		}
	}
	return r, nil
}
