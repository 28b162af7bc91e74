package problem

import (
	"path"
	"strings"

	"github.com/jail/jail/judge/internal/compare"
)

// A Test is one run.
type Test struct {
	Name          string
	Input, Answer Data
	*Settings
	// Extras are put beside the solution.
	Extras []File
	// Group is nil unless the test counts towards a score.
	Group *Group
	// Worth is the most that it can earn. It is infinite if the validator alone says how much.
	Worth float64
	// IsSample is true in a Kattis package's data/sample.
	IsSample bool
	// CheckerArgs are further arguments for the package's own testlib checker.
	CheckerArgs []string
}

// Settings are shared by many tests.
type Settings struct {
	Args, ValidatorArgs []string
	// Validator names the one of several that judges these tests. Empty means all.
	Validator string
	// Rules is what ValidatorArgs mean, where there is no validator.
	Rules compare.Rules
}

// plainSettings compare tokens, with case.
var plainSettings = Settings{Rules: compare.Rules{CaseSensitive: true}}

// A storedTest is what is kept in memory of a test that is in files.
type storedTest struct {
	input, answer ref
	*testTraits   // nil among plain pairs
}

// testTraits are what several tests of a package share, most often all in a directory.
type testTraits struct {
	dir      string // the start of their names
	settings *Settings
	group    *Group
	extras   []File
}

// Count returns the number of tests.
func (p *Problem) Count() int { return len(p.inMemory) + len(p.stored) }

// Test returns the test with an index.
func (p *Problem) Test(i int) Test {
	t := p.testWithoutShare(i)
	if p.shares != nil {
		t.Group, t.Worth = p.shares[i].group, p.shares[i].worth
	} else if t.Group != nil {
		t.Worth = t.Group.testWorth
	}
	if p.polygon != nil && p.polygon.checkerAsks {
		t.CheckerArgs = p.polygon.checkerArgs(i)
	}
	return t
}

func (p *Problem) testWithoutShare(i int) Test {
	if p.inMemory != nil {
		t := p.inMemory[i]
		t.Settings = &plainSettings
		return t
	}
	s := p.stored[i]
	input := p.catalog.entry(s.input)
	t := Test{Input: input.data(), Answer: p.catalog.entry(s.answer).data(), Settings: &plainSettings}
	t.Answer.Missing = s.answer == 0 && s.testTraits == nil
	if s.testTraits == nil {
		t.Name, _ = pairStem(input.path)
	} else {
		t.Name, t.Settings, t.Group, t.Extras = path.Join(s.dir, stem(input)), s.settings, s.group, s.extras
		t.IsSample = strings.HasPrefix(t.Name, "sample/")
	}
	return t
}

// LastIndex returns the index of the last test that matches, or -1.
func (p *Problem) LastIndex(matches func(Test) bool) int {
	i := p.Count() - 1
	for i >= 0 && !matches(p.Test(i)) {
		i--
	}
	return i
}
