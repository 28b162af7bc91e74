package rootfs

import (
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/fspath"
	"github.com/jail/jail/mount"
)

// A layeredGrant is a copy-on-write grant, with what it takes to replace its overlay. It holds
// file descriptors, because a program may rename the directories on the way to a mount.
type layeredGrant struct {
	entry  mount.Entry
	lower  int    // a hidden mount of the host's directory; -1 if the supervisor makes the overlays
	layers Layers // only with lower
	parent int    // the directory that holds its mount point
	nested []nestedMount
}

// A nestedMount is a grant or a tmpfs directly on an overlay.
type nestedMount struct {
	fd   int
	name string // relative to the overlay
}

// addLayered returns the overlay to place for e. Tree is that already if the supervisor has
// opened it, and otherwise the host's directory.
func (r *Root) addLayered(e mount.Entry, tree int, isOverlay bool) (int, error) {
	g := &layeredGrant{entry: e, lower: -1}
	r.layered = append(r.layered, g)
	if isOverlay {
		return tree, nil
	}
	g.lower = tree
	if err := r.fixed.attach(tree, "/proc/"+r.fixed.hiddenName()); err != nil {
		return -1, fspath.Error("bind", e.Source, err)
	}
	return g.newOverlay()
}

func (g *layeredGrant) newOverlay() (int, error) {
	lower, err := copyTree(g.lower, "")
	if err != nil {
		return -1, fspath.Error("bind", g.entry.Source, err)
	}
	defer unix.Close(lower)
	overlay, err := NewOverlay(g.entry, lower, -1)
	g.layers = overlay.Layers
	return overlay.Tree, err
}

// locateLayered is called when the root is complete, and no program has run.
func (r *Root) locateLayered(p mount.Plan) (err error) {
	for _, g := range r.layered {
		top := g.entry.Target
		if g.parent, err = r.fixed.open(path.Dir(top)); err != nil {
			return fspath.Error("open", path.Dir(top), err)
		}
		for _, e := range p { // Parents come before their children.
			holds := func(m nestedMount) bool { return fspath.Within(e.Target, path.Join(top, m.name)) }
			if e.Target == top || !fspath.Within(e.Target, top) || slices.ContainsFunc(g.nested, holds) {
				continue
			}
			fd, err := r.fixed.open(e.Target)
			if err != nil {
				return fspath.Error("open", e.Target, err)
			}
			g.nested = append(g.nested, nestedMount{fd: fd, name: e.Target[len(top)+1:]})
		}
	}
	return nil
}

// TakeLayers returns the merged and the upper directory of each overlay that the init
// has made for a grant, and the first time also the upper directory of a writable root. The
// caller owns them, and may call it once for each set of overlays.
func (r *Root) TakeLayers() (dirs []int) {
	for _, g := range r.layered {
		if g.lower >= 0 {
			dirs = append(dirs, g.layers.Merged, g.layers.Upper)
		}
	}
	dirs, r.upper = append(dirs, r.upper...), nil
	return dirs
}

// ReplaceOverlays gives each copy-on-write grant an overlay with no changes: the one in trees,
// if the supervisor makes them. What is mounted beneath a grant stays. No program may be running.
func (r *Root) ReplaceOverlays(trees []int) (err error) {
	for i, g := range r.layered {
		if g.lower < 0 {
			err = g.replace(trees[i])
		} else {
			err = g.replaceWithOwn()
		}
		if err != nil {
			return fspath.Error("mount again at", g.entry.Target, err)
		}
	}
	return unix.Fchdir(r.fd)
}

func (g *layeredGrant) replaceWithOwn() error {
	tree, err := g.newOverlay()
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	return g.replace(tree)
}

func (g *layeredGrant) replace(tree int) error {
	for i, m := range g.nested {
		copied, err := copyTree(m.fd, "")
		if err != nil {
			return err
		}
		unix.Close(m.fd)
		g.nested[i].fd = copied
	}
	name := path.Base(g.entry.Target)
	if err := unix.Fchdir(g.parent); err != nil {
		return err
	}
	if err := unix.Unmount(name, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW); err != nil {
		return err
	}
	if err := unix.MoveMount(tree, "", g.parent, name, unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
		return err
	}
	inOverlay := builder{root: tree}
	for _, m := range g.nested {
		if err := inOverlay.attach(m.fd, "/"+m.name); err != nil {
			return fspath.Error("mount at", m.name, err)
		}
	}
	return nil
}
