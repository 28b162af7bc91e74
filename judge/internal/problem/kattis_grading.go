package problem

import (
	"fmt"
	"math"
	"path"
)

var legacyGradingKeys = []string{"on_reject", "grading", "grader_flags", "accept_score", "reject_score", "range"}

// A legacyGrading makes the loader start again. Packages in a draft of the format often
// keep the legacy keys, and are then scored by the legacy rules throughout.
type legacyGrading struct{ file string }

func (e legacyGrading) Error() string { return e.file + " has the legacy keys for grading" }

// groupFor reads how a directory's tests are scored. It returns parent if the
// directory is no group of its own.
func (l *dataLoader) groupFor(m mapping, name string, parent *Group) *Group {
	if l.legacyScores {
		g := parent
		if name != "" {
			g = &Group{Name: name, grading: parent.grading}
		}
		l.readLegacyGrading(m, g)
		return g
	}
	isGroup := name == "sample" || name == "secret" || path.Dir(name) == "secret" && l.hasGroups
	if name == "" || !isGroup && !m.hasAny("scoring") {
		return parent
	}
	g := &Group{Name: name}
	l.readModernGrading(m, g, parent)
	return g
}

func (l *dataLoader) readLegacyGrading(m mapping, g *Group) {
	var onReject, grader string
	m.choice("on_reject", &onReject, "break", "continue")
	if onReject != "" {
		g.stops = onReject == "break"
	}
	m.choice("grading", &grader, "default", "custom")
	if grader != "" {
		g.custom = grader == "custom"
	}
	m.number("accept_score", &g.accept)
	m.number("reject_score", &g.reject)
	m.interval("range", &g.bounds)
	m.words("grader_flags", &g.flags)
	if g.custom {
		l.needsScorer = true
	} else {
		readGraderFlags(m, g)
	}
	if !l.scoring && (g.custom || g.alwaysAccept || g.acceptIfAny || g.ignoreSample) {
		m.refuse("a pass-fail problem whose grader may excuse failed tests")
	}
}

// readGraderFlags applies the arguments of the default grader.
func readGraderFlags(m mapping, g *Group) {
	g.aggregation, g.alwaysAccept, g.acceptIfAny, g.ignoreSample, g.firstError = "sum", false, false, false, false
	for _, flag := range g.flags {
		switch flag {
		case "sum", "avg", "min", "max":
			g.aggregation = flag
		case "worst_error", "first_error", "always_accept":
			g.alwaysAccept, g.firstError = flag == "always_accept", flag == "first_error"
		case "accept_if_any_accepted":
			g.acceptIfAny = true
		case "ignore_sample":
			g.ignoreSample = g.Name == ""
		default:
			m.fail("grader_flags", "has the unknown flag %q", flag)
		}
	}
}

func (l *dataLoader) readModernGrading(m mapping, g, parent *Group) {
	g.grading = grading{aggregation: "pass-fail", bounds: [2]float64{0, math.Inf(1)}}
	if g.Name == "secret" {
		g.aggregation, g.bounds[1] = "sum", 100
	}
	// The drafts have these keys under scoring.
	g.scoreIsFraction = parent.scoreIsFraction || m.hasAny("scoring")
	draft := m.mapping("scoring")
	isStated := m.hasAny("max_score") || draft.hasAny("score", "max_score") || g.Name == "secret"
	readMaxScore(m, "max_score", g)
	readMaxScore(draft, "max_score", g)
	readMaxScore(draft, "score", g)
	m.choice("score_aggregation", &g.aggregation, "pass-fail", "sum", "min")
	draft.choice("aggregation", &g.aggregation, "pass-fail", "sum", "min")
	g.takesShare = !isStated && (g.scoreIsFraction || l.isDraft && g.aggregation == "pass-fail")

	var required []string
	m.words("require_pass", &required)
	draft.words("require_pass", &required)
	draft.words("require-pass", &required)
	_ = draft.done() // m shares the error
	for _, name := range required {
		if other := l.groups[name]; other != nil {
			g.requires = append(g.requires, other)
		} else if name != "sample" {
			m.fail("require_pass", "names %q, which is not an earlier group", name)
		}
	}
}

func readMaxScore(m mapping, key string, g *Group) {
	if value, _ := m.values[key].(scalar); value.text == "unbounded" {
		m.take(key)
		g.bounds[1] = math.Inf(1)
	}
	m.number(key, &g.bounds[1])
}

// shareOutScore says what each test beneath g is worth, and each group of a draft that
// states no score. They share what the other groups leave.
func (g *Group) shareOutScore() error {
	left, sharers := g.bounds[1], 0
	if g.aggregation == "pass-fail" && math.IsInf(left, 1) {
		return fmt.Errorf("data/%s/test_group.yaml must give a max_score", g.Name)
	}
	for _, m := range g.members {
		if m.group == nil || m.group.takesShare {
			sharers++
		} else if g.aggregation != "min" && !math.IsInf(m.group.bounds[1], 1) {
			left -= m.group.bounds[1]
		}
	}
	g.testWorth = max(left, 0)
	if g.aggregation != "min" {
		g.testWorth /= float64(max(sharers, 1))
	}
	for _, m := range g.members {
		if m.group == nil {
			continue
		} else if m.group.takesShare {
			m.group.bounds[1] = g.testWorth
		}
		if err := m.group.shareOutScore(); err != nil {
			return err
		}
	}
	return nil
}
