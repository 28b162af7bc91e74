package judge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jail/jail/internal/ending"
	"github.com/jail/jail/internal/overrun"
	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/judge/internal/problem"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/profiles"
)

// runExample judges one of the package's own solutions. If this host lacks its language, it
// is run in the one of which that is a variant, as Python is for PyPy, or else skipped.
func (j *Judge) runExample(ctx context.Context, s problem.Submission, plan plan) (Result, error) {
	if s.Fault != nil {
		return Result{Solution: s.Name, Verdict: CompileError, Message: s.Fault.Error(), Tests: []TestResult{}}, nil
	}
	plan.example = &s
	result, err := j.run(ctx, s.Name, sourceOf(s.Program), plan)
	if errors.Is(err, profiles.ErrNotInstalled) || errors.Is(err, profiles.ErrUnknown) {
		if names := namesOf(s.Language); names[len(names)-1] != names[0] {
			s.Language = names[len(names)-1]
			return j.runExample(ctx, s, plan)
		}
		return Result{Solution: s.Name, Verdict: Skipped, Message: err.Error(), Tests: []TestResult{}}, nil
	} else if message, ok := toolchain.UnusableSource(err); ok {
		// One odd example must not keep the others, or anybody's solution, from being judged.
		return Result{Solution: s.Name, Verdict: CompileError, Message: message, Tests: []TestResult{}}, nil
	} else if err != nil {
		return Result{}, fmt.Errorf("submissions/%s: %w", s.Name, err)
	}
	return result, nil
}

// examples returns the package's solutions. It refuses a path as a language,
// which would let a package write its own grants.
func (j *Judge) examples() ([]problem.Submission, error) {
	all, err := j.problem.Submissions()
	for _, s := range all {
		if strings.ContainsAny(s.Language, "/.") {
			return nil, fmt.Errorf("submissions.yaml: %q is not the name of a language", s.Language)
		}
	}
	return all, err
}

// Review judges the solutions in the problem's submissions directory, and hands over
// each result in their order. They share the jobs as in [Judge.RunAll]. [Result.Unexpected]
// marks those that differ from what their directory promises. An error from report ends it.
//
// A solution that an overloaded host keeps from being judged is reported as a
// JudgeError. Review goes on to the rest, and then returns [nsjail.ErrOverloaded].
func (j *Judge) Review(ctx context.Context, report func(Result) error) error {
	examples, err := j.examples()
	if err != nil {
		return err
	} else if len(examples) == 0 {
		return errors.New("the problem has no solutions of its own, in submissions/accepted and the like: name one to judge")
	}
	var overloaded error
	review := func(ctx context.Context, i int) (Result, error) {
		result, err := j.review(ctx, examples[i])
		result.Solution = examples[i].Name
		return result, err
	}
	for result, err := range j.sideBySide(ctx, len(examples), review) {
		if errors.Is(err, nsjail.ErrOverloaded) {
			overloaded = cmp.Or(overloaded, err)
			result, err = Result{Solution: result.Solution, Verdict: JudgeError, Message: err.Error(), Tests: []TestResult{}}, nil
		}
		if err == nil {
			err = report(result)
		}
		if err != nil {
			return err
		}
	}
	return overloaded
}

func (j *Judge) review(ctx context.Context, s problem.Submission) (result Result, err error) {
	// A solution that must be slow runs with the limit times the margin, to show that
	// it does not miss the limit only narrowly.
	limits := j.limits
	if j.options.Limits.CPUTime == 0 && slices.ContainsFunc(s.Expectations, problem.Expectation.MustBeSlow) {
		limits = j.limitsFor(time.Duration(float64(limits.CPUTime) * max(j.problem.Timing.Margin, 1)))
	}
	own := j.stretched(j.limits, j.timeFactor(sourceOf(s.Program)))
	cpuMS := milliseconds(own.CPUTime)
	overLimit := func(t TestResult) bool { return cpuMS > 0 && t.CPUTimeMS > cpuMS }
	// The run that set the time limit is used again, if it is what a new run would give.
	result, tried := j.trialResults[s.Name]
	result.Tests = slices.Clone(result.Tests) // the caller may change them
	if !tried || j.options.FailFast || len(result.Tests) < j.problem.Count() ||
		slices.ContainsFunc(result.Tests, func(t TestResult) bool { return overLimit(t) || overrun.Passed(t.countedWallTime, own.WallTime) }) {
		stop := func(t TestResult) bool { return j.failsFast(t) || j.options.FailFast && overLimit(t) }
		if result, err = j.runExample(ctx, s, plan{limits: limits, stop: stop}); err != nil {
			return result, err
		}
	}
	clearMiss := slices.ContainsFunc(result.Tests, func(t TestResult) bool { return t.Verdict == TimeLimit })
	for i, t := range result.Tests {
		if overLimit(t) && t.Verdict != JudgeError {
			t.Verdict, t.Message = TimeLimit, ending.Describe(nsjail.Result{Status: nsjail.CPUTimeLimit}, own)
			t.Points = nil
			result.Tests[i] = t
		}
	}
	if len(result.Tests) > 0 {
		result.Limits = own
		if result, err = j.withTotals(ctx, result, j.totalsOf(result.Tests)); err != nil {
			return result, err
		}
	}
	if result.Verdict == Skipped || result.Verdict == JudgeError {
		return result, nil
	}
	for _, want := range s.Expectations {
		result.Unexpected = j.unmet(result, want)
		if result.Unexpected != "" {
			return result, nil
		}
	}
	if s.Mistake != "" {
		result.Unexpected = s.Mistake
	} else if s.Expectations == nil {
		result.Unexpected = "its folder or tag names no verdict"
	} else if limits.CPUTime > j.limits.CPUTime && !clearMiss && !j.options.FailFast {
		result.Unexpected = fmt.Sprintf("it is too close to the time limit: it must take over %v", limits.CPUTime)
	}
	return result, nil
}
