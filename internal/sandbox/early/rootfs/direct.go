package rootfs

import (
	"errors"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/mount"
)

// A directBinder binds the host's system paths and devices with mount(2). A detached
// copy of a tree needs a mount namespace of its own, which makes it twice as slow,
// and every start pays for some two dozen of these binds.
type directBinder struct {
	*builder
	dir string // the working directory, as a path inside; empty if it is unknown
}

// bind places e and reports true, if its target is a new name on a tmpfs of the builder's
// own. Only then can mount(2) meet no link there. It changes the working directory.
func (d *directBinder) bind(e mount.Entry) (bool, error) {
	var source unix.Stat_t
	if unix.Lstat(e.Source, &source) != nil || source.Mode&unix.S_IFMT == unix.S_IFLNK {
		return false, nil
	}
	if own, err := d.enter(path.Dir(e.Target)); !own {
		return false, err
	}
	name := path.Base(e.Target)
	if err := makeMountPoint(unix.AT_FDCWD, name, isDir(&source)); errors.Is(err, unix.EEXIST) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	if err := unix.Mount(e.Source, name, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
		return false, err
	}
	return true, unix.MountSetattr(unix.AT_FDCWD, name, unix.AT_RECURSIVE|unix.AT_SYMLINK_NOFOLLOW, restrictions(e))
}

// enter makes dir the working directory and reports true, if it is on a tmpfs of the builder's own.
func (d *directBinder) enter(dir string) (bool, error) {
	if dir == d.dir {
		return true, nil
	}
	fd, err := d.mountPoint(dir, true)
	if err != nil {
		return false, err
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil || !slices.Contains(d.ownDevices, st.Dev) {
		return false, err
	}
	if err := unix.Fchdir(fd); err != nil {
		return false, err
	}
	d.dir = dir
	return true, nil
}

// isSystemPath reports whether e shows a path of the host's system at its own place. No
// program can swap such a source for a link, which mount(2) would follow.
func isSystemPath(e mount.Entry) bool { return !e.Granted && e.Source == e.Target }
