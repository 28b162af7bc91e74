package mount

import "golang.org/x/sys/unix"

// A scratch is a tmpfs with all that is mounted beneath it.
type scratch struct {
	point   int     // where it goes
	entries []Entry // the tmpfs comes first
	staged  []int   // for each bind among them, the hidden mount to copy

	mounted bool
	dir     int
	asNew   state
}

// A state is all that a program can see or change of a tmpfs that has no files.
type state struct {
	stat              unix.Stat_t
	freeInodes        uint64
	flags, xattrBytes int
}

func stateOf(dir int) (s state, err error) {
	var fs unix.Statfs_t
	if err := unix.Fstatfs(dir, &fs); err != nil {
		return s, err
	}
	s.freeInodes = fs.Ffree
	// A kernel that refuses either call keeps no such state.
	s.flags, _ = unix.IoctlGetInt(dir, unix.FS_IOC_GETFLAGS)
	s.xattrBytes, _ = unix.Flistxattr(dir, nil)
	err = unix.Fstat(dir, &s.stat)
	return s, err
}

// refresh mounts the scratch anew, unless it is empty and exactly as it was made.
func (s *scratch) refresh(root int) error {
	if s.mounted {
		if now, err := stateOf(s.dir); err == nil && now == s.asNew && len(s.entries) == 1 {
			return nil
		}
		if err := s.unmount(root); err != nil {
			return &pathError{"unmount", s.entries[0].Target, err}
		}
	}
	fresh := layer{root: root, programs: true}
	if err := s.mount(&fresh); err != nil {
		return &pathError{"mount a tmpfs at", s.entries[0].Target, err}
	}
	for i := 1; i < len(s.entries); i++ {
		if err := placeFresh(&fresh, s.entries[i], s.staged[i]); err != nil {
			return &pathError{"mount at", s.entries[i].Target, err}
		}
	}
	return fresh.seal()
}

func (s *scratch) unmount(root int) error {
	defer unix.Close(s.dir)
	s.mounted = false
	if err := unix.Fchdir(s.dir); err != nil {
		return err
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return err
	}
	return unix.Fchdir(root)
}

func (s *scratch) mount(fresh *layer) error {
	tree, err := newScratch(s.entries[0])
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	if err := moveOnto(tree, s.point); err != nil {
		return err
	}
	if s.dir, err = unix.Openat(tree, ".", unix.O_RDONLY|unix.O_CLOEXEC, 0); err != nil {
		return err
	}
	s.mounted = true
	s.asNew, err = stateOf(s.dir)
	fresh.own = append(fresh.own, s.asNew.stat.Dev)
	return err
}

func placeFresh(fresh *layer, e Entry, staged int) (err error) {
	tree := -1
	if e.Kind == KindTmpfs {
		if tree, err = newScratch(e); err == nil {
			err = fresh.adopt(tree, false)
		}
	} else if staged >= 0 {
		tree, err = copyTree(staged, "")
	}
	if err != nil {
		return err
	}
	return fresh.place(e, tree)
}
