package problem

import (
	"path"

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
}

// Settings are shared by many tests.
type Settings struct {
	Args, ValidatorArgs []string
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
	if p.inMemory != nil {
		t := p.inMemory[i]
		t.Settings = &plainSettings
		return t
	}
	s := p.stored[i]
	input := p.catalog.entry(s.input)
	t := Test{Input: input.data(), Answer: p.catalog.entry(s.answer).data(), Settings: &plainSettings}
	t.Answer.Missing = s.answer == 0
	if s.testTraits == nil {
		t.Name, _ = pairStem(input.path)
	} else {
		t.Name, t.Settings, t.Group, t.Extras = path.Join(s.dir, stem(input)), s.settings, s.group, s.extras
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
