package problem

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// rounding is what adding up fractions of a score may be off by.
const rounding = 1e-6

// A Group is tests with a score.
type Group struct {
	// Name is the path under data in a Kattis package, and empty for the whole problem.
	Name string
	grading
	members []member
}

// A member is a subgroup, or else the index of a test.
type member struct {
	group *Group
	test  int
}

type grading struct {
	aggregation string
	bounds      [2]float64
	requires    []*Group
	testWorth   float64

	// In the drafts of the Kattis format, score.txt holds a fraction, and a group
	// that states no score takes a share of its parent's.
	scoreIsFraction, takesShare bool

	// The rest is the legacy format's.
	accept, reject                                             float64
	stops, alwaysAccept, acceptIfAny, ignoreSample, firstError bool
	custom                                                     bool
	flags                                                      []string
}

// An Outcome is how a test or a group went.
type Outcome struct {
	// Failure is empty if it passed, and otherwise one of failures.
	Failure string
	Score   float64
}

// failures are the legacy format's verdicts, the worst first.
var failures = []string{"RTE", "TLE", "WA"}

// Passed reports whether it was accepted, if only for a part of its points.
func (o Outcome) Passed() bool { return o.Failure == "" }

// A Scorer runs a package's custom grader on the outcomes of a group's members.
type Scorer func(flags []string, members []Outcome) (Outcome, error)

// A GroupScore is a group's Outcome. Max is infinite if the group states none.
type GroupScore struct {
	Name string
	Outcome
	Max float64
}

// FailedScore returns what a test earns that is not accepted.
func (t *Test) FailedScore() float64 {
	if t.Group == nil {
		return 0
	}
	return t.Group.reject
}

// TakesPartialPoints is false in a group that earns all or nothing.
func (t *Test) TakesPartialPoints() bool { return t.Group != nil && t.Group.aggregation != "pass-fail" }

// TestScore returns what an accepted test earns. score and multiplier are what the
// validator wrote, or nil. An error is the validator's fault.
func (p *Problem) TestScore(t *Test, score, multiplier *float64) (float64, error) {
	g, most := t.Group, t.Worth
	switch {
	case g == nil:
		return 0, nil
	case p.shares != nil:
		return most, nil
	case p.legacyScores && score != nil:
		return *score, nil
	case p.legacyScores:
		return g.accept, nil
	case g.scoreIsFraction && multiplier == nil && !math.IsInf(most, 1):
		score, multiplier = nil, score
	}
	switch {
	case score != nil && multiplier != nil:
		return 0, errors.New("both score.txt and score_multiplier.txt")
	case g.aggregation == "pass-fail" && (score != nil || multiplier != nil):
		return 0, errors.New("a score in a pass-fail group")
	case score != nil && (*score < 0 || *score > most+rounding):
		return 0, fmt.Errorf("a score of %v, outside 0 to %v", *score, most)
	case score != nil:
		return *score, nil
	case math.IsInf(most, 1):
		return 0, errors.New("no score.txt, which an unbounded group needs")
	case multiplier == nil:
		return most, nil
	case *multiplier < 0 || *multiplier > 1:
		return 0, fmt.Errorf("a multiplier of %v, outside 0 to 1", *multiplier)
	}
	return most * *multiplier, nil
}

// Score adds up the outcomes of all tests. The first entry is the whole
// problem's. An error is the problem's fault, or else it is custom's.
func (p *Problem) Score(tests []Outcome, custom Scorer) ([]GroupScore, error) {
	s := tally{tests: tests, legacy: p.legacyScores, custom: custom, isBlocked: map[*Group]bool{}}
	s.score(p.Groups, false)
	return s.scores, s.err
}

// IsPartial reports whether the whole problem's outcome is of some worth, but not the best.
func (p *Problem) IsPartial(o Outcome) bool {
	switch {
	case p.legacyScores && !o.Passed(), !p.legacyScores && !o.Passed() && o.Score == 0:
		return false
	case p.minimize:
		return o.Score > p.Groups.bounds[0]+rounding
	}
	return o.Score < p.Groups.bounds[1]-rounding
}

type tally struct {
	tests     []Outcome
	legacy    bool
	custom    Scorer
	isBlocked map[*Group]bool
	scores    []GroupScore
	err       error
}

// blocked reports whether g would not have been run.
func (s *tally) blocked(g *Group) bool {
	if _, known := s.isBlocked[g]; !known {
		s.isBlocked[g] = slices.ContainsFunc(g.requires, func(other *Group) bool { return s.blocked(other) || s.anyFailed(other) })
	}
	return s.isBlocked[g]
}

func (s *tally) anyFailed(g *Group) bool {
	return slices.ContainsFunc(g.members, func(m member) bool {
		if m.group != nil {
			return s.anyFailed(m.group)
		}
		return !s.tests[m.test].Passed()
	})
}

func (s *tally) score(g *Group, blocked bool) Outcome {
	place := len(s.scores)
	s.scores = append(s.scores, GroupScore{Name: g.Name, Max: g.bounds[1]})
	blocked = blocked || s.blocked(g)
	var counted []Outcome
	stopped := false
	for _, m := range g.members {
		outcome := s.tests[m.test]
		if m.group != nil {
			outcome = s.score(m.group, blocked || stopped)
		}
		if stopped || !g.custom && g.ignoreSample && m.group != nil && m.group.Name == "sample" {
			continue
		}
		counted = append(counted, outcome)
		stopped = g.stops && !outcome.Passed()
	}
	result := Outcome{Failure: "WA"}
	switch {
	case blocked || len(counted) == 0 || s.err != nil:
	case g.custom:
		result, s.err = s.custom(g.flags, counted)
	default:
		result = g.grade(counted)
	}
	if !result.Passed() && s.legacy {
		result.Score = g.reject
	}
	if (result.Passed() || !s.legacy) && (result.Score < g.bounds[0]-rounding || result.Score > g.bounds[1]+rounding) && s.err == nil {
		s.err = fmt.Errorf("the score of data/%s is %v, outside its range of %v to %v", g.Name, result.Score, g.bounds[0], g.bounds[1])
	}
	s.scores[place].Outcome = result
	return result
}

// grade is the default grader.
func (g *Group) grade(members []Outcome) (result Outcome) {
	scores := make([]float64, len(members))
	for i, m := range members {
		scores[i] = m.Score
		isWorse := !g.firstError && slices.Index(failures, m.Failure) < slices.Index(failures, result.Failure)
		if !m.Passed() && (result.Passed() || isWorse) {
			result.Failure = m.Failure
		}
	}
	if g.alwaysAccept || g.acceptIfAny && slices.ContainsFunc(members, Outcome.Passed) {
		result.Failure = ""
	}
	result.Score = math.Round(g.aggregate(scores, result.Passed())*1e9) / 1e9
	return result
}

func (g *Group) aggregate(scores []float64, passed bool) (total float64) {
	switch g.aggregation {
	case "pass-fail":
		if passed {
			return g.bounds[1]
		}
		return 0
	case "min":
		return slices.Min(scores)
	case "max":
		return slices.Max(scores)
	}
	for _, score := range scores {
		total += score
	}
	if g.aggregation == "avg" {
		total /= float64(len(scores))
	}
	return total
}
