package problem

import (
	"path"
	"slices"
	"strings"
)

const maxIgnoredNamed = 4

// Extensions and words of the other files that people keep beside tests, and may
// number too. Tests cannot be listed instead, since a mistyped extension can be anything.
const (
	otherExtensions = " c cc cpp cxx c++ h hh hpp py pyc java class jar kt scala go rs js mjs cjs ts rb php pl sh bash bat ps1 lua" +
		" cs fs hs ml pas dpr d swift zig nim jl r sql asm s f90 ipynb ctd viva o so dll exe" +
		" md markdown rst tex pdf htm html css doc docx odt rtf png jpg jpeg gif svg webp eps mp" +
		" yaml yml toml ini cfg conf xml desc hint interaction statement download log err bak orig swp tmp "
	otherWords = " readme license licence copying changelog makefile notes statement statements description editorial tutorial" +
		" solutions generators validators attachments docs bin venv "
	testDirWords = " test tests testdata testcases case cases data sample samples secret hidden subtask subtasks group groups "
)

// Ignored records the numbered files that look like tests and belong to none.
type Ignored struct {
	// First holds the paths of a few, and is nil if there are none.
	First []string
	// Count includes those that First leaves out.
	Count int
}

// add records a file that belongs to no test, if it may be meant as one.
func (ig *Ignored) add(e entry) {
	name := strings.ToLower(e.path)
	ext := strings.TrimPrefix(path.Ext(name), ".")
	if e.isDir || !numbered(name) || ext == "" && e.mode&0o111 != 0 || listed(otherExtensions, ext) || hasWordOf(otherWords, name) {
		return
	}
	ig.Count++
	if len(ig.First) < maxIgnoredNamed {
		ig.First = append(ig.First, e.path)
	}
}

// mayHoldTests reports whether an entry that cannot be examined is named like a
// directory of tests. Judging without those would accept wrong solutions.
func mayHoldTests(e entry) bool {
	name := strings.ToLower(e.name())
	isNamedSo := strings.ContainsAny(name, digits) || hasWordOf(testDirWords, name)
	return path.Ext(name) == "" && isNamedSo && !hasWordOf(otherWords, strings.ToLower(e.path))
}

func hasWordOf(list, name string) bool {
	words := strings.FieldsFunc(name, func(r rune) bool { return r < 'a' || r > 'z' })
	return slices.ContainsFunc(words, func(word string) bool { return listed(list, word) })
}

func listed(list, word string) bool { return strings.Contains(list, " "+word+" ") }

// numbered is true of test3.txt, and of what is in a test's own directory, such as test3/stdin.
func numbered(name string) bool {
	dir := path.Base(path.Dir(name))
	return strings.ContainsAny(path.Base(name), digits) ||
		strings.ContainsAny(dir, digits) && slices.Contains([]string{"", "test", "case"}, strings.Trim(dir, digits+"-_ "))
}
