package runner

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/nsjail"
)

// driverNames are what problem setters call a script that starts a solution.
var driverNames = []string{"grader", "driver", "stub"}

// solutionStem is the name under which a driver can import a solution that is one file.
const solutionStem = "solution"

// chooseEntry sets the project's main file. named is the file or class that the caller
// asks for, or empty.
func (l *language) chooseEntry(p *project, named string) error {
	switch {
	case named == "":
	case hasFile(p.sources, named):
		p.entry = named
	case l.takesClass(named) && p.sources != nil:
		p.class = named
		p.entry = fileOfClass(p.sources, named)
	default:
		return badSource("the main file %q is not among the files", named)
	}
	if p.sources == nil {
		return badSource("no file ends in %s", strings.Join(l.Extensions, " or "))
	}
	if !l.steps.Run.NeedsEntry() && !l.steps.Compile.NeedsEntry() || p.included[p.entry] {
		return nil
	}
	l.renameForDriver(p)
	own, included := p.split()
	if driver := l.findDriver(own, included); driver != "" {
		p.entry, p.class = driver, ""
	}
	if p.entry == "" {
		p.entry = l.findEntry(own)
	}
	if p.entry == "" {
		return badSource("%w", &toolchain.UnclearError{
			Reason: fmt.Sprintf("there are %d source files and no %s", len(own), l.Entries[0]), Entry: true,
		})
	}
	return nil
}

// renameForDriver gives a lone source file the name under which an included one imports it,
// since each student of a class calls the file something else.
func (l *language) renameForDriver(p *project) {
	own, included := p.split()
	if len(own) != 1 || len(included) == 0 || l.IsExecutable() {
		return
	}
	renamed := own[0]
	renamed.Name = solutionStem + l.Extensions[0]
	isTaken := slices.ContainsFunc(slices.Concat(p.sources, p.others), func(f nsjail.File) bool {
		top, _, _ := strings.Cut(f.Name, "/")
		return top == renamed.Name || top == solutionStem
	})
	outlines := l.outline(included)
	if !isTaken && !outlines.importsAny(included, own) && outlines.importsAny(included, []nsjail.File{renamed}) {
		p.sources[indexOf(p.sources, own[0].Name)] = renamed
		p.entry = renamed.Name
	}
}

// takesClass reports whether an entry that is no file can be the name of a class.
func (l *language) takesClass(name string) bool {
	mayBeClass := !l.IsSource(name) && !strings.Contains(name, "/")
	return mayBeClass && (l.steps.Compile.TakesClass() || l.steps.Run.TakesClass())
}

// fileOfClass returns the file that is named after a class. If there is none, any will
// do, since the compiler finds the class.
func fileOfClass(sources []nsjail.File, class string) string {
	simpleName := class[strings.LastIndex(class, ".")+1:]
	return setAside(sources, func(f nsjail.File) bool { return toolchain.Stem(f.Name) != simpleName })[0].Name
}

// findEntry returns the main file among an author's sources, or "" if several can be.
func (l *language) findEntry(sources []nsjail.File) string {
	sources = setAside(sources, isForeign)
	if len(sources) == 1 {
		return sources[0].Name
	}
	if usual := usualEntry(l.Profile, sources); usual != "" || len(sources) == 0 || len(sources) > maxOutlines {
		return usual
	}
	outlines := l.outline(sources)
	if l.HasMainFunction() && !slices.ContainsFunc(sources, outlines.canStart) {
		return sources[0].Name // the compiler says best what is missing
	}
	return outlines.onlyStart(sources)
}

// findDriver returns the included file that starts the program, or "" if they are libraries.
func (l *language) findDriver(own, included []nsjail.File) string {
	if usual := usualEntry(l.Profile, included); usual != "" || len(included) == 0 {
		return usual
	}
	own = setAside(own, isForeign)
	outlines := l.outline(slices.Concat(included, own))
	ownCanStart := slices.ContainsFunc(own, outlines.canStart)
	drivers := slices.DeleteFunc(slices.Clone(included), func(f nsjail.File) bool {
		isDriverName := slices.Contains(driverNames, strings.ToLower(toolchain.Stem(f.Name)))
		switch {
		case !outlines.canStart(f):
			return true
		case !ownCanStart || outlines.importsAny([]nsjail.File{f}, own):
			return false
		case outlines.importsAny(own, []nsjail.File{f}):
			return true
		}
		// Neither names the other. Any script can start, so only its name tells.
		return !l.HasMainFunction() && !isDriverName
	})
	if len(drivers) == 0 {
		return ""
	}
	return cmp.Or(outlines.onlyStart(drivers), drivers[0].Name)
}

// usualEntry returns the source file with a usual name such as main.py, or "". Of several,
// it takes the one in the fewest directories.
func usualEntry(language *toolchain.Profile, sources []nsjail.File) (entry string) {
	for _, usual := range language.Entries {
		for _, f := range sources {
			if path.Base(f.Name) == usual && (entry == "" || strings.Count(f.Name, "/") < strings.Count(entry, "/")) {
				entry = f.Name
			}
		}
	}
	return entry
}
