package problem

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
)

type polygonSource struct {
	Path string `xml:"path,attr"`
	Type string `xml:"type,attr"`
}

type polygonProgram struct {
	Type   string        `xml:"type,attr"`
	Source polygonSource `xml:"source"`
	Copy   polygonSource `xml:"copy"`
}

type polygonResource struct {
	Path   string         `xml:"path,attr"`
	Assets []polygonAsset `xml:"assets>asset"`
}

type polygonAsset struct {
	Name string `xml:"name,attr"`
}

type polygonSolution struct {
	polygonProgram
	Tag       string `xml:"tag,attr"`
	ExtraTags []struct {
		Tag     string `xml:"tag,attr"`
		Group   string `xml:"group,attr"`
		TestSet string `xml:"testset,attr"`
	} `xml:"extra-tags>extra-tag"`
}

func (p *Problem) loadPolygonPrograms(f *polygonFile) (err error) {
	if f.Checker != nil && f.Checker.Type != "" && f.Checker.Type != "testlib" {
		return fmt.Errorf("a checker of the type %q is not supported", f.Checker.Type)
	}
	if p.Checker, err = p.polygonProgram(f.Checker); err != nil {
		return fmt.Errorf("the checker: %w", err)
	} else if p.Interactor, err = p.polygonProgram(f.Interactor); err != nil {
		return fmt.Errorf("the interactor: %w", err)
	}
	if p.Checker.Files != nil {
		source := p.Checker.Files[0].Data
		f.checkerAsks = bytes.Contains(source, []byte("checker.group")) || bytes.Contains(source, []byte("checker.testset"))
	}
	for _, resource := range f.Resources {
		if !slices.Contains(resource.Assets, polygonAsset{"solution"}) {
			continue
		}
		grader, err := p.programWithHeaders(resource.Path)
		if err != nil {
			return fmt.Errorf("the grader: %w", err)
		}
		p.Graders = append(p.Graders, grader.Files...)
	}
	return nil
}

// polygonProgram reads a program's source. The binary beside it is for Windows.
func (p *Problem) polygonProgram(stated *polygonProgram) (Program, error) {
	if stated == nil {
		return Program{}, nil
	}
	program, err := p.programWithHeaders(cmp.Or(stated.Source.Path, stated.Copy.Path))
	if errors.Is(err, fs.ErrNotExist) && stated.Copy.Path != "" {
		program, err = p.programWithHeaders(stated.Copy.Path)
	}
	switch kind := stated.Source.Type; {
	case kind == "python.2" || kind == "python.pypy2":
		program.Language = "python2"
	case strings.HasPrefix(kind, "cpp.") && strings.HasSuffix(kind, "++23"):
		program.CompilerFlags = append(program.CompilerFlags, "-std=gnu++2b")
	}
	return program, err
}

// polygonSolutions returns the solutions in the package's order, less those not to be run.
func (p *Problem) polygonSolutions() (all []Submission) {
	loader, set := p.withOwnCatalog(), p.polygon.chosen
	for _, stated := range p.polygon.Solutions {
		tag := stated.Tag
		for _, extra := range stated.ExtraTags {
			if extra.Group == "" && extra.TestSet == set.Name {
				tag = extra.Tag
			}
		}
		if tag == "do-not-run" {
			continue
		}
		var s Submission
		s.Program, s.Fault = loader.polygonProgram(&stated.polygonProgram)
		s.Name = stated.Source.Path
		// Only a solution needs PyPy's speed, so a checker of this type runs on any Python 3.
		if strings.HasPrefix(stated.Source.Type, "python.pypy3") {
			s.Language = "pypy"
		}
		if e, known := tagExpectation(tag); known {
			s.Expectations = []Expectation{e}
		}
		for _, extra := range stated.ExtraTags {
			e, known := tagExpectation(extra.Tag)
			e.only = p.testsOfGroup(extra.Group)
			if known && extra.Group != "" && len(e.only) > 0 {
				s.Expectations = append(s.Expectations, e)
			}
		}
		all = append(all, s)
	}
	return all
}

func (p *Problem) testsOfGroup(group string) map[string]bool {
	names := map[string]bool{}
	for i, test := range p.polygon.chosen.Tests {
		if test.Group == group {
			names[p.Test(i).Name] = true
		}
	}
	return names
}

// tagExpectation returns what one of Polygon's tags means.
func tagExpectation(tag string) (e Expectation, known bool) {
	expect := func(required ...string) (Expectation, bool) {
		return Expectation{Permitted: append([]string{"AC"}, required...), Required: required, timing: "false"}, true
	}
	switch tag {
	case "main", "accepted":
		return Expectation{Permitted: []string{"AC"}}, true
	case "wrong-answer", "presentation-error":
		return expect("WA")
	case "time-limit-exceeded":
		return expect("TLE")
	case "memory-limit-exceeded":
		return expect("MLE")
	case "time-limit-exceeded-or-memory-limit-exceeded":
		return expect("TLE", "MLE")
	case "time-limit-exceeded-or-accepted":
		return Expectation{Permitted: []string{"AC", "TLE"}}, true
	case "rejected", "failed":
		return expect("WA", "TLE", "RTE")
	}
	return Expectation{}, false
}
