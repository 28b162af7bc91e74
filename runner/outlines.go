package runner

import (
	"slices"

	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/nsjail"
)

// maxOutlines bounds the files among which imports are followed, since each is held
// against every other.
const maxOutlines = 100

// outlines knows which source files can start a program, and which import which.
type outlines struct {
	files  []nsjail.File
	byName map[string]toolchain.Outline
}

func (l *language) outline(sources []nsjail.File) outlines {
	o := outlines{files: sources, byName: map[string]toolchain.Outline{}}
	outlineOf := l.Outliner()
	for _, f := range sources {
		o.byName[f.Name] = outlineOf(f.Data)
	}
	return o
}

func (o outlines) canStart(f nsjail.File) bool { return o.byName[f.Name].CanStart }

// importsAny reports whether one of importers imports one of modules.
func (o outlines) importsAny(importers, modules []nsjail.File) bool {
	return slices.ContainsFunc(importers, func(importer nsjail.File) bool {
		return slices.ContainsFunc(modules, func(module nsjail.File) bool { return o.byName[importer.Name].Imports(module.Name) })
	})
}

// reachedFrom names a file and then those that it imports, directly or not.
func (o outlines) reachedFrom(start string) []string {
	reached, isReached := []string{start}, map[string]bool{start: true}
	for i := 0; i < len(reached) && len(reached) < maxOutlines; i++ {
		for _, f := range o.files {
			if !isReached[f.Name] && o.byName[reached[i]].Imports(f.Name) {
				isReached[f.Name] = true
				reached = append(reached, f.Name)
			}
		}
	}
	return reached[:min(len(reached), maxOutlines)]
}

// onlyStart returns the one candidate that can be the main file, or "".
func (o outlines) onlyStart(candidates []nsjail.File) string {
	candidates = setAside(candidates, func(f nsjail.File) bool { return !o.canStart(f) })
	reached := map[string][]string{}
	for _, f := range candidates {
		reached[f.Name] = o.reachedFrom(f.Name)
	}
	// A test imports the main file, which does not make a library of it.
	importers := slices.DeleteFunc(slices.Clone(candidates), isTest)
	candidates = setAside(candidates, func(f nsjail.File) bool {
		return slices.ContainsFunc(importers, func(importer nsjail.File) bool {
			return slices.Contains(reached[importer.Name], f.Name) && !slices.Contains(reached[f.Name], importer.Name)
		})
	})
	candidates = setAside(candidates, func(f nsjail.File) bool { return isTest(f) || isChore(f) })
	if len(candidates) > 1 {
		return ""
	}
	return candidates[0].Name
}
