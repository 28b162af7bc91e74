package sources

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/jail/jail/internal/headers"
	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

// maxScanned bounds a file in which includes are looked for.
const maxScanned = 16 << 20

// WithHeaders returns the source of a checker, an interactor or a grader. If it is a file
// in a language with headers, those that it includes are added.
func WithHeaders(host string) (runner.Source, error) {
	info, err := os.Stat(host)
	if err != nil {
		return runner.Source{}, errors.Unwrap(err) // the flag's own message names the file
	}
	source := WithFiles(runner.Source{}, host)
	include := toolchain.IncludeFlags(filepath.Ext(host))
	if info.IsDir() || include == nil {
		return source, nil
	}
	absolute, err := filepath.Abs(host)
	if err != nil {
		return runner.Source{}, err
	}
	found := headers.Find(absolute, readRegular)
	beside := filepath.Join(filepath.Dir(absolute), "testlib.h")
	if len(found) == 1 && readRegular(beside) != nil {
		found = append(found, headers.File{Path: beside, Name: "testlib.h"}) // a language may take it in another way
	} else if len(found) == 1 {
		return source, nil
	}
	source.Files[0].Name, source.Entry = found[0].Name, found[0].Name
	source.CompilerFlags = include // for those who write <testlib.h>
	for _, header := range found[1:] {
		source.Files = append(source.Files, nsjail.File{Name: header.Name, Host: header.Path})
	}
	return source, nil
}

// readRegular returns nil for all but a regular file, since reading a FIFO could block.
func readRegular(name string) []byte {
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() || info.Size() > maxScanned {
		return nil
	}
	data, _ := os.ReadFile(name) // the compiler names a header that is missing
	return data
}
