// Package toolchain implements profiles, the TOML files that describe a language,
// a tool or a set of grants. docs/profiles.md has the format, and builtin/ holds
// the profiles that come with jail: a new language is a new file there.
//
// [Load] reads a [Profile]. [Profile.Resolve] finds its programs on this host, and
// gives a [Step] for each of its commands, which fills in an nsjail.Config and Cmd.
//
// Package profiles is the public view of this package. The runner, the judge and
// the commands use it directly for whatever else they must know of a language.
package toolchain

import (
	"errors"
	"path"
	"slices"
	"strings"
)

var (
	// ErrUnknown means that no profile has the name.
	ErrUnknown = errors.New("unknown profile")
	// ErrNotInstalled means that this host lacks a program that the profile needs.
	ErrNotInstalled = errors.New("is not installed")
)

// A Profile is a language, a tool or a set of grants, merged with those that it
// extends. Its fields are for reading.
type Profile struct {
	// Name is its file's, less the extension.
	Name string
	// File is where it was read from. It is empty for a built-in one.
	File string
	// Description is one line, and may be empty.
	Description string
	// Image is the one that holds its tools. It is empty if they are the host's.
	Image string
	// Extensions are those of the language's source files, each with its dot. They
	// are nil if the profile is no language, or [Profile.IsExecutable].
	Extensions []string
	// Entries holds the usual names of the main file, best first. It is nil if the
	// profile is no language.
	Entries []string
	// Binary is true if source files are not text.
	Binary bool
	// Secondary is true if the language's files count as data beside those of one that is not.
	Secondary bool
	// Sample is a program that a sound toolchain accepts. If it is empty, every failure
	// of the compiler is taken for the source's fault.
	Sample string
	// PassEnv names the host's variables that the program gets. Nil is none.
	PassEnv []string
	// Judge0 has only the ids that its own file gives it. See also [UsualJudge0].
	Judge0 Judge0

	spec
	claimed []string // the extensions, if they were declared under this profile's name
}

// Compiled reports whether the language has a compiler.
func (p *Profile) Compiled() bool { return p.compile != nil }

// IsExecutable reports whether the profile runs files that are programs already. It has
// no extensions, so it is never detected, and is in no list of languages.
func (p *Profile) IsExecutable() bool { return p.Binary && p.run != nil && p.Extensions == nil }

// IsSource reports whether a file with the name is part of a program in the language.
func (p *Profile) IsSource(name string) bool {
	return p.IsExecutable() || slices.Contains(p.Extensions, path.Ext(name))
}

// Claims reports whether files with the extension are in this language unless
// another is named. A variant of a language, which inherits its extensions under
// another name, claims none. Nor does a language claim one for which it asks a shebang.
func (p *Profile) Claims(extension string) bool {
	return slices.Contains(p.claimed, extension) && p.shebangs[extension] == nil
}

// LanguageOf returns the one among known that claims the extension, or nil. It
// prefers a user's profile to a built-in one. The extension is tried as it is
// written, since .C is C++, and then in lower case.
func LanguageOf(extension string, known []*Profile) (language *Profile) {
	for _, spelling := range []string{extension, strings.ToLower(extension)} {
		for _, p := range known {
			if p.Claims(spelling) && (language == nil || p.File != "") {
				language = p
			}
		}
		if language != nil {
			break
		}
	}
	return language
}
