package mount

import (
	"errors"
	"strconv"

	"golang.org/x/sys/unix"
)

// A Root is a built plan, which the calling process has pivoted into.
type Root struct {
	fd      int
	fixed   layer   // built once
	fresh   layer   // built on top of it for each run
	scratch []Entry // what goes into fresh
	staged  []int   // for each bind in scratch, the hidden mount to copy
	mounted []int   // the mounts that lie directly on fixed
}

// Build makes the plan the root of the caller's mount namespace and detaches
// the old one. It takes over held, the trees of the entries marked Held.
//
// It is for the init of a sandbox, and refuses to run in any other process
// than pid 1.
func (p Plan) Build(held []int) (*Root, error) {
	if unix.Getpid() != 1 {
		return nil, errors.New("only the init of a sandbox may build its root")
	}
	fd, err := newFS("tmpfs", inert, "mode", "755")
	if err != nil {
		return nil, &pathError{"mount a tmpfs at", "/", err}
	}
	// Stacked on the old root, which absolute paths keep starting from.
	if err := unix.MoveMount(fd, "", unix.AT_FDCWD, "/", unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
		return nil, &pathError{"attach the new root at", "/", err}
	}
	r := &Root{fd: fd, fixed: layer{root: fd}}
	if err := r.fixed.adopt(fd, true); err != nil {
		return nil, err
	}
	if err := unix.Mkdirat(fd, "proc", 0o555); err != nil {
		return nil, &pathError{"create", "/proc", err}
	}
	for _, e := range p {
		tree := -1
		if e.Held {
			tree, held = held[0], held[1:]
		} else if e.Kind == KindBind || e.Kind == KindDevice {
			if tree, err = e.Open(); err != nil {
				return nil, err
			}
		}
		if p.scratch(e) {
			err = r.stage(e, tree)
		} else {
			err = r.fixed.place(e, tree)
		}
		if err != nil {
			return nil, &pathError{"mount at", e.Target, err}
		}
	}
	if err := r.mountProc(); err != nil {
		return nil, err
	}
	if err := r.fixed.seal(); err != nil {
		return nil, err
	}
	if err := r.pivot(); err != nil {
		return nil, &pathError{"pivot into", "/", err}
	}
	return r, r.Refresh()
}

// stage prepares for an entry that Refresh places. A bind is parked where /proc
// will cover it, because only an attached mount can be copied again and again.
func (r *Root) stage(e Entry, tree int) error {
	if e.Kind == KindTmpfs && !Plan(r.scratch).scratch(e) {
		point, err := r.fixed.point(e.Target, true)
		if err != nil {
			return err
		}
		unix.Close(point)
	}
	r.scratch, r.staged = append(r.scratch, e), append(r.staged, tree)
	if tree < 0 {
		return nil
	}
	return r.fixed.attach(tree, "/proc/"+strconv.Itoa(len(r.staged)))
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
		return &pathError{"mount at", "/proc", err}
	}
	if errors.Is(unix.Faccessat(proc, "keys", unix.F_OK, 0), unix.ENOENT) {
		return nil
	}
	if err := r.fixed.place(Entry{Kind: KindFile, Target: "/proc/keys"}, -1); err != nil {
		return &pathError{"hide", "/proc/keys", err}
	}
	return nil
}

func (r *Root) pivot() error {
	if err := unix.Fchdir(r.fd); err != nil {
		return err
	}
	// This stacks the old root on the new one, and needs no folder to put it in.
	if err := unix.PivotRoot(".", "."); err != nil {
		return err
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return err
	}
	return unix.Chdir("/")
}

// Refresh replaces every tmpfs with an empty one. No program may be running.
func (r *Root) Refresh() error {
	for _, fd := range r.mounted {
		err := unix.Fchdir(fd)
		if err == nil {
			err = unix.Unmount(".", unix.MNT_DETACH)
		}
		unix.Close(fd)
		if err != nil {
			return &pathError{"unmount", "scratch space", err}
		}
	}
	if err := unix.Fchdir(r.fd); err != nil {
		return &pathError{"enter", "/", err}
	}
	r.mounted, r.fresh = r.mounted[:0], layer{root: r.fd}
	for i, e := range r.scratch {
		if err := r.placeFresh(i); err != nil {
			return &pathError{"mount at", e.Target, err}
		}
	}
	return r.fresh.seal()
}

func (r *Root) placeFresh(i int) (err error) {
	e, tree := r.scratch[i], -1
	if e.Kind != KindTmpfs {
		if r.staged[i] >= 0 {
			if tree, err = copyTree(r.staged[i], ""); err != nil {
				return err
			}
		}
		return r.fresh.place(e, tree)
	}
	if tree, err = newScratch(e); err != nil {
		return err
	}
	if Plan(r.scratch[:i]).scratch(e) {
		defer unix.Close(tree)
	} else {
		r.mounted = append(r.mounted, tree)
	}
	if err := r.fresh.adopt(tree, false); err != nil {
		return err
	}
	return r.fresh.attach(tree, e.Target)
}
