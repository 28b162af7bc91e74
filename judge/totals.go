package judge

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/jail/jail/internal/units"
	"github.com/jail/jail/judge/internal/problem"
	"github.com/jail/jail/nsjail"
)

// totals holds what a solution's verdict and score follow from, of its tests as they come.
type totals struct {
	problem  *problem.Problem
	count    int
	failure  Verdict           // empty while all are accepted
	outcomes []problem.Outcome // only if the problem is scored
	// In any other problem each test is worth a point, once the checker gives points.
	points    float64
	hasPoints bool
	hasMore   bool // a test has earned more than that point
}

func (j *Judge) totalsOf(tests []TestResult) *totals {
	sum := &totals{problem: j.problem}
	for _, t := range tests {
		sum.add(t)
	}
	return sum
}

func (s *totals) add(t TestResult) {
	if t.Verdict != Accepted && (s.failure == "" || t.Verdict == JudgeError || s.failure == PartlyCorrect) {
		s.failure = t.Verdict
	}
	s.hasPoints = s.hasPoints || t.Points != nil
	if t.Verdict == Accepted || t.Verdict == PartlyCorrect {
		s.points += t.points
		s.hasMore = s.hasMore || t.points > 1
	}
	if s.problem.Groups != nil {
		s.outcomes = append(s.outcomes, s.outcomeOf(t))
	}
	s.count++
}

func (s *totals) outcomeOf(t TestResult) problem.Outcome {
	if t.Verdict == Accepted {
		return problem.Outcome{Score: t.points}
	}
	test := s.problem.Test(s.count)
	outcome := problem.Outcome{Failure: "WA", Score: test.FailedScore()}
	switch {
	case t.Verdict == PartlyCorrect && test.TakesPartialPoints():
		return problem.Outcome{Score: t.points}
	case t.Verdict == TimeLimit:
		outcome.Failure = "TLE"
	case t.Verdict == RuntimeError || t.Verdict == MemoryLimit:
		outcome.Failure = "RTE"
	}
	return outcome
}

// withTotals gives a result its verdict and score.
func (j *Judge) withTotals(ctx context.Context, r Result, s *totals) (Result, error) {
	r.Verdict, r.Score, r.groups = cmp.Or(s.failure, Accepted), nil, nil
	if r.Verdict == JudgeError || s.count < j.problem.Count() {
		return r, nil
	} else if j.problem.Groups == nil {
		if s.hasPoints {
			r.Score = &Score{Points: math.Round(s.points*1e9) / 1e9, Max: float64(s.count)}
		}
		if s.hasPoints && s.hasMore {
			r.Score.Max = 0
		}
		return r, nil
	}
	var hostErr error
	groups, err := j.problem.Score(s.outcomes, func(flags []string, members []problem.Outcome) (problem.Outcome, error) {
		outcome, err := j.runScorer(ctx, flags, members)
		if _, isProblems := errors.AsType[problemError](err); !isProblems {
			hostErr = err
		}
		return outcome, err
	})
	if hostErr != nil {
		return Result{}, cmp.Or(context.Cause(ctx), hostErr)
	} else if err != nil {
		r.Verdict, r.Message = JudgeError, err.Error()
		return r, nil
	}
	if failure := groups[0].Failure; r.Verdict == Accepted && failure != "" && j.scorer != nil {
		r.Verdict, r.Message = Verdict(strings.Replace(failure, "RTE", "RE", 1)), "the custom grader rejected it"
	}
	scores := make([]Score, len(groups))
	for i, g := range groups {
		scores[i] = Score{Name: g.Name, Points: g.Score}
		if !math.IsInf(g.Max, 0) {
			scores[i].Max = g.Max
		}
	}
	r.Score, r.groups = &Score{Points: scores[0].Points, Max: scores[0].Max, Groups: append([]Score(nil), scores[1:]...)}, groups
	return r, nil
}

// runScorer asks a legacy Kattis package's custom grader for the outcome of a group.
func (j *Judge) runScorer(ctx context.Context, flags []string, members []problem.Outcome) (problem.Outcome, error) {
	var input bytes.Buffer
	for _, m := range members {
		fmt.Fprintln(&input, cmp.Or(m.Failure, "AC"), strconv.FormatFloat(m.Score, 'f', -1, 64))
	}
	// Like a compiler, it may run on any CPU.
	release, err := takeJob(ctx, compiling)
	if err != nil {
		return problem.Outcome{}, err
	}
	defer release()
	c := j.scorer
	run, err := finished(c.Run(ctx, nsjail.Cmd{Args: flags, Stdin: &input, Limits: c.limits}))
	if err := c.checkEnding(run, err); err != nil {
		return problem.Outcome{}, err
	} else if run.ExitCode != 0 {
		return problem.Outcome{}, c.failure(run, "")
	}
	if words := bytes.Fields(run.Stdout); len(words) == 2 {
		score, isNumber := units.Decimal(words[1])
		if verdict := string(words[0]); isNumber && slices.Contains([]string{"AC", "WA", "TLE", "RTE"}, verdict) {
			return problem.Outcome{Failure: strings.TrimPrefix(verdict, "AC"), Score: score}, nil
		}
	}
	return problem.Outcome{}, problemError{fmt.Errorf("the custom grader printed %q, and not a verdict and a score, such as AC 10", brief(run.Stdout))}
}
