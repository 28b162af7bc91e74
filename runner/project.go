package runner

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"github.com/jail/jail/nsjail"
)

// A project is a Source's files, sorted out for one language.
type project struct {
	sources, others []nsjail.File
	included        map[string]bool // the names of those that came from Source.Included
	entry           string          // empty if the language needs none
	class           string          // empty unless Source.Entry named one
}

// arrange separates source code from other files, and finds the main file.
func (l *language) arrange(files, included []nsjail.File, entry string) (p project, err error) {
	p.included = map[string]bool{}
	for _, f := range included {
		p.included[f.Name] = true
	}
	files, entry = l.nameFiles(files, entry, p.included)
	if err := checkClashes(files); err != nil {
		return p, err
	}
	files = slices.DeleteFunc(files, func(f nsjail.File) bool { return p.included[f.Name] })
	files = append(files, included...)
	if err := checkClashes(files); err != nil {
		return p, err
	}
	for _, f := range files {
		if !l.IsSource(f.Name) {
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
	if err := l.chooseEntry(&p, entry); err != nil {
		return p, err
	}
	if l.IsExecutable() {
		return p, l.makeExecutable(&p.sources[indexOf(p.sources, p.entry)])
	}
	return p, nil
}

// nameFiles gives a name to a file that has none, and the language's extension to the
// main file, since compilers choose the language by it. It returns the main file's new
// name, which is empty if there are several files and no entry.
func (l *language) nameFiles(files []nsjail.File, entry string, taken map[string]bool) ([]nsjail.File, string) {
	if entry != "" {
		entry = path.Clean(entry)
	} else if len(files) == 1 {
		entry = files[0].Name
	}
	usual := l.Entries[0]
	if taken[usual] {
		usual = solutionStem + path.Ext(usual)
	}
	named, newEntry := slices.Clone(files), entry
	for i, f := range files {
		if f.Name == "" {
			named[i].Name = usual
		} else if f.Name == entry && !l.IsSource(entry) {
			newEntry = entry + l.Extensions[0]
			named[i].Name = newEntry
		}
	}
	return named, newEntry
}

func checkClashes(files []nsjail.File) error {
	seen := map[string]bool{}
	for _, f := range files {
		if seen[f.Name] {
			return badSource("two files are named %q", f.Name)
		}
		seen[f.Name] = true
	}
	for name := range seen {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if seen[dir] {
				return badSource("%q is both a file and a folder", dir)
			}
		}
	}
	return nil
}

// makeExecutable gives a program the mode that it may have lost in a zip.
func (l *language) makeExecutable(program *nsjail.File) error {
	if !l.Outliner()(program.Data).CanStart {
		return badSource("%q is not a program that Linux can run", program.Name)
	}
	program.Mode = 0o755
	return nil
}

// withoutStrays leaves out the sources that are by their names no part of the program. It
// reports whether there were any, and others beside them.
func (p project) withoutStrays() (_ project, isSmaller bool) {
	isStray := func(f nsjail.File) bool {
		_, lastWord := outerWords(f)
		isSampleDriver := len(p.included) > 0 && slices.Contains(driverNames, lastWord) // from the contestants' kit
		return f.Name != p.entry && !p.included[f.Name] && (isForeign(f) || isTest(f) || isChore(f) || isSampleDriver)
	}
	all := len(p.sources)
	p.sources = slices.DeleteFunc(slices.Clone(p.sources), isStray)
	own, _ := p.split()
	return p, len(own) > 0 && len(p.sources) < all
}

// split separates the author's own sources from the included ones.
func (p project) split() (own, included []nsjail.File) {
	for _, f := range p.sources {
		if p.included[f.Name] {
			included = append(included, f)
		} else {
			own = append(own, f)
		}
	}
	return own, included
}

func indexOf(files []nsjail.File, name string) int {
	return slices.IndexFunc(files, func(f nsjail.File) bool { return f.Name == name })
}

func hasFile(files []nsjail.File, name string) bool { return indexOf(files, name) >= 0 }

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
