package cow

// git removes every file of a patch before it writes any, and stops at the first that it cannot
// write. So what cannot go to its own path is put aside: the patch adds it under another name.

import (
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/fspath"
)

// AsideSuffix ends the name of what a patch puts aside.
const AsideSuffix = ".sandbox"

// Blocked returns the paths where the program has replaced something that git cannot remove.
// It is called after WritePatch.
func (s *Scan) Blocked() (paths []string) {
	for i, e := range s.edits {
		if !e.conflict && InPatch(e.path) && s.isBlocked(i) {
			paths = append(paths, e.path)
		}
	}
	return paths
}

// isBlocked goes by what git does: it removes files and links, and a directory together with the last of them.
func (s *Scan) isBlocked(i int) bool {
	top := s.edits[i]
	if !top.old.exists() || !top.now.exists() || top.old.kind() == top.now.kind() {
		return false
	} else if !top.old.isDir() {
		return !top.old.isRegular() && !top.old.isLink() || top.now.isDir() && s.isLeftOut(top)
	}
	for ; s.nextIsWithin(i, top.path); i++ {
		e := s.edits[i+1]
		goes := e.old.isRegular() || e.old.isLink() || e.old.isDir() && s.nextIsWithin(i+1, e.path)
		if !goes || e.conflict || s.isLeftOut(e) {
			return true
		}
	}
	return false
}

// nextIsWithin reports whether an edit follows the one at i, and lies in dir.
func (s *Scan) nextIsWithin(i int, dir string) bool {
	return i+1 < len(s.edits) && fspath.Within(s.edits[i+1].path, dir)
}

// patchNames returns the name that each edit has in a patch.
func (s *Scan) patchNames() []string {
	names := make([]string, len(s.edits))
	movedDir, movedTo, taken := "", "", map[string]bool{}
	for i, e := range s.edits {
		switch {
		case movedDir != "" && fspath.Within(e.path, movedDir):
			names[i] = movedTo + strings.TrimPrefix(e.path, movedDir)
		case e.conflict || s.isBlocked(i):
			names[i] = s.freeName(e.path, taken)
			taken[names[i]] = true
			if e.now.isDir() && e.old.exists() && !e.old.isDir() { // The host's file stays in its place.
				movedDir, movedTo = e.path, names[i]
			}
		default:
			names[i] = e.path
		}
	}
	return names
}

// freeName adds the suffix until the name is not taken, and neither the host nor the program has it.
// The end of a name that would become too long makes room for that.
func (s *Scan) freeName(own string, taken map[string]bool) string {
	dir, base := path.Split(own)
	for suffix := AsideSuffix; ; suffix += AsideSuffix {
		name := dir + base[:min(len(base), max(unix.NAME_MAX-len(suffix), 0))] + suffix
		if !taken[name] && !lookUp(s.Host, name).exists() && !lookUp(s.Layers.Merged, name).exists() {
			return name
		}
	}
}
