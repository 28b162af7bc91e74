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
	// Name is FOLDER/NAME, under submissions.
	Name            string
	Files           []nsjail.File
	Language, Entry string
	Demands         []Demand
}

// A Demand is one expectation. Verdicts have the format's names: AC, WA, TLE, RTE.
type Demand struct {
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

// Covers reports whether d applies to a test.
func (d Demand) Covers(test string) bool { return d.Tests == "" || matchesOrParent(d.Tests, test) }

// Names reports whether d is about just this group.
func (d Demand) Names(group string) bool { return matches(d.Tests, group) }

// Fast reports whether the time limit must leave room for these runs.
func (d Demand) Fast() bool {
	return d.timing == "lower" || d.timing != "false" && d.Permitted != nil && !slices.Contains(d.Permitted, "TLE")
}

// Slow reports whether one of these runs must miss the time limit by the margin.
func (d Demand) Slow() bool {
	return d.timing == "upper" || d.timing != "false" && slices.Equal(d.Required, []string{"TLE"})
}

// directoryDemand returns what a directory's name means.
func (p *Problem) folderDemand(folder string) (d Demand, known bool) {
	demand := func(permitted, required string) (Demand, bool) {
		d := Demand{Permitted: strings.Fields(permitted), Required: strings.Fields(required)}
		if !p.Modern && folder != "accepted" {
			d.timing = "false"
		}
		return d, true
	}
	switch {
	case folder == "accepted":
		return demand("AC", "AC")
	case folder == "wrong_answer":
		return demand("AC WA", "WA")
	case folder == "time_limit_exceeded" && p.Modern:
		return demand("AC TLE", "TLE")
	case folder == "time_limit_exceeded":
		return demand("AC WA TLE", "TLE")
	case folder == "run_time_error" && p.Modern:
		return demand("AC RTE", "RTE")
	case folder == "run_time_error":
		return demand("AC WA TLE RTE", "RTE")
	case folder == "rejected":
		return demand("AC WA TLE RTE", "WA TLE RTE")
	case folder == "brute_force":
		return demand("AC TLE RTE", "TLE RTE")
	case folder == "partially_accepted":
		return Demand{Partial: true}, true
	// The rest are not the format's, which has no word for these verdicts.
	case folder == "memory_limit_exceeded":
		return Demand{Permitted: []string{"AC", "MLE"}, Required: []string{"MLE"}, timing: "false"}, true
	case folder == "output_limit_exceeded":
		return Demand{Permitted: []string{"AC", "OLE"}, Required: []string{"OLE"}, timing: "false"}, true
	case folder == "compile_error":
		return Demand{Required: []string{"CE"}}, true
	}
	return Demand{}, false
}

// Submissions reads the example solutions, in the order of their names. One
// in a directory with no known meaning has no Demands.
func (p *Problem) Submissions() (all []Submission, err error) {
	if !p.submissions.folder {
		return nil, nil
	}
	loader := *p // with a catalog of its own, so that this may be called again, and concurrently
	loader.catalog = new(catalog)
	if all, err = loader.loadSubmissions(p.annotate); err != nil {
		return nil, fmt.Errorf("problem %s: %w", p.Path, err)
	}
	return all, nil
}

func (p *Problem) loadSubmissions(annotate func(*Submission, table)) (all []Submission, err error) {
	folders, err := p.list(p.submissions.path)
	if err != nil {
		return nil, err
	}
	file, _ := folders.find("submissions.yaml")
	notes := p.readTable(file)
	for folder := range folders.all() {
		if !folder.folder {
			continue
		}
		programs, err := p.list(folder.path)
		if err != nil {
			return nil, err
		}
		for e := range programs.all() {
			s := Submission{Name: path.Join(folder.name(), e.name())}
			if s.Files, err = p.program(e); err != nil {
				return nil, err
			}
			annotate(&s, notes)
			all = append(all, s)
		}
	}
	return all, *notes.err
}

// annotate applies the directory's meaning and submissions.yaml.
func (p *Problem) annotate(s *Submission, notes table) {
	folder := path.Dir(s.Name)
	if d, known := p.folderDemand(strings.ToLower(folder)); known {
		s.Demands = []Demand{d}
	}
	hasDefault := s.Demands != nil
	for _, glob := range notes.keys() {
		if !matchesOrParent(glob, s.Name) {
			continue
		}
		t := table{notes.file, "", map[string]any{glob: notes.values[glob]}, notes.err}.table(glob)
		t.text("language", &s.Language)
		if s.Language == "python3" {
			s.Language = "python" // the format's other codes are the profiles' names too
		}
		t.text("entrypoint", &s.Entry)
		t.take("authors")
		t.take("model_solution")
		if glob == folder && hasDefault {
			s.Demands[0] = readDemand(t, s.Demands[0])
		} else {
			s.Demands = append(s.Demands, readDemand(t, Demand{}))
		}
		for _, tests := range t.keys() {
			d, part := Demand{Tests: tests}, t.table(tests)
			if p.Last(func(t Test) bool { return d.Covers(t.Name) }) < 0 {
				t.fail(tests, "is neither a key of the format nor the name of any test")
			}
			s.Demands = append(s.Demands, readDemand(part, d))
			_ = part.done() // notes has the fault
		}
	}
}

func readDemand(t table, d Demand) Demand {
	t.words("permitted", &d.Permitted)
	t.words("required", &d.Required)
	for _, verdict := range slices.Concat(d.Permitted, d.Required) {
		if !slices.Contains([]string{"AC", "WA", "TLE", "RTE", "MLE", "OLE", "CE"}, verdict) {
			t.fail("permitted", "and required take AC, WA, TLE and RTE, not %q", verdict)
		}
	}
	t.text("message", &d.Message)
	t.text("use_for_time_limit", &d.timing, "true", "false", "lower", "upper")
	if t.values["score"] != nil {
		d.Score = &[2]float64{math.Inf(-1), math.Inf(1)}
	}
	t.interval("score", cmp.Or(d.Score, new([2]float64)))
	return d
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
