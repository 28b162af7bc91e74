package judge0

import (
	"net/http"
	"slices"

	"github.com/jail/jail/cmd/jaild/internal/engine"
)

// Judge0's Python SDK has a table of ids for each version of the API. For a language
// that is not in the server's table it takes the id -1, and sends that if the server
// lists it. Its default language, Extra CE's Python, is in no table that has Bash, so
// without -1 no one address could serve both.
const (
	sdkDefault    = -1
	extraCEPython = 25
)

// ForClient returns the languages with the ids that a request's client needs.
func ForClient(languages engine.Languages, header http.Header) engine.Languages {
	if header.Get("X-Judge0-App") != "Judge0 Python SDK" {
		return languages
	}
	python, _ := Find(languages, extraCEPython)
	languages = slices.Clone(languages)
	for i, l := range languages {
		if l.Name != python.Profile {
			continue
		}
		own := &languages[i].Judge0
		if own.IDs == nil {
			usual := usualIDs()[extraCEPython]
			own.Name, own.SourceFile = usual.Name, usual.SourceFile
		}
		own.IDs = append(slices.Clip(own.IDs), sdkDefault)
	}
	return languages
}
