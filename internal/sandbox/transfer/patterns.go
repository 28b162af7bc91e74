package transfer

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// anyDirs is the part of a pattern that stands for any number of directories.
const anyDirs = "**"

// Patterns choose files by their paths within /box. The zero value chooses none.
type Patterns struct{ include, exclude matcher }

// ParsePatterns reads patterns in the syntax that nsjail.Collection describes.
func ParsePatterns(texts []string) (p Patterns, err error) {
	for _, text := range texts {
		name, excluded := strings.CutPrefix(text, "!")
		if name, err = CheckName(name); err != nil {
			return Patterns{}, err
		}
		var parts []string
		if name != "." {
			parts = strings.Split(name, "/")
			parts = slices.CompactFunc(parts, func(a, b string) bool { return a == anyDirs && b == anyDirs })
		}
		for _, part := range parts {
			if _, err := path.Match(part, ""); err != nil {
				return Patterns{}, fmt.Errorf(`%q: %w: write \ before a [ or \ that is part of a name`, text, err)
			}
		}
		if excluded {
			p.exclude = append(p.exclude, parts)
		} else {
			p.include = append(p.include, parts)
		}
	}
	return p, nil
}

// QuotePattern returns the pattern that matches only the given name.
func QuotePattern(name string) string { return patternQuoter.Replace(name) }

var patternQuoter = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `!`, `\!`)

// within returns the patterns that are left to match once name has been entered.
func (p Patterns) within(name string) Patterns {
	return Patterns{p.include.within(name), p.exclude.within(name)}
}

// chosen reports whether the path that has been entered is to be read.
func (p Patterns) chosen() bool { return p.include.matched() && !p.exclude.matched() }

// mayChoose reports whether that path, or any beneath it, can be chosen.
func (p Patterns) mayChoose() bool { return len(p.include) > 0 && !p.exclude.matched() }

// A matcher holds the parts of each pattern that have yet to match. It follows all
// the ways to match at once, so that many ** cost no backtracking.
type matcher [][]string

func (m matcher) matched() bool {
	return slices.ContainsFunc(m, func(parts []string) bool {
		return len(parts) == 0 || len(parts) == 1 && parts[0] == anyDirs
	})
}

func (m matcher) within(name string) (next matcher) {
	if m.matched() {
		return m // all that lies in a matching directory matches
	}
	for _, parts := range m {
		if parts[0] == anyDirs {
			next = append(next, parts)
			parts = parts[1:]
		}
		if matches, _ := path.Match(parts[0], name); matches { // ParsePatterns has checked the syntax
			next = append(next, parts[1:])
		}
	}
	// What is left of one pattern stays in order, so repeats are neighbours.
	return slices.CompactFunc(next, slices.Equal)
}
