package cow

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/fspath"
	"github.com/jail/jail/internal/sandbox/early/rawfs"
	"github.com/jail/jail/internal/sandbox/early/rootfs"
)

// maxDepth bounds the nesting of changed directories, each of which takes three file descriptors.
const maxDepth = 128

// An edit is a path at which the program sees something else than the host has.
type edit struct {
	path     string
	old, now file
	inTheWay bool // old must go before anything can take its place, or its parent's
	conflict bool // the host has changed it since the overlay was mounted
	inUpper  bool
	copied   bool   // now is a copy of a host file
	origin   uint64 // that file's inode, if it is known
	orphan   bool   // it is not known, the host has no file here, and its directory has lost or gained a name
}

// A Scan holds the differences between a grant and its overlay. The caller must Close it.
type Scan struct {
	*Grant
	edits      []edit          // a directory comes before what is in it
	copiedDirs []edit          // those whose origin is known, changed or not
	hostInodes map[uint64]bool // of all that the walk has met
	unlocked   []edit          // what has been made readable
	patchID    [2]uint64       // of the file that WritePatch was given
}

// Scan compares the overlay with the host. Programs may go on running meanwhile.
func (g *Grant) Scan(ctx context.Context) (*Scan, error) {
	s := &Scan{Grant: g, hostInodes: map[uint64]bool{}}
	top := level{path: ".", host: g.Host, merged: g.Layers.Merged, upper: g.Layers.Upper}
	var st unix.Stat_t
	err := unix.Fstat(top.merged, &st) // Looking up "." would need the permission to search.
	now := file{mode: st.Mode}
	if err == nil && s.isLocked(now) {
		s.unlocked = append(s.unlocked, edit{path: ".", now: now})
		err = unix.Chmod(pathOf(top.merged), now.perm()|0o500)
	}
	if err == nil {
		err = s.walk(ctx, top)
	}
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("list the changes in %q: %w", g.Dir, err)
	}
	s.markLostOrigins()
	return s, nil
}

// Close takes back the permissions that the scan needed.
func (s *Scan) Close() {
	for _, e := range slices.Backward(s.unlocked) {
		_ = chmodBeneath(s.Layers.Merged, e.path, e.now.perm()) // A running program may have removed it.
	}
}

// isLocked reports whether the program has taken away a permission that an ordinary user needs to read f.
func (s *Scan) isLocked(f file) bool {
	return s.ProgramUID < 0 && (f.isDir() && f.mode&0o500 != 0o500 || f.isRegular() && f.mode&0o400 == 0)
}

// A level is one directory on each side, or -1 where a side has none.
type level struct {
	path                string
	depth               int
	host, merged, upper int
	whole               bool // the upper layer does not name every difference here
	inTheWay            bool // a file takes the place of this directory, or of one above it
	hostMoved           bool // the host may have renamed this directory into place, or one above it
}

func (s *Scan) walk(ctx context.Context, l level) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := s.recordOnce(ctx, l); err != nil {
		return fspath.Error("list", l.path, err)
	}
	// The overlay cannot list a directory whose original is gone, but finds the upper layer's names in it.
	sides := []int{l.upper}
	if l.whole {
		sides = append(sides, l.merged, l.host)
	}
	var names []string
	for _, dir := range sides {
		if dir < 0 {
			continue
		}
		found, err := rawfs.List(dir, ".")
		if err != nil && !errors.Is(err, unix.ENOENT) {
			return fspath.Error("list", l.path, err)
		}
		names = append(names, found...)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		e, err := s.compare(l, name)
		if err != nil {
			return fspath.Error("examine", e.path, err)
		}
		if e.old.isDir() || e.now.isDir() {
			if err := s.descend(ctx, l, e); err != nil {
				return err
			}
		}
	}
	return nil
}

// compare examines one name on both sides, and records an edit if they differ.
func (s *Scan) compare(l level, name string) (e edit, err error) {
	e.path = path.Join(l.path, name)
	if len(e.path) >= unix.PathMax {
		return e, unix.ENAMETOOLONG
	}
	if e.old, err = examine(l.host, name); err != nil {
		return e, err
	}
	if e.now, err = examine(l.merged, name); err != nil {
		return e, err
	}
	if !e.now.isDir() && !e.now.isRegular() && !e.now.isLink() {
		if e.now.kind() == e.old.kind() {
			return e, nil
		}
		e.now = file{} // A socket, a FIFO or a device never reaches the host.
	}
	if s.isLocked(e.now) {
		s.unlocked = append(s.unlocked, e)
		if err := chmodBeneath(l.merged, name, e.now.perm()|0o500); err != nil {
			return e, err
		}
	}
	upper, err := examine(l.upper, name)
	if err != nil {
		return e, err
	}
	s.hostInodes[e.old.id[1]&^fileSystemBits] = true
	e.inUpper = upper.exists()
	e.copied = e.inUpper && e.now.exists() && s.hasXattr(l.upper, name, "origin")
	if e.copied {
		e.origin = originOf(e.now, upper)
	}
	if e.origin != 0 && e.now.isDir() {
		s.copiedDirs = append(s.copiedDirs, e)
	}
	if e.old.kind() == e.now.kind() && e.old.perm() == e.now.perm() && e.old.target == e.now.target &&
		(!e.now.isRegular() || e.old.size == e.now.size && sameContent(l.host, l.merged, name, e.now.size)) {
		return e, nil
	}
	if name == "index" && !InPatch(e.path) && s.isRefreshedIndex(e.path) {
		return e, nil
	}
	e.inTheWay = l.inTheWay || e.old.exists() && e.now.exists() && e.old.isDir() != e.now.isDir()
	if e.old.exists() {
		e.conflict = l.hostMoved || s.baseline.isRecent(e.old.ctime)
	} else {
		// If the host has removed the whole directory, the conflict is the directory's, or there is none.
		e.conflict = l.host >= 0 && !e.now.isDir() && s.baseline.had(l.path, name)
	}
	if e.copied && e.origin == 0 && !e.old.exists() && l.host >= 0 {
		parent, err := examine(l.host, ".")
		e.orphan = !e.now.linked && (err != nil || s.baseline.isRecent(parent.mtime))
		// Only a directory that the program has renamed is in another place than its original.
		e.conflict = e.conflict || e.now.isDir() && !l.whole && !s.hasXattr(l.upper, name, "redirect")
	}
	s.edits = append(s.edits, e)
	return e, nil
}

func (s *Scan) descend(ctx context.Context, parent level, e edit) error {
	if parent.depth == maxDepth {
		return fmt.Errorf("%.200q: directories are nested more than %d deep", e.path, maxDepth)
	}
	name := path.Base(e.path)
	l := level{path: e.path, depth: parent.depth + 1, host: -1, merged: -1, upper: -1, inTheWay: parent.inTheWay || e.inTheWay}
	l.whole = parent.whole || !e.old.isDir() || !e.now.isDir() ||
		s.hasXattr(parent.upper, name, "opaque") || s.hasXattr(parent.upper, name, "redirect")
	l.hostMoved = parent.hostMoved || e.old.isDir() && !s.baseline.isOriginal(e.path, e.old)
	for _, side := range []struct {
		has    bool
		parent int
		fd     *int
	}{{e.old.isDir(), parent.host, &l.host}, {e.now.isDir(), parent.merged, &l.merged}, {e.now.isDir() && e.inUpper, parent.upper, &l.upper}} {
		if !side.has {
			continue
		}
		fd, err := openBeneath(side.parent, name, dirFlags)
		if errors.Is(err, unix.ENOENT) {
			continue // It has just been removed.
		} else if err != nil {
			return fspath.Error("open", e.path, err)
		}
		defer unix.Close(fd)
		*side.fd = fd
	}
	return s.walk(ctx, l)
}

// hasXattr reports whether overlayfs has marked a file of the upper layer. "origin" is on a copy
// of a host file, "opaque" on a directory that hides the host's, and "redirect" on one that was renamed.
func (s *Scan) hasXattr(upper int, name, mark string) bool {
	_, err := unix.Lgetxattr(pathOf(upper)+"/"+name, rootfs.XattrPrefix(s.ProgramUID >= 0)+mark, nil)
	return err == nil
}

// A Change is an edit as users see it.
type Change struct {
	Path      string // relative to the grant; a directory's ends in a slash
	Kind      string // added, modified or deleted
	Sensitive bool
}

// Changes lists files and links, and a directory only where nothing in it shows its change.
func (s *Scan) Changes() (changes []Change) {
	sensitive := s.findSensitive()
	for i, e := range s.edits {
		hasListedContent := s.nextIsWithin(i, e.path)
		add := func(f file, kind string) {
			change := Change{Path: e.path, Kind: kind, Sensitive: sensitive.holds(e)}
			if f.isDir() {
				change.Path += "/"
			}
			if f.exists() && (!f.isDir() || !hasListedContent || kind == "modified") {
				changes = append(changes, change)
			}
		}
		if e.old.exists() && e.now.exists() && e.old.isDir() == e.now.isDir() {
			add(e.now, "modified")
		} else {
			add(e.old, "deleted")
			add(e.now, "added")
		}
	}
	return changes
}

// checkGrowth refuses changes that would take far more room on the host than in the overlay.
// With copies, each further name of a file counts too.
func (s *Scan) checkGrowth(copies bool) error {
	left, seen := s.Size, map[[2]uint64]bool{}
	for _, e := range s.edits {
		if !e.inUpper || !e.now.isRegular() || s.Size < 0 {
			continue
		}
		if !seen[e.now.id] {
			left -= e.now.holes
		} else if copies {
			left -= e.now.size
		}
		seen[e.now.id] = true
		if left < 0 {
			return fmt.Errorf("%q: sparse files and hard links would add more than the disk limit of %d bytes", e.path, s.Size)
		}
	}
	return nil
}
