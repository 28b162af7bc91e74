// Package headers finds the header files that a checker or a grader includes, so
// that they can be compiled with it.
package headers

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/jail/jail/internal/fspath"
)

// These bound the search, since links can give one file many paths. The compiler names
// a header that it then lacks.
const (
	maxTries = 2000
	maxBytes = 32 << 20
)

const testlib = "testlib.h"

// testlibDirs are where else people keep testlib.h, from the program's own directory.
var testlibDirs = []string{"files", "..", "../files"}

var include = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`#[ \t]*include[ \t]*["<]([^">\r\n]+)[">]`)
})

// A File is a program's source or one of its headers.
type File struct {
	// Path is where it was found, and Name where the compiler must have it.
	Path, Name string
}

// IsHeader reports whether a name is that of a header in C or C++.
func IsHeader(name string) bool {
	return slices.Contains([]string{".h", ".hh", ".hpp", ".hxx"}, strings.ToLower(path.Ext(name)))
}

// Find returns the source at a clean path, and then the headers that it includes, directly
// or not. The names keep their places relative to each other, but a testlib.h from
// elsewhere goes to the top. read returns nil for a file that is absent or unusable.
func Find(source string, read func(path string) []byte) []File {
	paths, texts := []string{source}, [][]byte{read(source)}
	moved, exists := map[string]bool{}, map[string]bool{source: true}
	total := 0
	for i := 0; i < len(paths); i++ {
		for _, match := range include().FindAllSubmatch(texts[i], maxTries) {
			for rank, candidate := range placesOf(string(match[1]), paths[i], source) {
				if _, tried := exists[candidate]; !tried && len(exists) < maxTries && total < maxBytes {
					text := read(candidate)
					exists[candidate], moved[candidate] = text != nil, rank > 1
					total += len(text)
					if text != nil {
						paths, texts = append(paths, candidate), append(texts, text)
					}
				}
				if exists[candidate] {
					break
				}
			}
		}
	}
	return named(paths, moved)
}

// placesOf returns where a header may be: beside the file that includes it, beside the
// source, or in one of testlibDirs.
func placesOf(name, includer, source string) []string {
	name = strings.ReplaceAll(name, `\`, "/")
	if !IsHeader(name) {
		return nil
	}
	places := []string{path.Join(path.Dir(includer), name), path.Join(path.Dir(source), name)}
	if name == testlib {
		for _, dir := range testlibDirs {
			places = append(places, path.Join(path.Dir(source), dir, name))
		}
	}
	return places
}

func named(paths []string, moved map[string]bool) []File {
	top := path.Dir(paths[0])
	for _, p := range paths {
		for !moved[p] && top != "." && !fspath.Within(p, top) {
			top = path.Dir(top)
		}
	}
	files := make([]File, len(paths))
	for i, p := range paths {
		files[i] = File{p, strings.TrimPrefix(p, strings.TrimSuffix(top, "/")+"/")}
		if moved[p] {
			files[i].Name = testlib
		}
	}
	return files
}
