package problem

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
)

const digits = "0123456789"

// A role is what a word in a path says about the file. Of two answers to one
// input the higher wins: beside 1.ans, 1.out is likely somebody's own output.
type role int

const (
	noRole role = iota
	inputRole
	outputRole
	answerRole
)

func roleOf(word string) role {
	switch word {
	case "in", "inp", "input", "inputs":
		return inputRole
	case "out", "output", "outputs":
		return outputRole
	case "ans", "answer", "answers", "expected":
		return answerRole
	}
	return noRole
}

// A half is an input or an answer that is looking for the other.
type half struct {
	entry
	role role
	// stem is the path without .in, .out or the like. In pattern, every word with a
	// role is blanked too, so that input/input1.txt meets output/output1.txt.
	stem, pattern string
	paired        bool
}

func classify(e entry) (h half) {
	h.entry, h.stem = e, e.path
	if ext := path.Ext(h.stem); strings.EqualFold(ext, ".txt") || strings.EqualFold(ext, ".dat") {
		h.stem = strings.TrimSuffix(h.stem, ext)
	}
	ext := strings.ToLower(strings.TrimPrefix(path.Ext(h.stem), "."))
	if h.role = roleOf(ext); ext == "a" || ext == "ok" || ext == "sol" {
		h.role = answerRole
	}
	if h.role != noRole {
		h.stem = strings.TrimSuffix(h.stem, path.Ext(h.stem))
	} else if ext != "" && !strings.ContainsAny(ext[:1], digits) {
		return h // read_input.py is no test
	}
	var pattern strings.Builder
	var byWord role
	for rest := strings.ToLower(h.stem); rest != ""; {
		n := max(len(rest)-len(strings.TrimLeft(rest, "abcdefghijklmnopqrstuvwxyz")), 1)
		word := rest[:n]
		if r := roleOf(word); r != noRole {
			byWord, word = r, "\x00"
		}
		pattern.WriteString(word)
		rest = rest[n:]
	}
	h.pattern, h.role = pattern.String(), cmp.Or(h.role, byWord)
	if h.role == noRole && strings.Trim(e.name(), digits) == "" {
		h.role = inputRole // Polygon's 01, beside 01.a
	}
	return h
}

func namedLikeChecker(name string) bool {
	stem, ext, _ := strings.Cut(name, ".")
	return (stem == "check" || stem == "checker") && slices.Contains([]string{"c", "cc", "cpp", "cxx", "java", "py"}, ext)
}

func (p *Problem) findHalves() (inputs, answers []*half, err error) {
	err = p.walk(entry{path: ".", folder: true}, func(e entry) error {
		switch name := strings.ToLower(e.name()); {
		case e.folder && strings.EqualFold(e.path, "submissions"):
			return fs.SkipDir
		case e.folder:
		case name == "problem.yaml":
			return fmt.Errorf("%s is a package of its own: name that folder", path.Dir(e.path))
		case name == "problem.xml":
			return fmt.Errorf("%w: name the package's tests folder, and give its checker and limits yourself", unsupported(e.path, "Polygon's problem.xml"))
		case namedLikeChecker(name):
			p.LooseChecker = cmp.Or(p.LooseChecker, e.path)
		default:
			if h := classify(e); h.role == inputRole {
				inputs = append(inputs, &h)
			} else if h.role != noRole {
				answers = append(answers, &h)
			}
		}
		return nil
	})
	return inputs, answers, err
}

func (p *Problem) loadPairs() error {
	inputs, answers, err := p.findHalves()
	if err != nil {
		return err
	}
	byPattern := map[string][]*half{}
	for _, h := range answers {
		byPattern[h.pattern] = append(byPattern[h.pattern], h)
	}
	slices.SortStableFunc(inputs, func(a, b *half) int { return natural(a.stem, b.stem) })
	tests := make([]Test, len(inputs))
	for i, input := range inputs {
		if i > 0 && inputs[i-1].stem == input.stem {
			return fmt.Errorf("%s and %s are inputs of the same test: remove one", inputs[i-1].path, input.path)
		}
		tests[i] = Test{Name: input.stem, Input: input.data()}
		if tests[i].Answer, err = answerTo(input, byPattern[input.pattern]); err != nil {
			return err
		}
	}
	for _, h := range answers {
		// Without a number it is more likely a.out or libfoo.a than a lost test.
		if !h.paired && strings.ContainsAny(path.Base(h.stem), digits) && !slices.ContainsFunc(tests, Test.unanswered) {
			return fmt.Errorf("the answer %s has no input", h.path)
		}
	}
	if len(tests) == 0 {
		return errors.New("it has no tests: they are pairs such as 1.in and 1.out, or a package with a problem.yaml")
	}
	p.Tests = Plain(tests).Tests
	return nil
}

func (t Test) unanswered() bool { return t.Answer.Missing }

func answerTo(input *half, candidates []*half) (Data, error) {
	rank := func(h *half) role {
		if h.stem == input.stem {
			return h.role + answerRole
		}
		return h.role
	}
	slices.SortStableFunc(candidates, func(a, b *half) int { return cmp.Compare(rank(b), rank(a)) })
	if len(candidates) == 0 {
		return Data{Missing: true}, nil
	} else if len(candidates) > 1 && rank(candidates[0]) == rank(candidates[1]) {
		return Data{}, fmt.Errorf("%s has two answers, %s and %s: remove one", input.path, candidates[0].path, candidates[1].path)
	}
	for _, h := range candidates {
		h.paired = true
	}
	return candidates[0].data(), nil
}

// natural orders names as people do, with 2 before 10.
func natural(a, b string) int {
	x, y := strings.ToLower(a), strings.ToLower(b)
	for x != "" && y != "" {
		m, n := len(x)-len(strings.TrimLeft(x, digits)), len(y)-len(strings.TrimLeft(y, digits))
		order := cmp.Compare(x[0], y[0])
		if m > 0 && n > 0 {
			u, v := strings.TrimLeft(x[:m], "0"), strings.TrimLeft(y[:n], "0")
			order = cmp.Or(cmp.Compare(len(u), len(v)), cmp.Compare(u, v))
		}
		if order != 0 {
			return order
		}
		x, y = x[max(m, 1):], y[max(n, 1):]
	}
	return cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(a, b))
}
