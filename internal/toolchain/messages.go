package toolchain

// A profile says how to recognise what its compiler and its runtime print. One
// language often runs on another's runtime, as Kotlin does on the JVM, or a shell
// script that calls Python. So the patterns of every built-in profile apply to all
// programs, beside those of the program's own profile. The exception is
// out_of_memory, which a language has to ask for.

import (
	"bytes"
	"regexp"
	"slices"
)

// matchesAny takes patterns that have passed checkRegexp.
func matchesAny(patterns []string, text []byte) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return regexp.MustCompile(pattern).Match(text) })
}

// MeansOutOfMemory reports whether line is one with which the language's runtime
// ends a program that has run out of memory.
func (p *Profile) MeansOutOfMemory(line string) bool { return matchesAny(p.outOfMemory, []byte(line)) }

// LastLine returns the last line of stderr above any stack trace, which is where
// runtimes name an exception. The language may be nil.
func LastLine(language *Profile, stderr []byte) []byte {
	text := bytes.TrimSpace(CutStackTrace(language, stderr))
	return bytes.TrimSpace(text[bytes.LastIndexByte(text, '\n')+1:])
}

// CutStackTrace returns stderr up to the start of the first stack trace. The
// language is nil for a program that has none.
func CutStackTrace(language *Profile, stderr []byte) []byte {
	for _, p := range builtinsAnd(language) {
		for _, pattern := range p.stackTrace {
			if found := regexp.MustCompile(pattern).FindIndex(stderr); found != nil {
				stderr = stderr[:found[0]]
			}
		}
	}
	return stderr
}

// Crashed reports whether a program's exit code came from its runtime, after an
// uncaught error, and not from the program. The language may be nil.
func Crashed(language *Profile, exitCode int, stderr []byte) bool {
	return exitCode != 0 && slices.ContainsFunc(builtinsAnd(language), func(p *Profile) bool {
		return (p.crashExitCode == 0 || p.crashExitCode == exitCode) && matchesAny(p.crash, stderr)
	})
}

// SeveralMains reports whether a compiler's output complains of more than one main
// function. The language is a name or path, or empty if it went by the extension.
func SeveralMains(language, output string) bool {
	// A profile that cannot be read is not the one that compiled.
	candidates, _ := List()
	named, _ := Load(language)
	return slices.ContainsFunc(append(candidates, builtinsAnd(named)...), func(p *Profile) bool {
		return matchesAny(p.severalMains, []byte(output))
	})
}
