package judge

import (
	"bytes"
	"cmp"
	"fmt"
	"math"

	"github.com/jail/jail/internal/units"
	"github.com/jail/jail/judge/internal/problem"
	"github.com/jail/jail/nsjail"
)

// testlibPoints are what a checker gave through quitp, or through _pc.
type testlibPoints struct {
	value float64
	isPC  bool
}

// pointsOf returns nil if a testlib program gave no points.
func (c *checker) pointsOf(run nsjail.Result) *testlibPoints {
	// _pc(n) exits with n, or with 50 more in a build for TESTSYS.
	var n uint8
	_, err := fmt.Sscanf(brief(run.Stderr), "partially correct (%d)", &n)
	// A checker without testlib.h may start its message with what a wrong solution printed.
	mayQuote := isRejection(run.ExitCode) && !c.hasTestlibH
	if err == nil && !mayQuote && (run.ExitCode == int(n) || run.ExitCode == int(n+50)) {
		return &testlibPoints{float64(n), true}
	} else if run.ExitCode != testlibGivesPoints {
		return nil
	}
	for line := range bytes.Lines(run.Stderr) {
		if words := bytes.Fields(line); len(words) > 1 && string(words[0]) == "points" {
			if value, ok := units.Decimal(words[1]); ok {
				return &testlibPoints{value: value}
			}
			break // what follows may quote the solution's output
		}
	}
	return nil
}

// awardPoints works out what a test earns that every program has accepted. An error is
// the problem's fault.
func (j *Judge) awardPoints(e *evidence, t *problem.Test) error {
	r := e.lastRuling()
	earned, err := j.problem.TestScore(t, r.score, r.multiplier)
	if err != nil {
		return problemError{fmt.Errorf("the validator gave %w", err)}
	}
	isGiven := t.Group != nil && (r.score != nil || r.multiplier != nil)
	least := math.Inf(1)
	for _, each := range []*ruling{e.interactor, e.checker} {
		if each == nil || each.points == nil {
			continue
		}
		share, err := j.shareOf(*each.points, t)
		if err != nil {
			return problemError{err}
		}
		least, isGiven = min(least, share), true
		each.accepted = share > 0
	}
	if j.problem.Groups == nil {
		earned = 1
	}
	if math.IsInf(least, 1) {
		least = 1
	}
	e.isPartial, e.solution.points = least < 1, earned*least
	if isGiven {
		e.solution.Points = new(math.Round(e.solution.points*1e9) / 1e9)
	}
	return nil
}

// shareOf returns how much of a test's worth the points are, from 0 to 1. It is more only
// where nothing says what the full points are.
func (j *Judge) shareOf(points testlibPoints, t *problem.Test) (float64, error) {
	const rounding = 1e-9
	full := 1.0
	if points.isPC || j.problem.CheckerPoints == problem.Percent {
		full = 100
	} else if j.problem.CheckerPoints == problem.OfTheTest {
		full = t.Worth
	}
	isUnbounded := j.problem.CheckerPoints == problem.Unbounded && j.problem.Groups == nil && j.options.CheckerPoints == 0 && !points.isPC
	full = cmp.Or(j.options.CheckerPoints, full)
	switch {
	case points.value == 0:
		return 0, nil
	case full == 0 && points.value > 0:
		return 1, nil // a sample, which earns nothing whatever it is given
	case points.value > 0 && isUnbounded:
		return points.value, nil
	case points.value < 0 || points.value > full*(1+rounding):
		return 0, fmt.Errorf("the checker gave %v points, outside 0 to %v: if its scale is another, state its full points", points.value, full)
	case points.value > full*(1-rounding):
		return 1, nil
	}
	return points.value / full, nil
}
