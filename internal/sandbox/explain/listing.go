package explain

// A program that lists a directory to find a file, as Python's import and a shell's patterns
// do, never names what it misses. So this file has to guess.

import (
	"os"
	"path"
	"slices"
	"strings"

	"github.com/jail/jail/mount"
)

// The bounds on the directories that are noted, and on the files that are reported.
const maxListed, maxGuesses = 8, 20

func (w *Watcher) noteListing(dir string) {
	if len(w.listed) < maxListed && !slices.Contains(w.listed, dir) {
		w.listed = append(w.listed, dir)
	}
}

// listingDenials returns what the listed directories have only outside.
func (w *Watcher) listingDenials() (list []Denial) {
	var likely, others []string
	for _, dir := range w.listed {
		moreLikely, moreOthers := w.missingFrom(dir)
		likely, others = append(likely, moreLikely...), append(others, moreOthers...)
	}
	h, all := newHost(w.Plan), slices.Concat(likely, others)
	for i, inside := range all[:min(len(all), maxGuesses)] {
		if p, denied := proposeCopy(h, inside); denied {
			p.Likely = p.Likely && i < len(likely)
			list = append(list, p.withFlags())
		}
	}
	return list
}

// missingFrom returns paths in /box. Likely are Python's packages, and files of a type that has
// been copied in, such as a module beside a script.
func (w *Watcher) missingFrom(dir string) (likely, others []string) {
	outside := "." + strings.TrimPrefix(dir, mount.Box)
	entries, _ := os.ReadDir(outside) // The program may have made it.
	var absent []string
	copiedTypes := map[string]bool{}
	for _, entry := range entries[:min(len(entries), maxSearched)] {
		name := entry.Name()
		if _, missing := w.resolve(path.Join(dir, name), false); missing == 0 {
			copiedTypes[path.Ext(name)] = true
		} else if !strings.HasPrefix(name, ".") && name != "__pycache__" {
			absent = append(absent, name)
		}
	}
	for _, name := range absent {
		if path.Ext(name) != "" && copiedTypes[path.Ext(name)] || exists(path.Join(outside, name, "__init__.py")) {
			likely = append(likely, path.Join(dir, name))
		} else {
			others = append(others, path.Join(dir, name))
		}
	}
	return likely, others
}
