package judge

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/jail/jail/judge/internal/problem"
)

// trialTime bounds the runs from which a time limit is derived.
const trialTime = 30 * time.Second

// deriveTimeLimit works out a time limit from the slowest run of the example
// solutions that must be fast. It returns zero if none of them can be run.
func (j *Judge) deriveTimeLimit(ctx context.Context) (time.Duration, error) {
	examples, err := j.examples()
	if err != nil {
		return 0, err
	}
	j.trialResults = map[string]Result{}
	slowest := -1.0
	for _, s := range examples {
		if !slices.ContainsFunc(s.Expectations, problem.Expectation.MustBeFast) {
			continue
		}
		mustBeFast := func(test string) bool {
			return slices.ContainsFunc(s.Expectations, func(want problem.Expectation) bool { return want.MustBeFast() && want.Covers(test) })
		}
		// A solution that must be fast on some tests only stops after the last of those.
		left := j.problem.LastIndex(func(t problem.Test) bool { return mustBeFast(t.Name) }) + 1
		stop := func(t TestResult) bool {
			left--
			return left == 0 || t.Verdict == TimeLimit && mustBeFast(t.Name)
		}
		result, err := j.runExample(ctx, s, plan{limits: j.limitsFor(trialTime), stop: stop})
		if err != nil {
			return 0, err
		}
		j.trialResults[s.Name] = result
		j.warnIfUnfit(s, result)
		factor := j.timeFactor(sourceOf(s.Program))
		for _, t := range result.Tests {
			if mustBeFast(t.Name) && t.Verdict == TimeLimit {
				j.setupFailure = Result{Verdict: JudgeError, Message: fmt.Sprintf("no time limit can be derived: on %s, submissions/%s is %s", t.Name, s.Name, t.Message)}
				return 0, nil
			} else if mustBeFast(t.Name) {
				slowest = max(slowest, t.CPUTimeMS/factor)
			}
		}
	}
	if slowest < 0 && len(j.trialResults) > 0 {
		j.warnings = append(j.warnings, fmt.Sprintf("no example solution can be run to derive the time limit from, so that is %v", defaultCPUTime))
	}
	if slowest < 0 {
		return 0, nil
	}
	step := max(j.problem.Timing.Resolution, time.Millisecond)
	steps := math.Ceil(slowest * j.problem.Timing.Multiplier / milliseconds(step))
	return time.Duration(max(steps, 1)) * step, nil
}

// warnIfUnfit notes a right solution that failed, and so may have ended early.
func (j *Judge) warnIfUnfit(s problem.Submission, r Result) {
	const most = 3
	isRight := len(s.Expectations) > 0 && slices.Equal(s.Expectations[0].Permitted, []string{"AC"})
	if isRight && len(r.Tests) > 0 && r.Verdict != Accepted && len(j.warnings) < most {
		j.warnings = append(j.warnings, fmt.Sprintf("submissions/%s is %s, so the time limit that is derived from it may be too low", s.Name, r.Verdict))
	}
}
