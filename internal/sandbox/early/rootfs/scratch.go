package rootfs

import (
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/fspath"
	"github.com/jail/jail/mount"
)

// A tmpfs has inodes in proportion to its size, within these bounds.
const (
	minInodes = 1024
	maxInodes = 1 << 20
)

// A scratch is a tmpfs with all that is mounted beneath it.
type scratch struct {
	point   int           // where it goes
	entries []mount.Entry // the tmpfs comes first
	staged  []int         // for each bind among them, the hidden mount to copy
	// Its path stays on the root's own read-only tmpfs, so no program can divert it.
	fixedPath bool
}

// unmountDirName is the directory, in the first scratch, where unmountAll gathers the others.
const unmountDirName = ".jail-unmount"

// unmountAll detaches every scratch, even one that looks unused: its inode
// numbers alone could carry a message. Each unmount waits for all CPUs, so the
// others are moved into the first, to go with it. It changes the working directory.
func unmountAll(all []*scratch) error {
	if len(all) == 0 { // grants have replaced them
		return nil
	}
	unmountDir := all[0].target() + "/" + unmountDirName
	// The program may have taken the name, or the last inode.
	gather := all[0].fixedPath && unix.Mkdir(unmountDir, 0) == nil
	for _, s := range slices.Backward(all) {
		var err error
		if gather && s.fixedPath && s != all[0] {
			err = unix.MoveMount(unix.AT_FDCWD, s.target(), unix.AT_FDCWD, unmountDir, 0)
		} else if err = unix.Fchdir(s.point); err == nil {
			err = unix.Unmount(".", unix.MNT_DETACH)
		}
		if err != nil {
			return fspath.Error("unmount", s.target(), err)
		}
	}
	return nil
}

func (s *scratch) target() string { return s.entries[0].Target }

// detectFixedPath sets fixedPath. It is called before the first mount.
func (s *scratch) detectFixedPath(root int) {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS | unix.RESOLVE_NO_XDEV}
	if fd, err := unix.Openat2(root, s.target()[1:], &how); err == nil {
		s.fixedPath = true
		unix.Close(fd)
	}
}

// mount mounts a new tmpfs and all that lies beneath it. It changes the working directory.
func (s *scratch) mount(root int) error {
	top := s.entries[0]
	err := unix.Fchdir(s.point)
	if err == nil {
		err = mountTmpfs(top)
	}
	if err != nil {
		return fspath.Error("mount a tmpfs at", top.Target, err)
	}
	fresh := builder{root: root, forProgram: true}
	for i, e := range s.entries[1:] {
		if i == 0 {
			err = fresh.addOwnAt(top.Target)
		}
		if err == nil {
			err = placeFresh(&fresh, e, s.staged[i+1])
		}
		if err != nil {
			return fspath.Error("mount at", e.Target, err)
		}
	}
	return fresh.seal()
}

// mountTmpfs covers the working directory with e, owned by the program. mount(2)
// takes one call where the new mount API takes nine, and this is done for each run.
func mountTmpfs(e mount.Entry) error {
	size, inodes := tmpfsBounds(e.Size, 4<<10)
	flags, mode, owner := uintptr(unix.MS_NOSUID|unix.MS_NODEV), "1777", strconv.Itoa(mount.UID)
	if e.NoExec {
		flags |= unix.MS_NOEXEC
	}
	if e.Target == mount.Box {
		mode = "755"
	}
	return unix.Mount("tmpfs", ".", "tmpfs", flags, "size="+size+",nr_inodes="+inodes+",mode="+mode+",uid="+owner+",gid="+owner)
}

// tmpfsBounds returns the values of the options size and nr_inodes.
func tmpfsBounds(bytes, bytesPerInode int64) (size, inodes string) {
	if bytes < 0 {
		return "0", strconv.Itoa(maxInodes) // to tmpfs, size 0 is no bound
	}
	return strconv.FormatInt(bytes, 10), strconv.FormatInt(min(max(bytes/bytesPerInode, minInodes), maxInodes), 10)
}

func placeFresh(fresh *builder, e mount.Entry, staged int) (err error) {
	if e.Kind != mount.KindTmpfs {
		if staged >= 0 && !e.CopyOnWrite { // An overlay is placed only once, so it needs no copy.
			if staged, err = copyTree(staged, ""); err != nil {
				return err
			}
		}
		return fresh.place(e, staged)
	}
	point, err := fresh.mountPoint(e.Target, true)
	if err != nil {
		return err
	}
	defer unix.Close(point)
	if err := unix.Fchdir(point); err != nil {
		return err
	}
	if err := mountTmpfs(e); err != nil {
		return err
	}
	return fresh.addOwnAt(e.Target)
}

// isScratch reports whether e is a tmpfs or lies in one, and so is made anew for
// each run.
func isScratch(p mount.Plan, e mount.Entry) bool {
	return slices.ContainsFunc(p, func(t mount.Entry) bool { return t.Kind == mount.KindTmpfs && fspath.Within(e.Target, t.Target) })
}
