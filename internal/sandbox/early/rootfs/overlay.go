package rootfs

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/fspath"
	"github.com/jail/jail/mount"
)

// An Overlay is an overlayfs whose upper layer, which takes the changes, is a bounded tmpfs.
type Overlay struct {
	Tree   int // a detached mount of it
	Layers Layers
}

// Layers are the directories in which the supervisor finds an overlay's changes.
type Layers struct {
	Merged int // what the program sees, without the mounts beneath it
	Upper  int
}

// Close closes both directories.
func (l Layers) Close() {
	unix.Close(l.Merged)
	unix.Close(l.Upper)
}

// An OverlayError says that the kernel or the file system has refused an overlay.
type OverlayError struct{ error }

func (e OverlayError) Unwrap() error { return e.error }

// XattrPrefix starts the names of the attributes in which an overlay keeps its state.
func XattrPrefix(byRoot bool) string {
	if byRoot {
		return "trusted.overlay."
	}
	return "user.overlay."
}

// NewOverlay mounts an overlay for e on the detached mount lower. The calling thread must be
// in the sandbox's mount namespace, and its working directory changes.
//
// A root supervisor calls it with the program's id on the host, and the init with -1. Only
// root's overlay can rename a directory of the lower layer, and works before Linux 6.6.
func NewOverlay(e mount.Entry, lower, programUID int) (Overlay, error) {
	o := Overlay{Tree: -1, Layers: Layers{Merged: -1, Upper: -1}}
	if err := o.build(e, lower, programUID); err != nil {
		unix.Close(o.Tree)
		o.Layers.Close()
		return Overlay{Tree: -1, Layers: Layers{Merged: -1, Upper: -1}}, OverlayError{fspath.Error("mount an overlay on", e.Source, err)}
	}
	return o, nil
}

func (o *Overlay) build(e mount.Entry, lower, programUID int) (err error) {
	// Each deleted file takes an inode and no page.
	size, inodes := tmpfsBounds(e.Size, 1<<10)
	store, err := newFS("tmpfs", noSUIDOrDevices, "mode", "700", "size", size, "nr_inodes", inodes)
	if err != nil {
		return err
	}
	defer unix.Close(store)
	if err := unix.Fchdir(store); err != nil {
		return err
	}
	// Without attributes the kernel would mount it all the same, and fail to replace a directory.
	if unix.Setxattr(".", XattrPrefix(programUID >= 0)+"probe", nil, 0) != nil {
		return errors.New("this kernel's tmpfs has no extended attributes for this user")
	}
	if err := makeLayerDirs(e, lower, programUID); err != nil {
		return err
	}
	// Before Linux 6.15 the layers have to be attached. On top of / they cover no path.
	if err := unix.MoveMount(store, "", unix.AT_FDCWD, "/", unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, unix.Unmount(".", unix.MNT_DETACH)) }()
	if err := unix.MoveMount(lower, "", store, "lower", unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
		return err
	}
	options := "lowerdir=lower,upperdir=upper,workdir=work,index=off,metacopy=off,"
	if programUID >= 0 {
		options += "redirect_dir=on,xino=auto"
	} else {
		options += "userxattr,xino=off"
	}
	if err := unix.Mount("overlay", "merged", "overlay", unix.MS_NOSUID|unix.MS_NODEV, options); err != nil {
		return err
	}
	const flags = unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC
	if o.Layers.Merged, err = unix.Openat(store, "merged", flags, 0); err != nil {
		return err
	}
	if o.Layers.Upper, err = unix.Openat(store, "upper", flags, 0); err != nil {
		return err
	}
	o.Tree, err = copyTree(store, "merged")
	return err
}

// makeLayerDirs fills the working directory. The top of an overlay shows the owner and
// mode of the upper layer.
func makeLayerDirs(e mount.Entry, lower, programUID int) error {
	for _, name := range [...]string{"lower", "upper", "work", "merged"} {
		if err := unix.Mkdir(name, 0o700); err != nil {
			return err
		}
	}
	if e.Target == "/" {
		for _, name := range fspath.OwnNames {
			// This device is a whiteout: it hides the tree's own file of that name.
			if err := unix.Mknod("upper/"+name, unix.S_IFCHR, 0); err != nil {
				return err
			}
		}
	}
	var st unix.Stat_t
	if err := unix.Fstat(lower, &st); err != nil {
		return err
	}
	if err := unix.Chmod("upper", st.Mode&0o7777); err != nil {
		return err
	}
	return unix.Chown("upper", programUID, programUID)
}
