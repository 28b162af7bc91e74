package problem

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
)

// A PointScale says what the number means that a testlib checker gives as points.
type PointScale int

// The scales. A fraction goes from 0 to 1.
const (
	Fraction PointScale = iota
	Percent
	// OfTheTest goes up to the test's Worth.
	OfTheTest
	// Unbounded is a Fraction that may be above 1, in a package that gives its tests no worth.
	Unbounded
)

// A share is a test's part in the score.
type share struct {
	group *Group // nil if it earns nothing
	worth float64
}

// newGroup returns a group that adds up its members, or with aggregation "min" takes the least.
func newGroup(name, aggregation string, most float64) *Group {
	return &Group{Name: name, grading: grading{aggregation: aggregation, bounds: [2]float64{0, most}}}
}

func (p *Problem) addToGroup(g *Group, test int, worth float64) {
	p.shares[test] = share{g, worth}
	g.members = append(g.members, member{test: test})
}

// WithPoints returns a copy of p in which each directory or test that matches a pattern is a
// group. That earns the pattern's points, times the least fraction that any of its tests does.
func (p *Problem) WithPoints(points map[string]float64) (*Problem, error) {
	if p.Groups != nil {
		return nil, errors.New("the problem has points of its own")
	}
	scored := *p
	scored.Groups, scored.shares, scored.legacyScores = newGroup("", "sum", 0), make([]share, p.Count()), false
	patterns := slices.Sorted(maps.Keys(points))
	unused, groups := maps.Clone(points), map[string]*Group{}
	for i := range p.Count() {
		name, pattern, err := groupOf(p.Test(i).Name, patterns)
		if err != nil {
			return nil, err
		} else if name == "" {
			continue
		}
		if groups[name] == nil {
			groups[name] = newGroup(name, "min", points[pattern])
			scored.Groups.members = append(scored.Groups.members, member{group: groups[name]})
			scored.Groups.bounds[1] += points[pattern]
		}
		delete(unused, pattern)
		scored.addToGroup(groups[name], i, points[pattern])
	}
	for _, pattern := range patterns {
		if value := points[pattern]; !(value >= 0) || math.IsInf(value, 0) {
			return nil, fmt.Errorf("the points of %q are %v, and must be a number from 0 up", pattern, value)
		} else if _, ok := unused[pattern]; ok {
			return nil, fmt.Errorf("there are points for %q, which is neither a test nor a folder of tests: the last test is %q", pattern, p.Test(p.Count()-1).Name)
		}
	}
	return &scored, nil
}

// groupOf returns the test itself or the directory above it that a pattern matches, or "".
// The pattern "." is the whole problem.
func groupOf(test string, patterns []string) (group, pattern string, err error) {
	for _, candidate := range patterns {
		clean := path.Clean(candidate)
		for name := test; ; name = path.Dir(name) {
			isMatch := name == clean || name != "." && matches(clean, name)
			if isMatch && group != "" {
				return "", "", fmt.Errorf("the test %q has points from both %q and %q", test, pattern, candidate)
			} else if isMatch {
				group, pattern = name, candidate
			}
			if isMatch || name == "." || name == "/" {
				break
			}
		}
	}
	return group, pattern, nil
}
