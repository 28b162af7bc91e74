package rootfs

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/fspath"
	"github.com/jail/jail/mount"
)

const noSUIDOrDevices = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV

// newFS returns a detached mount of a new file system. Options come in pairs.
func newFS(fstype string, attrs int, options ...string) (int, error) {
	fs, err := unix.Fsopen(fstype, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, err
	}
	defer unix.Close(fs)
	for i := 0; i < len(options); i += 2 {
		if err := unix.FsconfigSetString(fs, options[i], options[i+1]); err != nil {
			return -1, fspath.Error("set option", options[i]+"="+options[i+1], err)
		}
	}
	if err := unix.FsconfigCreate(fs); err != nil {
		return -1, err
	}
	return unix.Fsmount(fs, unix.FSMOUNT_CLOEXEC, attrs)
}

// NewProc returns a detached, writable /proc of the caller's pid namespace, in
// which a process sees only those that it could trace. The host's /proc must
// still be mounted, with nothing covering any part of it.
func NewProc() (int, error) { return newProc("ptraceable") }

// NewUnhiddenProc returns a detached /proc that shows every process, for the init's own use.
func NewUnhiddenProc() (int, error) { return newProc("off") }

func newProc(hidepid string) (int, error) {
	// The kernel insists on the access-time flags of the /proc that is there.
	var host unix.Statfs_t
	if err := unix.Statfs("/proc", &host); err != nil {
		return -1, fspath.Error("examine", "/proc", err)
	}
	attrs := noSUIDOrDevices | unix.MOUNT_ATTR_NOEXEC
	if host.Flags&unix.ST_NOATIME != 0 {
		attrs |= unix.MOUNT_ATTR_NOATIME
	} else if host.Flags&unix.ST_RELATIME == 0 {
		attrs |= unix.MOUNT_ATTR_STRICTATIME
	}
	if host.Flags&unix.ST_NODIRATIME != 0 {
		attrs |= unix.MOUNT_ATTR_NODIRATIME
	}
	fd, err := newFS("proc", attrs, "hidepid", hidepid)
	if err != nil {
		return -1, fspath.Error("mount", "/proc", err)
	}
	return fd, nil
}

// NewProgram returns a handle to an executable file that no path leads to, and that
// nobody without a capability can read or change.
func NewProgram(content string) (int, error) {
	const name = "program"
	fs, err := newFS("tmpfs", noSUIDOrDevices)
	if err != nil {
		return -1, err
	}
	// The mount stays open, since closing it would wait for every CPU.
	if err := writeNew(fs, name, content); err != nil {
		return -1, err
	}
	if err := unix.Fchmodat(fs, name, 0o111, 0); err != nil {
		return -1, err
	}
	if err := makeReadOnly(fs); err != nil {
		return -1, err
	}
	return unix.Openat(fs, name, unix.O_PATH|unix.O_CLOEXEC, 0)
}

// A SourceError says that a granted path could not be opened on the host.
type SourceError struct{ error }

func (e SourceError) Unwrap() error { return e.error }

// Open returns a detached copy of the tree at e.Source, with its submounts and
// the restrictions that e asks for. It needs CAP_SYS_ADMIN over the caller's
// mount namespace.
func Open(e mount.Entry) (int, error) {
	dir, name := unix.AT_FDCWD, e.Source
	if e.Granted || e.CopyOnWrite {
		// The path was checked when it had no links. One that has appeared since
		// may be the work of a sandboxed program.
		source, err := unix.Openat2(dir, name, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
		if err != nil {
			return -1, SourceError{fspath.Error("open", e.Source, err)}
		}
		defer unix.Close(source)
		dir, name = source, ""
	}
	return OpenAt(dir, name, e)
}

// OpenAt is Open for a source that is name in dir, or dir itself if name is empty.
func OpenAt(dir int, name string, e mount.Entry) (int, error) {
	tree, err := copyTree(dir, name)
	if err != nil {
		return -1, fspath.Error("bind", e.Source, err)
	}
	if err := unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, restrictions(e)); err != nil {
		unix.Close(tree)
		return -1, fspath.Error("restrict the bind of", e.Source, err)
	}
	return tree, nil
}

// restrictions returns the flags of a bind. Flags are only ever added: those that the
// host has locked stay as they are.
func restrictions(e mount.Entry) *unix.MountAttr {
	attr := &unix.MountAttr{Attr_set: noSUIDOrDevices, Propagation: unix.MS_PRIVATE}
	if e.Kind == mount.KindDevice {
		attr.Attr_set = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NOEXEC
	}
	if !e.Writable || e.CopyOnWrite {
		attr.Attr_set |= unix.MOUNT_ATTR_RDONLY
	}
	return attr
}

func copyTree(dir int, name string) (int, error) {
	return unix.OpenTree(dir, name,
		unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE|unix.AT_EMPTY_PATH|unix.AT_SYMLINK_NOFOLLOW)
}

func moveOnto(tree, point int) error {
	return unix.MoveMount(tree, "", point, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}

func makeReadOnly(fd int) error {
	return unix.MountSetattr(fd, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
}

func writeNew(dir int, name, content string) error {
	fd, err := unix.Openat(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o644)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	n, err := unix.Write(fd, []byte(content))
	if err == nil && n < len(content) {
		return errors.New("short write")
	}
	return err
}
