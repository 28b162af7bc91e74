package runner

// A project's directory often holds more than its program. These names tell what else,
// in any language. They only ever break a tie: a lone test.py is still the program.

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/nsjail"
)

var (
	// A program may load what is in these.
	dependencyDirs = []string{"node_modules", "site-packages", "vendor"}
	// Tools keep their own files in these, and in any directory that starts with a dot.
	toolDirs   = []string{"__MACOSX", "__pycache__", "CMakeFiles", "venv", "cmake-build-*"}
	buildDirs  = []string{"build", "dist", "obj", "out", "target"}
	testDirs   = []string{"test", "tests", "spec", "__tests__"}
	testWords  = []string{"test", "tests", "tester", "spec", "conftest"}
	choreWords = []string{
		"bench", "benchmark", "brute", "build", "check", "checker", "clean", "compile", "gen", "generate",
		"generator", "install", "make", "run", "setup", "stress", "submit",
	}
)

func matchesOne(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matches, _ := path.Match(pattern, name) // the patterns above are all valid
		return matches
	})
}

// liesIn reports whether one of the directories above a file matches a pattern.
func liesIn(patterns []string, f nsjail.File) bool {
	parts := strings.Split(f.Name, "/")
	return slices.ContainsFunc(parts[:len(parts)-1], func(dir string) bool { return matchesOne(patterns, dir) })
}

// isDispensableDir reports whether a program can do without a directory of that name.
func isDispensableDir(name string) bool {
	return strings.HasPrefix(name, ".") || matchesOne(toolDirs, name) || matchesOne(buildDirs, name)
}

// isForeign reports whether a file is a tool's or a dependency's, and not the author's.
func isForeign(f nsjail.File) bool {
	return strings.Contains("/"+f.Name, "/.") || liesIn(toolDirs, f) || liesIn(dependencyDirs, f)
}

// isTest reports whether a file is named as test_sum.py, sum.spec.js and SumTest.java are.
func isTest(f nsjail.File) bool {
	first, last := outerWords(f)
	return liesIn(testDirs, f) || slices.Contains(testWords, first) || slices.Contains(testWords, last)
}

// isChore reports whether a file is a build's product, or is named as run.sh and gen2.py are.
func isChore(f nsjail.File) bool {
	first, _ := outerWords(f)
	return liesIn(buildDirs, f) || slices.Contains(choreWords, first)
}

// outerWords returns the first and the last word of a file's name, in lower case. A word
// ends at anything that is no letter, and before a capital that starts the next.
func outerWords(f nsjail.File) (first, last string) {
	var spaced strings.Builder
	stem := []rune(toolchain.Stem(f.Name))
	for i, r := range stem {
		if unicode.IsUpper(r) && i+1 < len(stem) && unicode.IsLower(stem[i+1]) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
	}
	words := strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) })
	if len(words) == 0 {
		return "", ""
	}
	return words[0], words[len(words)-1]
}

// setAside returns the files that are not unlikely, or all of them if that leaves none.
func setAside(files []nsjail.File, unlikely func(nsjail.File) bool) []nsjail.File {
	if rest := slices.DeleteFunc(slices.Clone(files), unlikely); len(rest) > 0 {
		return rest
	}
	return files
}
