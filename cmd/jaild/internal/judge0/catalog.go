// Package judge0 translates between the REST API of Judge0 1.13.1 and the engine.
// [Parse] turns a request into a [Submission], which runs to an [Outcome], and a
// [View] renders both for a client. The routes themselves are in package httpapi.
package judge0

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/jail/jail/cmd/jaild/internal/engine"
	"github.com/jail/jail/internal/toolchain"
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

var launcherIDs = []Language{
	{plainText, "Plain Text", "bash", "text.txt"},
	{executable, "Executable", "bash", "a.out"},
	{multiFile, "Multi-file program", "bash", ""},
}

// usualIDs returns what each id means unless an operator's profile claims it.
var usualIDs = sync.OnceValue(func() map[int]Language {
	byID := map[int]Language{}
	for _, l := range launcherIDs {
		byID[l.ID] = l
	}
	for profile, usual := range toolchain.UsualJudge0() {
		for _, id := range usual.IDs {
			byID[id] = Language{id, usual.Name, profile, usual.SourceFile}
		}
	}
	return byID
})

// Find returns the language that runs an id, if the engine has it. Its name ends in
// the toolchain's version.
func Find(languages engine.Languages, id int) (Language, bool) {
	l := usualIDs()[id]
	if i := slices.IndexFunc(languages, func(own engine.Language) bool { return slices.Contains(own.Judge0.IDs, id) }); i >= 0 {
		own := languages[i]
		l = Language{id, own.Judge0.Name, own.Name, own.Judge0.SourceFile}
	}
	profile, ok := languages.Find(l.Profile)
	if !ok {
		return Language{}, false
	}
	if profile.Version != "" && !l.usesLauncher() {
		l.Name += " (" + profile.Version + ")"
	}
	return l, true
}

// Languages returns the ids that the engine's languages can run, by name.
func Languages(languages engine.Languages) []Language {
	ids := slices.Collect(maps.Keys(usualIDs()))
	for _, own := range languages {
		ids = append(ids, own.Judge0.IDs...)
	}
	slices.Sort(ids)
	found := []Language{}
	for _, id := range slices.Compact(ids) {
		if l, ok := Find(languages, id); ok {
			found = append(found, l)
		}
	}
	slices.SortStableFunc(found, func(a, b Language) int { return cmp.Compare(a.Name, b.Name) })
	return found
}
