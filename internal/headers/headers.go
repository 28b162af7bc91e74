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

// maxHeaders bounds the search, since links can give one file many paths.
const maxHeaders = 100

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
	paths := []string{source}
	moved := map[string]bool{}
	for i := 0; i < len(paths) && i < maxHeaders; i++ {
		for _, match := range include().FindAllSubmatch(read(paths[i]), -1) {
			name := strings.ReplaceAll(string(match[1]), `\`, "/")
			dirs := []string{path.Dir(paths[i]), path.Dir(source)}
			if name == testlib {
				for _, dir := range testlibDirs {
					dirs = append(dirs, path.Join(path.Dir(source), dir))
				}
			}
			for rank, dir := range dirs {
				candidate := path.Join(dir, name)
				if !IsHeader(name) || slices.Contains(paths, candidate) {
					break
				} else if read(candidate) != nil {
					paths = append(paths, candidate)
					moved[candidate] = rank > 1
					break
				}
			}
		}
	}
	return named(paths, moved)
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
