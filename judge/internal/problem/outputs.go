package problem

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/jail/jail/internal/fspath"
)

// Outputs finds which of a contestant's files answers each test of an output-only problem.
type Outputs struct {
	byKey map[string][]string // the files' names, under each ending of their keys
	// testDirs holds the keys of the directories that tests are in.
	testDirs map[string]bool
	sole     string // the only file, if there is also only one test for it
}

// MatchOutputs takes the names of a contestant's files.
func (p *Problem) MatchOutputs(names []string) Outputs {
	o := Outputs{byKey: map[string][]string{}, testDirs: map[string]bool{}}
	for i := range p.Count() {
		key := keyOf(p.Test(i).Name)
		for _, dir := range key[:max(len(key)-1, 0)] {
			o.testDirs[dir] = true
		}
	}
	var outputs []string
	for _, name := range names {
		// People send the inputs and their programs along.
		if isInputName(name) || slices.ContainsFunc(strings.Split(name, "/"), fspath.IsJunk) ||
			listed(otherExtensions, strings.ToLower(strings.TrimPrefix(path.Ext(name), "."))) {
			continue
		}
		outputs = append(outputs, name)
		key := keyOf(name)
		for i := range key {
			ending := path.Join(key[i:]...)
			o.byKey[ending] = append(o.byKey[ending], name)
		}
	}
	last := p.LastIndex(func(t Test) bool { return !t.IsSample })
	if len(outputs) == 1 && (last == 0 || last > 0 && p.Test(last-1).IsSample) {
		o.sole = outputs[0]
	}
	return o
}

// For returns the name of the file that answers a test, or "" if there is none. That is
// the one whose path ends most like the test's. The error says that two are equally like it.
func (o Outputs) For(t *Test) (string, error) {
	key := keyOf(t.Name)
	for i := range key {
		names := o.byKey[path.Join(key[i:]...)]
		if i > 0 && t.IsSample {
			break // 1.ans answers secret/1
		} else if i > 0 {
			names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return o.inOtherDir(name, len(key)-i) })
		}
		exact := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			stem, _ := pairStem(path.Base(name))
			return stem != path.Base(t.Name)
		})
		if len(exact) == 1 {
			return exact[0], nil // 01.out and not 1.out, where 01 and 1 are both tests
		} else if len(names) == 1 {
			return names[0], nil
		} else if len(names) > 1 {
			return "", fmt.Errorf("both %s and %s may be its output: send one", names[0], names[1])
		}
	}
	if t.IsSample {
		return "", nil
	}
	return o.sole, nil
}

// inOtherDir reports whether a file, above the last parts that it shares with a test, is
// in a directory of other tests. So group1/1.out answers no test of group2.
func (o Outputs) inOtherDir(name string, shared int) bool {
	key := keyOf(name)
	return len(key) > shared && o.testDirs[key[len(key)-shared-1]]
}

// keyOf returns the parts of a path, less what differs between the name of an input and
// that of its output: case, leading zeros, punctuation, and words such as out.
func keyOf(name string) (key []string) {
	name, _ = pairStem(strings.ToLower(name))
	for part := range strings.SplitSeq(name, "/") {
		var kept []string
		for _, word := range splitWords(part) {
			if roleOf(word) == noRole {
				kept = append(kept, strings.TrimLeft(word[:len(word)-1], "0")+word[len(word)-1:])
			}
		}
		if kept != nil {
			key = append(key, strings.Join(kept, " "))
		}
	}
	return key
}

// splitWords returns the runs of letters and the runs of digits.
func splitWords(text string) (words []string) {
	for {
		text = strings.TrimLeftFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
		rest := strings.TrimLeftFunc(text, unicode.IsLetter)
		if rest == text {
			rest = strings.TrimLeftFunc(text, unicode.IsDigit)
		}
		if text == "" {
			return words
		}
		words, text = append(words, text[:len(text)-len(rest)]), rest
	}
}

// isInputName reports whether the last word with a role makes it an input.
func isInputName(name string) bool {
	var last role
	for _, word := range splitWords(strings.ToLower(name)) {
		if r := roleOf(word); r != noRole {
			last = r
		}
	}
	return last == inputRole
}
