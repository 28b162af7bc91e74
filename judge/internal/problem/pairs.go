package problem

import (
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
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

// A pairFile is an input or an answer among plain pairs.
type pairFile struct {
	entry
	role role
	// stem is the path without .in, .out or the like. In pattern, every word with a
	// role is blanked too, so that input/input1.txt meets output/output1.txt.
	stem, pattern string
}

// pairStem drops an extension that gives a role, and a .txt or .dat after it.
func pairStem(name string) (stem string, r role) {
	if ext := path.Ext(name); strings.EqualFold(ext, ".txt") || strings.EqualFold(ext, ".dat") {
		name = strings.TrimSuffix(name, ext)
	}
	ext := strings.ToLower(strings.TrimPrefix(path.Ext(name), "."))
	r = roleOf(ext)
	if ext == "a" || ext == "ok" || ext == "sol" {
		r = answerRole
	} else if r == noRole {
		return name, r
	}
	return strings.TrimSuffix(name, path.Ext(name)), r
}

func classify(e entry) (f pairFile) {
	f.entry = e
	f.stem, f.role = pairStem(e.path)
	if ext := path.Ext(f.stem); f.role == noRole && len(ext) > 1 && !strings.ContainsAny(ext[1:2], digits) {
		return f // read_input.py is no test
	}
	var pattern strings.Builder
	var byWord role
	for rest := strings.ToLower(f.stem); rest != ""; {
		n := max(len(rest)-len(strings.TrimLeftFunc(rest, func(r rune) bool { return 'a' <= r && r <= 'z' })), 1)
		word := rest[:n]
		if r := roleOf(word); r != noRole {
			byWord, word = r, "\x00"
		}
		pattern.WriteString(word)
		rest = rest[n:]
	}
	f.pattern = pattern.String()
	f.role = cmp.Or(f.role, byWord)
	if f.role == noRole && strings.Trim(e.name(), digits) == "" {
		f.role = inputRole // Polygon's 01, beside 01.a
	}
	return f
}

func namedLikeChecker(name string) bool {
	stem, ext, _ := strings.Cut(name, ".")
	return (stem == "check" || stem == "checker") && slices.Contains([]string{"c", "cc", "cpp", "cxx", "java", "py"}, ext)
}

// A hashedAnswer is an answer, with a hash of its pattern. A map of the patterns
// themselves would take many times the memory that the tests do.
type hashedAnswer struct {
	hash   uint32
	answer ref
	paired bool
}

// A pairing matches the inputs of a plain directory with its answers.
type pairing struct {
	*Problem
	seed    maphash.Seed
	answers []hashedAnswer
}

func (p *pairing) hash(f pairFile) uint32 { return uint32(maphash.String(p.seed, f.pattern)) }

func (p *pairing) findPairFiles(top listing) error {
	return p.walkAll(top, func(e entry) error {
		switch name := strings.ToLower(e.name()); {
		case e.isDir && strings.EqualFold(e.path, "submissions"):
			return fs.SkipDir
		case e.isDir:
		case name == "problem.yaml" || name == "problem.xml":
			return fmt.Errorf("%s is a package of its own: name that folder", path.Dir(e.path))
		case e.unusable() && (classify(e).role != noRole || mayHoldTests(e)):
			return p.checkUsable(e)
		case namedLikeChecker(name):
			p.LooseChecker = cmp.Or(p.LooseChecker, e.path)
		default:
			if f := classify(e); f.role == inputRole {
				p.stored = append(p.stored, storedTest{input: e.ref})
			} else if f.role != noRole {
				p.answers = append(p.answers, hashedAnswer{hash: p.hash(f), answer: e.ref})
			} else {
				p.Ignored.add(e)
			}
		}
		return nil
	})
}

func (p *Problem) loadPairs(top listing) error {
	// Most often the tests are all at the top, and growing would copy them.
	p.stored = make([]storedTest, 0, len(top.refs)/2)
	return (&pairing{p, maphash.MakeSeed(), make([]hashedAnswer, 0, len(top.refs)/2)}).pair(top)
}

func (p *pairing) pair(top listing) (err error) {
	if err := p.findPairFiles(top); err != nil {
		return err
	}
	stemOf := func(s storedTest) string {
		stem, _ := pairStem(p.catalog.entry(s.input).path)
		return stem
	}
	slices.SortFunc(p.answers, func(a, b hashedAnswer) int { return cmp.Compare(a.hash, b.hash) })
	slices.SortFunc(p.stored, func(a, b storedTest) int { return compareNatural(stemOf(a), stemOf(b)) })
	unanswered := false
	for i, s := range p.stored {
		input := classify(p.catalog.entry(s.input))
		if i > 0 && stemOf(p.stored[i-1]) == input.stem {
			other := p.catalog.entry(p.stored[i-1].input).path
			return fmt.Errorf("%s and %s are inputs of the same test: remove one", min(other, input.path), max(other, input.path))
		}
		if p.stored[i].answer, err = p.answerTo(input); err != nil {
			return err
		}
		unanswered = unanswered || p.stored[i].answer == 0
	}
	if unpaired := p.firstUnpairedAnswer(); unpaired != "" && !unanswered {
		return fmt.Errorf("the answer %s has no input", unpaired)
	} else if len(p.stored) == 0 {
		return errors.New("it has no tests: they are pairs such as 1.in and 1.out, or a package with a problem.yaml or problem.xml")
	}
	return nil
}

// firstUnpairedAnswer returns the path of an answer that no input has taken, or "".
func (p *pairing) firstUnpairedAnswer() (first string) {
	for _, a := range p.answers {
		name := p.catalog.entry(a.answer).path
		// Without a number it is more likely a.out or libfoo.a than a lost test.
		if !a.paired && strings.ContainsAny(path.Base(name), digits) && (first == "" || name < first) {
			first = name
		}
	}
	return first
}

// answerTo returns the answer that belongs to an input, or zero if there is none.
func (p *pairing) answerTo(input pairFile) (ref, error) {
	var candidates []pairFile
	hash := p.hash(input)
	i, _ := slices.BinarySearchFunc(p.answers, hash, func(a hashedAnswer, hash uint32) int { return cmp.Compare(a.hash, hash) })
	for ; i < len(p.answers) && p.answers[i].hash == hash; i++ {
		if f := classify(p.catalog.entry(p.answers[i].answer)); f.pattern == input.pattern {
			candidates = append(candidates, f)
			p.answers[i].paired = true
		}
	}
	rank := func(f pairFile) role {
		if f.stem == input.stem {
			return f.role + answerRole
		}
		return f.role
	}
	slices.SortFunc(candidates, func(a, b pairFile) int { return cmp.Or(cmp.Compare(rank(b), rank(a)), cmp.Compare(a.path, b.path)) })
	if len(candidates) == 0 {
		return 0, nil
	} else if len(candidates) > 1 && rank(candidates[0]) == rank(candidates[1]) {
		return 0, fmt.Errorf("%s has two answers, %s and %s: remove one", input.path, candidates[0].path, candidates[1].path)
	}
	return candidates[0].ref, nil
}

// compareNatural orders names as people do, with 2 before 10.
func compareNatural(a, b string) int {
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
