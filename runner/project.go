package runner

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/nsjail"
)

// A project is a Source's files, sorted out for one language.
type project struct {
	sources, others []nsjail.File
	entry           string // empty if the language needs none
}

// arrange separates source code from other files, and finds the main file.
func (l *language) arrange(files []nsjail.File, entry string) (p project, err error) {
	if entry != "" {
		entry = path.Clean(entry)
	} else if len(files) == 1 {
		entry = files[0].Name
	}
	seen := map[string]bool{}
	for _, f := range files {
		isEntry := entry != "" && f.Name == entry
		f.Name = cmp.Or(f.Name, l.Entries[0])
		if isEntry {
			if !slices.Contains(l.Extensions, path.Ext(f.Name)) {
				f.Name += l.Extensions[0] // compilers choose the language by the extension
			}
			p.entry = f.Name
		}
		if seen[f.Name] {
			return p, badSource("two files are named %q", f.Name)
		}
		seen[f.Name] = true
		if !slices.Contains(l.Extensions, path.Ext(f.Name)) {
			p.others = append(p.others, f)
			continue
		}
		if !l.Binary {
			if f.Data, err = plainText(f); err != nil {
				return p, err
			}
		}
		p.sources = append(p.sources, f)
	}
	for name := range seen {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if seen[dir] {
				return p, badSource("%q is both a file and a folder", dir)
			}
		}
	}
	switch {
	case entry != "" && p.entry == "":
		return p, badSource("the main file %q is not among the files", entry)
	case p.sources == nil:
		return p, badSource("no file ends in %s", strings.Join(l.Extensions, " or "))
	case p.entry == "":
		p.entry = l.usualEntry(p.sources)
	}
	if p.entry == "" && (l.steps.Run.NeedsEntry() || l.steps.Compile != nil && l.steps.Compile.NeedsEntry()) {
		return p, badSource("%w", &toolchain.UnclearError{
			Reason: fmt.Sprintf("there are %d source files and no %s", len(p.sources), l.Entries[0]), Entry: true,
		})
	}
	return p, nil
}

// usualEntry returns the only source file, or the one with a usual name such as
// main.py. Of several, it takes the one in the fewest directories.
func (l *language) usualEntry(sources []nsjail.File) (entry string) {
	if len(sources) == 1 {
		return sources[0].Name
	}
	for _, usual := range l.Entries {
		for _, f := range sources {
			if path.Base(f.Name) == usual && (entry == "" || strings.Count(f.Name, "/") < strings.Count(entry, "/")) {
				entry = f.Name
			}
		}
	}
	return entry
}

// plainText drops what editors add and some languages trip over: a shell takes
// CR for part of a word, javac refuses a BOM, and PHP prints it.
func plainText(f nsjail.File) ([]byte, error) {
	if bytes.HasPrefix(f.Data, []byte("\xff\xfe")) || bytes.HasPrefix(f.Data, []byte("\xfe\xff")) {
		return nil, badSource("%q is UTF-16: save it as UTF-8", f.Name)
	}
	lineEnd := "\r\n"
	if !bytes.Contains(f.Data, []byte("\n")) {
		lineEnd = "\r"
	}
	return bytes.ReplaceAll(bytes.TrimPrefix(f.Data, []byte("\uFEFF")), []byte(lineEnd), []byte("\n")), nil
}

// asArgument keeps a compiler from taking a file's name for an option or an @file.
func asArgument(name string) string {
	if name != "" && strings.ContainsRune("-@+", rune(name[0])) {
		return "./" + name
	}
	return name
}
