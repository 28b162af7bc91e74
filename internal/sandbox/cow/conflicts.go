package cow

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/fspath"
)

// The host's changes are told by the baseline, and by what overlayfs knows of each copy.
// Neither is enough. The baseline knows no file that the host has made since. The overlay
// knows no original of a file that was replaced, as by `sed -i`.

// fileSystemBits are those of an inode number in which root's overlay numbers its layers.
const fileSystemBits = 0xff << 56

// recordOnce adds the host's directory to the baseline, if reading ahead has not come to it.
// One that is gone, or that may only be searched, is judged by its times alone.
func (s *Scan) recordOnce(ctx context.Context, l level) error {
	if _, known := s.baseline.listingOf(l.path); known || !s.mayKeep || l.host < 0 || l.hostMoved {
		return nil
	}
	_, _, err := s.baseline.record(ctx, l.path, l.host)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EACCES) {
		return nil
	}
	return err
}

// originOf returns the inode of the host file that merged is a copy of, or 0 if that is unknown.
// Any overlay can forget it once that file is gone.
// An ordinary user's overlay knows it for no directory, and forgets it when memory is short.
func originOf(merged, upper file) uint64 {
	inode := merged.id[1]
	if inode == upper.id[1] || merged.isDir() && inode&fileSystemBits == 0 {
		return 0
	}
	return inode &^ fileSystemBits
}

// markLostOrigins finds the copies whose original the host has removed, or moved away.
func (s *Scan) markLostOrigins() {
	anyVacated := slices.ContainsFunc(s.edits, func(e edit) bool { return e.old.exists() && (!e.copied || !e.now.exists()) })
	for i := range s.edits {
		e := &s.edits[i]
		// Had the program renamed the original, the walk would have met it.
		e.conflict = e.conflict || s.isLost(*e) || e.orphan && !anyVacated
	}
	for _, dir := range s.copiedDirs {
		if !s.isLost(dir) {
			continue
		}
		for i := range s.edits {
			s.edits[i].conflict = s.edits[i].conflict || fspath.Within(s.edits[i].path, dir.path)
		}
	}
}

func (s *Scan) isLost(e edit) bool { return e.origin != 0 && !s.hostInodes[e.origin] }

// Conflicts returns the changed paths that the host has changed too.
func (s *Scan) Conflicts() (paths []string) {
	for _, e := range s.edits {
		if e.conflict {
			paths = append(paths, e.path)
		}
	}
	return paths
}
