// Package rootfs builds a mount plan and pivots into it.
package rootfs

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/fspath"
	"github.com/jail/jail/mount"
)

// A Root is a built plan, which the calling process has pivoted into.
type Root struct {
	fd      int
	fixed   builder
	scratch []*scratch
	layered []*layeredGrant
	upper   []int // the upper layer of a writable root that the init has made, until TakeLayers
}

// Build makes the plan the root of the caller's mount namespace and detaches
// the old one. It takes over opened, the mounts that the supervisor has opened,
// by their entry's index.
//
// It is for the init of a sandbox, and refuses to run in any other process
// than pid 1.
func Build(p mount.Plan, opened map[int]int) (*Root, error) {
	if unix.Getpid() != 1 {
		return nil, errors.New("only the init of a sandbox may build its root")
	}
	r := new(Root)
	fd, writable, err := r.newTop(p, opened)
	if err != nil {
		return nil, err
	}
	// Stacked on the old root, which absolute paths keep starting from.
	if err := unix.MoveMount(fd, "", unix.AT_FDCWD, "/", unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
		return nil, fspath.Error("attach the new root at", "/", err)
	}
	r.fd, r.fixed = fd, builder{root: fd, forProgram: writable}
	if err := r.fixed.addOwn(fd, !writable); err != nil {
		return nil, err
	}
	if writable {
		// The supervisor opens names in /dev, so the program must not be able to change them.
		if err := r.fixed.addSealedDir("/dev"); err != nil {
			return nil, fspath.Error("mount a tmpfs at", "/dev", err)
		}
	}
	if r.fixed.hidden, err = r.fixed.mountPoint("/proc", true); err != nil {
		return nil, fspath.Error("create", "/proc", err)
	}
	defer unix.Close(r.fixed.hidden)
	if err := r.placeAll(p, opened); err != nil {
		return nil, err
	}
	if err := r.mountProc(); err != nil {
		return nil, err
	}
	if err := r.fixed.seal(); err != nil {
		return nil, err
	}
	if err := r.pivot(); err != nil {
		return nil, fspath.Error("pivot into", "/", err)
	}
	for _, s := range r.scratch {
		s.detectFixedPath(r.fd)
	}
	if err := r.mountScratch(); err != nil {
		return nil, err
	}
	if err := checkVisible(p); err != nil {
		return nil, err
	}
	return r, r.locateLayered(p)
}

// newTop returns the detached mount that becomes /. A plan that starts with / has a writable root.
func (r *Root) newTop(p mount.Plan, opened map[int]int) (fd int, writable bool, err error) {
	if len(p) == 0 || p[0].Target != "/" {
		if fd, err = newFS("tmpfs", noSUIDOrDevices, "mode", "755"); err != nil {
			err = fspath.Error("mount a tmpfs at", "/", err)
		}
		return fd, false, err
	}
	if fd, isOpened := opened[0]; isOpened {
		return fd, true, nil
	}
	lower, err := Open(p[0])
	if err != nil {
		return -1, true, err
	}
	defer unix.Close(lower)
	overlay, err := NewOverlay(p[0], lower, -1)
	unix.Close(overlay.Layers.Merged)
	r.upper = []int{overlay.Layers.Upper}
	return overlay.Tree, true, err
}

func (r *Root) placeAll(p mount.Plan, opened map[int]int) (err error) {
	direct := directBinder{builder: &r.fixed}
	for i, e := range p {
		if e.Target == "/" {
			continue // newTop has mounted it.
		}
		tree, isOpened := opened[i]
		mustOpen := !isOpened && (e.Kind == mount.KindBind || e.Kind == mount.KindDevice)
		inScratch := isScratch(p, e)
		if mustOpen && isSystemPath(e) && !inScratch {
			if placed, err := direct.bind(e); err != nil {
				return fspath.Error("mount at", e.Target, err)
			} else if placed {
				continue
			}
		}
		direct.dir = "" // This entry may cover it.
		if !isOpened {
			tree = -1
		}
		if mustOpen {
			if tree, err = Open(e); err != nil {
				return err
			}
		}
		if e.CopyOnWrite {
			if tree, err = r.addLayered(e, tree, isOpened); err != nil {
				return err
			}
		}
		if inScratch {
			err = r.stage(e, tree)
		} else {
			err = r.fixed.place(e, tree)
		}
		if err != nil {
			return fspath.Error("mount at", e.Target, err)
		}
	}
	return nil
}

// checkVisible makes sure that no grant or tmpfs is hidden by another
// mount. The plan is ordered by the paths' text, and a link can lead one beneath
// a later mount.
func checkVisible(p mount.Plan) error {
	var seen []uint64
	for _, e := range p {
		if !e.Granted && e.Kind != mount.KindTmpfs {
			continue
		}
		var st unix.Statx_t
		err := unix.Statx(unix.AT_FDCWD, e.Target, 0, unix.STATX_MNT_ID, &st)
		if err != nil && !errors.Is(err, unix.ENOENT) {
			return fspath.Error("examine", e.Target, err)
		}
		if st.Attributes&unix.STATX_ATTR_MOUNT_ROOT == 0 || slices.Contains(seen, st.Mnt_id) {
			return fspath.Error("mount at", e.Target, errors.New("a link on the way leads beneath another mount: give the path that it leads to"))
		}
		seen = append(seen, st.Mnt_id)
	}
	return nil
}

// stage prepares for an entry that Refresh places. A bind is attached where /proc
// will cover it, because only an attached mount can be copied again and again.
func (r *Root) stage(e mount.Entry, tree int) error {
	i := slices.IndexFunc(r.scratch, func(s *scratch) bool { return fspath.Within(e.Target, s.target()) })
	if i < 0 {
		point, err := r.fixed.mountPoint(e.Target, true)
		r.scratch = append(r.scratch, &scratch{point: point, entries: []mount.Entry{e}, staged: []int{-1}})
		return err
	}
	s := r.scratch[i]
	s.entries = append(s.entries, e)
	s.staged = append(s.staged, tree)
	if tree < 0 || e.CopyOnWrite {
		return nil
	}
	return r.fixed.attach(tree, "/proc/"+r.fixed.hiddenName())
}

// mountProc mounts /proc read-only, so that no kernel setting can be changed
// through it, and hides the list of the caller's keys.
func (r *Root) mountProc() error {
	proc, err := NewProc()
	if err != nil {
		return err
	}
	defer unix.Close(proc)
	if err = makeReadOnly(proc); err == nil {
		err = r.fixed.attach(proc, "/proc")
	}
	if err != nil {
		return fspath.Error("mount at", "/proc", err)
	}
	if errors.Is(unix.Faccessat(proc, "keys", unix.F_OK, 0), unix.ENOENT) {
		return nil
	}
	if err := r.fixed.place(mount.Entry{Kind: mount.KindFile, Target: "/proc/keys"}, -1); err != nil {
		return fspath.Error("hide", "/proc/keys", err)
	}
	return nil
}

func (r *Root) pivot() error {
	if err := unix.Fchdir(r.fd); err != nil {
		return err
	}
	// This stacks the old root on the new one, and needs no directory to put it in.
	if err := unix.PivotRoot(".", "."); err != nil {
		return err
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return err
	}
	return unix.Chdir("/")
}

// Refresh replaces every tmpfs with an empty one. No program may be running, and the
// plan must have no copy-on-write bind.
func (r *Root) Refresh() error {
	if err := unmountAll(r.scratch); err != nil {
		return err
	}
	return r.mountScratch()
}

func (r *Root) mountScratch() error {
	for _, s := range r.scratch {
		if err := s.mount(r.fd); err != nil {
			return err
		}
	}
	return unix.Fchdir(r.fd)
}
