package rootfs

import (
	"errors"
	"path"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/fspath"
	"github.com/jail/jail/internal/sandbox/early/rawfs"
	"github.com/jail/jail/mount"
)

const maxShadowed = 4096

// A layer puts entries into a root. Paths resolve as they will inside, so no
// link leads out, and names are created only on file systems that it made.
type layer struct {
	root     int
	own      []uint64 // devices of the tmpfs mounts that it made
	unsealed []int    // those that become read-only
	programs bool     // the directories that it makes are the program's
	// Directories on the root's own tmpfs, with no link or mount on the way to them.
	// Most entries go into one, and need no resolving.
	plain []string

	hidden, hiddenNames int // the directory that /proc covers, and how much is in it
}

func (l *layer) adopt(fd int, sealLater bool) error {
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return err
	}
	l.own = append(l.own, st.Dev)
	if sealLater {
		l.unsealed = append(l.unsealed, fd)
	}
	return nil
}

func (l *layer) adoptAt(target string) error {
	fd, err := l.open(target)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return l.adopt(fd, false)
}

func (l *layer) seal() error {
	for _, fd := range l.unsealed {
		if err := makeReadOnly(fd); err != nil {
			return fspath.Error("make read-only", "/", err)
		}
		if fd != l.root {
			unix.Close(fd)
		}
	}
	l.unsealed = nil
	return nil
}

func (l *layer) open(target string) (int, error) {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS}
	fd, err := unix.Openat2(l.root, target, &how)
	// A rename or mount anywhere on the host makes the kernel distrust "..".
	for try := 0; errors.Is(err, unix.EAGAIN) && try < 100; try++ {
		fd, err = unix.Openat2(l.root, target, &how)
	}
	return fd, err
}

// place puts e at its target. It closes tree, which is -1 unless e is a bind.
func (l *layer) place(e mount.Entry, tree int) (err error) {
	switch e.Kind {
	case mount.KindLink:
		return l.create(e.Target, func(dir int, name string) error { return unix.Symlinkat(e.Source, dir, name) })
	case mount.KindFile:
		return l.placeFile(e)
	case mount.KindDevpts:
		tree, err = newFS("devpts", unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NOEXEC, "ptmxmode", "666", "max", "32")
		if err != nil {
			return err
		}
	}
	defer unix.Close(tree)
	return l.attach(tree, e.Target)
}

// isPlain reports whether dir is in l.plain, after creating it there if it can.
func (l *layer) isPlain(dir string) bool {
	if slices.Contains(l.plain, dir) {
		return true
	}
	if dir == "/" || !l.isPlain(path.Dir(dir)) || unix.Mkdirat(l.root, dir[1:], 0o755) != nil {
		return false
	}
	l.plain = append(l.plain, dir)
	return true
}

func (l *layer) placeFile(e mount.Entry) error {
	if l.isPlain(path.Dir(e.Target)) && writeNew(l.root, e.Target[1:], e.Source) == nil {
		return nil
	}
	point, err := l.open(e.Target)
	if errors.Is(err, unix.ENOENT) {
		return l.create(e.Target, func(dir int, name string) error { return writeNew(dir, name, e.Source) })
	} else if err != nil {
		return err
	}
	defer unix.Close(point)
	// Cover the file that is there.
	name := l.hiddenName()
	if err := writeNew(l.hidden, name, e.Source); err != nil {
		return err
	}
	tree, err := copyTree(l.hidden, name)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	if err := makeReadOnly(tree); err != nil {
		return err
	}
	return moveOnto(tree, point)
}

func (l *layer) hiddenName() string {
	l.hiddenNames++
	return strconv.Itoa(l.hiddenNames)
}

func (l *layer) attach(tree int, target string) error {
	var st unix.Stat_t
	if err := unix.Fstat(tree, &st); err != nil {
		return err
	}
	if l.isPlain(path.Dir(target)) && makePoint(l.root, target[1:], isDir(&st)) == nil {
		return unix.MoveMount(tree, "", l.root, target[1:], unix.MOVE_MOUNT_F_EMPTY_PATH)
	}
	point, err := l.point(target, isDir(&st))
	if err != nil {
		return err
	}
	defer unix.Close(point)
	l.plain = l.plain[:min(len(l.plain), 1)] // the point could be any of them but the root
	if err = moveOnto(tree, point); err != nil {
		var there unix.Stat_t
		if unix.Fstat(point, &there) == nil && isDir(&there) != isDir(&st) {
			return errors.New("a file and a folder cannot take each other's place")
		}
	}
	return err
}

// point opens target, after creating it if it is missing.
func (l *layer) point(target string, folder bool) (int, error) {
	fd, err := l.open(target)
	if !errors.Is(err, unix.ENOENT) {
		return fd, err
	}
	err = l.create(target, func(dir int, name string) error {
		if err := makePoint(dir, name, folder); err != nil || !l.programs {
			return err
		}
		return unix.Fchownat(dir, name, mount.UID, mount.UID, unix.AT_SYMLINK_NOFOLLOW)
	})
	if err != nil {
		return -1, err
	}
	return l.open(target)
}

func makePoint(dir int, name string, folder bool) error {
	if folder {
		return unix.Mkdirat(dir, name, 0o755)
	}
	return unix.Mknodat(dir, name, unix.S_IFREG|0o444, 0)
}

// create calls add with a directory of the layer's own that stands at target's parent.
func (l *layer) create(target string, add func(dir int, name string) error) error {
	if l.isPlain(path.Dir(target)) && add(l.root, target[1:]) == nil {
		return nil
	}
	dir, err := l.point(path.Dir(target), true)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	var st unix.Stat_t
	if err := unix.Fstat(dir, &st); err != nil {
		return err
	}
	own, name := dir, path.Base(target)
	if !slices.Contains(l.own, st.Dev) {
		if own, err = l.shadow(dir, &st, name); err != nil {
			return err
		}
	}
	if err = add(own, name); errors.Is(err, unix.EEXIST) {
		// Opening it failed, so it is a link that leads nowhere.
		if err = unix.Unlinkat(own, name, 0); err == nil {
			err = add(own, name)
		}
	}
	return err
}

// shadow covers a read-only directory of the host with a tmpfs that shows the same
// entries but for one, so that names can be added without touching the host.
func (l *layer) shadow(dir int, st *unix.Stat_t, except string) (int, error) {
	var fs unix.Statfs_t
	if err := unix.Fstatfs(dir, &fs); err != nil {
		return -1, err
	}
	if fs.Flags&unix.ST_RDONLY == 0 {
		return -1, errors.New("the path is missing from a writable folder of the host, where jail creates nothing: create it first")
	}
	names, err := rawfs.List(dir, ".")
	if err != nil {
		return -1, err
	}
	if len(names) > maxShadowed {
		return -1, errors.New("the path is missing from a read-only folder of over " + strconv.Itoa(maxShadowed) + " entries: choose another")
	}
	options := []string{"mode", strconv.FormatUint(uint64(st.Mode&0o777), 8)}
	if st.Uid == mount.UID {
		options = append(options, "uid", strconv.Itoa(mount.UID))
	}
	cover, err := newFS("tmpfs", inert, options...)
	if err != nil {
		return -1, err
	}
	if err := l.adopt(cover, true); err != nil {
		return -1, err
	}
	if err := moveOnto(cover, dir); err != nil {
		return -1, err
	}
	for _, name := range names {
		if name == except {
			continue
		}
		if err := showThrough(dir, cover, name); err != nil {
			return -1, fspath.Error("bind", name, err)
		}
	}
	return cover, nil
}

func showThrough(dir, cover int, name string) error {
	var st unix.Stat_t
	if err := unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	if st.Mode&unix.S_IFMT == unix.S_IFLNK {
		text, err := rawfs.Readlink(dir, name)
		if err != nil {
			return err
		}
		return unix.Symlinkat(text, cover, name)
	}
	tree, err := copyTree(dir, name)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	if err := makePoint(cover, name, isDir(&st)); err != nil {
		return err
	}
	return unix.MoveMount(tree, "", cover, name, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

func isDir(st *unix.Stat_t) bool { return st.Mode&unix.S_IFMT == unix.S_IFDIR }
