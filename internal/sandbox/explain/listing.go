package explain

// A program that lists a directory to find a file, as Python's import and a shell's patterns
// do, never names what it misses. So this file has to guess.

import (
	"bufio"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/jail/jail/mount"
)

// The bounds on the directories that are noted, the files that are reported, and the bytes read of a script.
const maxListed, maxGuesses, maxScript = 8, 20, 256 << 10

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

// missingFrom returns paths in /box. Likely are the Python modules that a script there names in
// an import, or with no such script, as under `python -m`, the packages.
func (w *Watcher) missingFrom(dir string) (likely, others []string) {
	outside := "." + strings.TrimPrefix(dir, mount.Box)
	entries, _ := os.ReadDir(outside) // The program may have made it.
	var absent, imported []string
	hasScript := false
	for _, entry := range entries[:min(len(entries), maxSearched)] {
		name := entry.Name()
		_, missing := w.resolve(path.Join(dir, name), false)
		if missing == 0 && path.Ext(name) == ".py" && entry.Type().IsRegular() {
			hasScript = true
			imported = append(imported, wordsOfImports(path.Join(outside, name))...)
		} else if missing > 0 && !strings.HasPrefix(name, ".") && name != "__pycache__" {
			absent = append(absent, name)
		}
	}
	for _, name := range absent {
		if slices.Contains(imported, strings.TrimSuffix(name, ".py")) || !hasScript && exists(path.Join(outside, name, "__init__.py")) {
			likely = append(likely, path.Join(dir, name))
		} else {
			others = append(others, path.Join(dir, name))
		}
	}
	return likely, others
}

// wordsOfImports returns the names in the lines of a script that begin an import.
func wordsOfImports(script string) (words []string) {
	file, err := os.Open(script)
	if err != nil {
		return nil
	}
	defer file.Close()
	for lines := bufio.NewScanner(io.LimitReader(file, maxScript)); lines.Scan(); {
		line := strings.FieldsFunc(lines.Text(), func(r rune) bool { return strings.ContainsRune(" \t,.;\ufeff", r) })
		if len(line) > 1 && line[0] == "import" {
			words = append(words, line[1:]...)
		} else if len(line) > 1 && line[0] == "from" {
			words = append(words, line[1])
		}
	}
	return words
}
