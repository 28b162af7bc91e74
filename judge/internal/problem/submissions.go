package problem

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/jail/jail/nsjail"
)

// A Submission is an example solution, with what is expected of it.
type Submission struct {
	// Name is DIRECTORY/NAME, under submissions.
	Name            string
	Files           []nsjail.File
	Language, Entry string
	Expectations    []Expectation
}

// An Expectation is one thing that a submission must do. Verdicts have the format's names: AC, WA, TLE, RTE.
type Expectation struct {
	// Tests is a glob for tests or groups. Empty means all.
	Tests string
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
func (e Expectation) Covers(test string) bool { return e.Tests == "" || matchesOrParent(e.Tests, test) }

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
		if !p.Modern && dir != "accepted" {
			e.timing = "false"
		}
		return e, true
	}
	switch {
	case dir == "accepted":
		return expect("AC", "AC")
	case dir == "wrong_answer":
		return expect("AC WA", "WA")
	case dir == "time_limit_exceeded" && p.Modern:
		return expect("AC TLE", "TLE")
	case dir == "time_limit_exceeded":
		return expect("AC WA TLE", "TLE")
	case dir == "run_time_error" && p.Modern:
		return expect("AC RTE", "RTE")
	case dir == "run_time_error":
		return expect("AC WA TLE RTE", "RTE")
	case dir == "rejected":
		return expect("AC WA TLE RTE", "WA TLE RTE")
	case dir == "brute_force":
		return expect("AC TLE RTE", "TLE RTE")
	case dir == "partially_accepted":
		return Expectation{Partial: true}, true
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
	if !p.submissions.isDir {
		return nil, nil
	}
	loader := *p // with a catalog of its own, so that this may be called again, and concurrently
	loader.catalog = new(catalog)
	if all, err = loader.loadSubmissions(p.annotate); err != nil {
		return nil, fmt.Errorf("problem %s: %w", p.Path, err)
	}
	return all, nil
}

// loadSubmissions is given the original problem's annotate, since that has the tests' catalog.
func (p *Problem) loadSubmissions(annotate func(*Submission, mapping)) (all []Submission, err error) {
	dirs, err := p.list(p.submissions.path)
	if err != nil {
		return nil, err
	}
	file, _ := dirs.find("submissions.yaml")
	settings := p.readMapping(file)
	for dir := range dirs.all() {
		if !dir.isDir {
			continue
		}
		programs, err := p.list(dir.path)
		if err != nil {
			return nil, err
		}
		for program := range programs.all() {
			s := Submission{Name: path.Join(dir.name(), program.name())}
			if s.Files, err = p.program(program); err != nil {
				return nil, err
			}
			annotate(&s, settings)
			all = append(all, s)
		}
	}
	return all, *settings.err
}

// annotate applies the directory's meaning and submissions.yaml.
func (p *Problem) annotate(s *Submission, settings mapping) {
	dir := path.Dir(s.Name)
	if e, known := p.dirExpectation(strings.ToLower(dir)); known {
		s.Expectations = []Expectation{e}
	}
	hasDefault := s.Expectations != nil
	for _, glob := range settings.keys() {
		if !matchesOrParent(glob, s.Name) {
			continue
		}
		m := mapping{settings.file, "", map[string]any{glob: settings.values[glob]}, settings.err}.mapping(glob)
		m.text("language", &s.Language)
		if s.Language == "python3" {
			s.Language = "python" // the format's other codes are the profiles' names too
		}
		m.text("entrypoint", &s.Entry)
		m.take("authors")
		m.take("model_solution")
		if glob == dir && hasDefault {
			s.Expectations[0] = readExpectation(m, s.Expectations[0])
		} else {
			s.Expectations = append(s.Expectations, readExpectation(m, Expectation{}))
		}
		for _, tests := range m.keys() {
			e, part := Expectation{Tests: tests}, m.mapping(tests)
			if p.LastIndex(func(t Test) bool { return e.Covers(t.Name) }) < 0 {
				m.fail(tests, "is neither a key of the format nor the name of any test")
			}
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
	m.text("use_for_time_limit", &e.timing, "true", "false", "lower", "upper")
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
