// Package judge0 translates between the REST API of Judge0 1.13.1 and the engine.
// [Parse] turns a request into a [Submission], which runs to an [Outcome], and a
// [View] renders both for a client. The routes themselves are in package httpapi.
package judge0

import (
	"cmp"
	"slices"

	"github.com/jail/jail/cmd/jaild/internal/engine"
)

// Version is that of the API. Clients choose language ids by it.
const Version = "1.13.1"

// These ids are not languages. The Bash script [launcher] runs them.
const (
	plainText  = 43
	executable = 44
	multiFile  = 89
)

// A Language is one of Judge0's ids.
type Language struct {
	ID   int    `json:"id"`
	Name string `json:"name"`
	// Profile runs it. SourceFile is empty for a multi-file program.
	Profile    string `json:"-"`
	SourceFile string `json:"-"`
}

// catalog includes profiles that are not built in, so that an operator who adds
// one by that name gets the usual id.
var catalog = []Language{
	{plainText, "Plain Text", "bash", "text.txt"},
	{executable, "Executable", "bash", "a.out"},
	{46, "Bash", "bash", "script.sh"},
	{48, "C", "c", "main.c"}, {49, "C", "c", "main.c"}, {50, "C", "c", "main.c"},
	{51, "C#", "csharp", "Main.cs"},
	{52, "C++", "cpp", "main.cpp"}, {53, "C++", "cpp", "main.cpp"}, {54, "C++", "cpp", "main.cpp"},
	{60, "Go", "go", "main.go"},
	{62, "Java", "java", "Main.java"},
	{63, "JavaScript", "javascript", "script.js"},
	{64, "Lua", "lua", "script.lua"},
	{68, "PHP", "php", "script.php"},
	{70, "Python", "python2", "script.py"},
	{71, "Python", "python", "script.py"},
	{72, "Ruby", "ruby", "script.rb"},
	{73, "Rust", "rust", "main.rs"},
	{74, "TypeScript", "typescript", "script.ts"},
	{75, "C", "clang", "main.c"}, {76, "C++", "clang-cpp", "main.cpp"},
	{78, "Kotlin", "kotlin", "Main.kt"},
	{82, "SQL", "sqlite", "script.sql"},
	{85, "Perl", "perl", "script.pl"},
	{multiFile, "Multi-file program", "bash", ""},
}

// Languages returns the ids that the engine's languages can run. Each name ends in
// its toolchain's version.
func Languages(languages engine.Languages) []Language {
	found := []Language{}
	for _, l := range catalog {
		if profile, ok := languages.Find(l.Profile); ok {
			if profile.Version != "" && !l.usesLauncher() {
				l.Name += " (" + profile.Version + ")"
			}
			found = append(found, l)
		}
	}
	slices.SortStableFunc(found, func(a, b Language) int { return cmp.Compare(a.Name, b.Name) })
	return found
}

// Find looks up an id.
func Find(languages []Language, id int) (Language, bool) {
	i := slices.IndexFunc(languages, func(l Language) bool { return l.ID == id })
	if i < 0 {
		return Language{}, false
	}
	return languages[i], true
}
