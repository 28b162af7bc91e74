package problem

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"
)

// A Submission is an example solution, with what is expected of it.
type Submission struct {
	// Program's Name is DIRECTORY/NAME under submissions, or the path in a Polygon package.
	Program
	Expectations []Expectation
	// Fault says why it cannot be read, if it cannot.
	Fault error
	// Mistake is an expectation that makes no sense, or empty. It concerns no other solution.
	Mistake string
}

// ExpectsMessage reports whether any expectation is about the validator's messages.
func (s *Submission) ExpectsMessage() bool {
	return slices.ContainsFunc(s.Expectations, func(e Expectation) bool { return e.Message != "" })
}

// An Expectation is one thing that a submission must do. Verdicts have the format's names: AC, WA, TLE, RTE.
type Expectation struct {
	// Tests is a glob for tests or groups. Empty means all.
	Tests string
	// only holds the names of tests, in place of Tests, unless it is nil.
	only map[string]bool
	// Overall lists what the solution's own verdict may be. Nil allows any.
	Overall []string
	// Every test must get a Permitted verdict, and some test a Required one. Nil
	// allows any.
	Permitted, Required []string
	// Message must be part of some test's message.
	Message string
	// Score is an inclusive range. Nil allows any.
	Score *[2]float64
	// Partial asks for a score that is not the best.
	Partial bool

	timing string // use_for_time_limit
}

// Covers reports whether e applies to a test.
func (e Expectation) Covers(test string) bool {
	if e.only != nil {
		return e.only[test]
	}
	return e.Tests == "" || matchesOrParent(e.Tests, test)
}

// NamesGroup reports whether e is about just this group.
func (e Expectation) NamesGroup(group string) bool { return matches(e.Tests, group) }

// MustBeFast reports whether the time limit must leave room for these runs.
func (e Expectation) MustBeFast() bool {
	return e.timing == "lower" || e.timing != "false" && e.Permitted != nil && !slices.Contains(e.Permitted, "TLE")
}

// MustBeSlow reports whether one of these runs must miss the time limit by the margin.
func (e Expectation) MustBeSlow() bool {
	return e.timing == "upper" || e.timing != "false" && slices.Equal(e.Required, []string{"TLE"})
}

// dirExpectation returns what a directory's name means.
func (p *Problem) dirExpectation(dir string) (e Expectation, known bool) {
	expect := func(permitted, required string) (Expectation, bool) {
		e := Expectation{Permitted: strings.Fields(permitted), Required: strings.Fields(required)}
		if !p.modern && dir != "accepted" {
			e.timing = "false"
		}
		return e, true
	}
	switch {
	case dir == "accepted":
		return expect("AC", "AC")
	case dir == "wrong_answer":
		return expect("AC WA", "WA")
	case dir == "time_limit_exceeded" && p.modern:
		return expect("AC TLE", "TLE")
	case dir == "time_limit_exceeded":
		return expect("AC WA TLE", "TLE")
	case dir == "run_time_error" && p.modern:
		return expect("AC RTE", "RTE")
	case dir == "run_time_error":
		return expect("AC WA TLE RTE", "RTE")
	case dir == "rejected":
		return expect("AC WA TLE RTE", "WA TLE RTE")
	case dir == "brute_force":
		return expect("AC TLE RTE", "TLE RTE")
	case dir == "partially_accepted":
		return Expectation{Partial: true}, true
	case dir == "slow_accepted":
		return Expectation{Permitted: []string{"AC", "TLE"}}, true
	case domjudgeVerdicts(domjudgeWord(dir)) != nil:
		return Expectation{Overall: domjudgeVerdicts(domjudgeWord(dir))}, true
	// The rest are jail's own, since the format has no word for these verdicts.
	case dir == "memory_limit_exceeded":
		return Expectation{Permitted: []string{"AC", "MLE"}, Required: []string{"MLE"}, timing: "false"}, true
	case dir == "output_limit_exceeded":
		return Expectation{Permitted: []string{"AC", "OLE"}, Required: []string{"OLE"}, timing: "false"}, true
	case dir == "compile_error":
		return Expectation{Required: []string{"CE"}}, true
	}
	return Expectation{}, false
}

// Submissions reads the example solutions, in the order of their names. One
// in a directory with no known meaning has no Expectations.
func (p *Problem) Submissions() (all []Submission, err error) {
	if p.polygon != nil {
		return p.polygonSolutions(), nil
	} else if !p.submissions.isDir {
		return nil, nil
	}
	if all, err = p.loadSubmissions(p.withOwnCatalog()); err != nil {
		return nil, fmt.Errorf("problem %s: %w", p.Path, err)
	}
	return all, nil
}

func (p *Problem) loadSubmissions(loader *Problem) (all []Submission, err error) {
	dirs, err := loader.list(p.submissions.path)
	if err != nil {
		return nil, err
	}
	file, _ := dirs.find("submissions.yaml")
	settings := loader.readMapping(file)
	// DOMjudge has the main files in JSON, which is YAML too. Its other keys name teams.
	file, _ = loader.lookUp("submissions.json") // the zero entry if there is none
	details := loader.readMapping(file)
	for dir := range dirs.all() {
		if !dir.isDir {
			continue
		}
		programs, err := loader.list(dir.path)
		if err != nil {
			return nil, err
		}
		for e := range programs.all() {
			var s Submission
			s.Program, s.Fault = loader.program(e)
			s.Name = path.Join(dir.name(), e.name())
			details.mapping(e.path).text("entry_point", &s.Entry)
			details.mapping(e.path+"/").text("entry_point", &s.Entry)
			p.annotate(&s, settings, details.file != "")
			all = append(all, s)
		}
	}
	return all, *settings.err
}

// officialDirs are those in which DOMjudge ignores a tag in the source.
var officialDirs = []string{"accepted", "wrong_answer", "time_limit_exceeded", "run_time_error"}

// annotate applies the directory's meaning or a tag, and submissions.yaml.
func (p *Problem) annotate(s *Submission, settings mapping, isDOMjudges bool) {
	dir := path.Dir(s.Name)
	if e, known := p.dirExpectation(strings.ToLower(dir)); known {
		if isDOMjudges && !p.modern && !slices.Contains(e.Required, "AC") {
			e.Permitted = nil // DOMjudge does not ask what else goes wrong
		}
		s.Expectations = []Expectation{e}
	}
	if e, found := taggedExpectation(s.Files); found && !slices.Contains(officialDirs, strings.ToLower(dir)) {
		s.Expectations = []Expectation{e}
	}
	hasDefault := s.Expectations != nil
	for _, glob := range settings.keys() {
		if !matchesOrParent(glob, s.Name) {
			continue
		}
		m := mapping{settings.file, "", map[string]any{glob: settings.values[glob]}, settings.err}.mapping(glob)
		m.text("language", &s.Language)
		s.Language = profileOf(s.Language)
		m.text("entrypoint", &s.Entry)
		m.take("authors")
		m.take("model_solution")
		if glob == dir && hasDefault {
			s.Expectations[0] = readExpectation(m, s.Expectations[0])
		} else {
			s.Expectations = append(s.Expectations, readExpectation(m, Expectation{}))
		}
		for _, tests := range m.keys() {
			e := Expectation{Tests: tests}
			if p.LastIndex(func(t Test) bool { return e.Covers(t.Name) }) < 0 {
				s.Mistake = fmt.Sprintf("in submissions.yaml, %.80q is neither a key of the format nor the name of any test", tests)
				continue
			}
			part := m.mapping(tests)
			s.Expectations = append(s.Expectations, readExpectation(part, e))
			_ = part.done() // settings shares the error
		}
	}
}

func readExpectation(m mapping, e Expectation) Expectation {
	m.words("permitted", &e.Permitted)
	m.words("required", &e.Required)
	for _, verdict := range slices.Concat(e.Permitted, e.Required) {
		if !slices.Contains([]string{"AC", "WA", "TLE", "RTE", "MLE", "OLE", "CE"}, verdict) {
			m.fail("permitted", "and required take AC, WA, TLE and RTE, not %q", verdict)
		}
	}
	m.text("message", &e.Message)
	m.choice("use_for_time_limit", &e.timing, "true", "false", "lower", "upper")
	if m.values["score"] != nil {
		e.Score = &[2]float64{math.Inf(-1), math.Inf(1)}
	}
	m.interval("score", cmp.Or(e.Score, new([2]float64)))
	return e
}

func matchesOrParent(glob, name string) bool {
	for ; name != "." && name != "/"; name = path.Dir(name) {
		if matches(glob, name) {
			return true
		}
	}
	return false
}

// matches adds {a,b} to path.Match. It gives up on a glob with very many spellings.
func matches(glob, name string) bool {
	pending := []string{glob}
	for tries := 0; len(pending) > 0 && tries < 1000; tries++ {
		glob, pending = pending[len(pending)-1], pending[:len(pending)-1]
		head, tail, closed := strings.Cut(glob, "}")
		if open := strings.LastIndex(head, "{"); closed && open >= 0 {
			for choice := range strings.SplitSeq(head[open+1:], ",") {
				pending = append(pending, head[:open]+choice+tail)
			}
		} else if ok, _ := path.Match(glob, name); ok { // a malformed glob matches nothing
			return true
		}
	}
	return false
}
