package problem

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// rounding is what adding up fractions of a score may be off by.
const rounding = 1e-6

// A Group is a directory of tests with a score.
type Group struct {
	// Name is the path under data, and empty for data itself.
	Name string
	grading
	members    []member
	first, end int // its tests, with those of its subgroups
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

	// The rest is the legacy format's.
	accept, reject                                 float64
	stops, alwaysAccept, acceptIfAny, ignoreSample bool
}

// An Outcome is how a test or a group went.
type Outcome struct {
	Passed bool
	Score  float64
}

// A GroupScore is a group's Outcome. Max is infinite if the group states none.
type GroupScore struct {
	Name string
	Outcome
	Max float64
}

// TestScore returns what a test earns. score and multiplier are what the
// validator wrote, or nil. An error is the validator's fault.
func (p *Problem) TestScore(t *Test, passed bool, score, multiplier *float64) (float64, error) {
	g := t.Group
	switch {
	case g == nil:
		return 0, nil
	case !passed:
		return g.reject, nil
	case !p.Modern && score != nil:
		return *score, nil
	case !p.Modern:
		return g.accept, nil
	}
	most := g.bounds[1]
	if g.aggregation == "sum" {
		most /= float64(len(g.members))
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
// problem's. An error is the problem's fault.
func (p *Problem) Score(tests []Outcome) ([]GroupScore, error) {
	s := scorer{tests: tests, modern: p.Modern, isBlocked: map[*Group]bool{}}
	s.score(p.Groups, false)
	return s.scores, s.err
}

// IsBest reports whether no score could be better.
func (p *Problem) IsBest(score float64) bool {
	if p.minimize {
		return score <= p.Groups.bounds[0]+rounding
	}
	return score >= p.Groups.bounds[1]-rounding
}

type scorer struct {
	tests     []Outcome
	modern    bool
	isBlocked map[*Group]bool
	scores    []GroupScore
	err       error
}

// blocked reports whether g would not have been run.
func (s *scorer) blocked(g *Group) bool {
	if _, known := s.isBlocked[g]; !known {
		s.isBlocked[g] = slices.ContainsFunc(g.requires, func(other *Group) bool {
			return s.blocked(other) || slices.ContainsFunc(s.tests[other.first:other.end], func(o Outcome) bool { return !o.Passed })
		})
	}
	return s.isBlocked[g]
}

func (s *scorer) score(g *Group, blocked bool) Outcome {
	place := len(s.scores)
	s.scores = append(s.scores, GroupScore{Name: g.Name, Max: g.bounds[1]})
	blocked = blocked || s.blocked(g)
	var counted []float64
	passes, stopped := 0, false
	for _, m := range g.members {
		outcome := s.tests[m.test]
		if m.group != nil {
			outcome = s.score(m.group, blocked || stopped)
		}
		if stopped || g.ignoreSample && m.group != nil && m.group.Name == "sample" {
			continue
		}
		counted = append(counted, outcome.Score)
		if outcome.Passed {
			passes++
		}
		stopped = g.stops && !outcome.Passed
	}
	var result Outcome
	if !blocked && len(counted) > 0 {
		result.Passed = passes == len(counted) || g.alwaysAccept || g.acceptIfAny && passes > 0
		result.Score = math.Round(g.aggregate(counted, result.Passed)*1e9) / 1e9
	}
	if !result.Passed && !s.modern {
		result.Score = g.reject
	}
	if (result.Passed || s.modern) && (result.Score < g.bounds[0]-rounding || result.Score > g.bounds[1]+rounding) && s.err == nil {
		s.err = fmt.Errorf("the score of data/%s is %v, outside its range of %v to %v", g.Name, result.Score, g.bounds[0], g.bounds[1])
	}
	s.scores[place].Outcome = result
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
