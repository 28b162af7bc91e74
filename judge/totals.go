package judge

import (
	"cmp"
	"math"

	"github.com/jail/jail/judge/internal/problem"
)

// totals works out a solution's verdict and score from its tests as they come.
type totals struct {
	problem  *problem.Problem
	count    int
	failure  Verdict           // empty while all are accepted
	outcomes []problem.Outcome // only if the problem is scored
}

func (j *Judge) totalsOf(tests []TestResult) *totals {
	sum := &totals{problem: j.problem}
	for _, t := range tests {
		sum.add(t)
	}
	return sum
}

func (s *totals) add(t TestResult) {
	passed := t.Verdict == Accepted
	if !passed && (s.failure == "" || t.Verdict == JudgeError) {
		s.failure = t.Verdict
	}
	if s.problem.Groups != nil {
		if !passed {
			t.points, _ = s.problem.TestScore(new(s.problem.Test(s.count)), false, nil, nil) // a failed test gives no error
		}
		s.outcomes = append(s.outcomes, problem.Outcome{Passed: passed, Score: t.points})
	}
	s.count++
}

// applyTo gives a result its verdict and score.
func (s *totals) applyTo(r *Result) {
	r.Verdict, r.Score = cmp.Or(s.failure, Accepted), nil
	if r.Verdict == JudgeError || len(s.outcomes) < s.problem.Count() {
		return
	}
	groups, err := s.problem.Score(s.outcomes)
	if err != nil {
		r.Verdict, r.Message = JudgeError, err.Error()
		return
	}
	scores := make([]Score, len(groups))
	for i, g := range groups {
		scores[i] = Score{Name: g.Name, Points: g.Score}
		if !math.IsInf(g.Max, 0) {
			scores[i].Max = g.Max
		}
	}
	r.Score = &Score{Points: scores[0].Points, Max: scores[0].Max, Groups: append([]Score(nil), scores[1:]...)}
}
