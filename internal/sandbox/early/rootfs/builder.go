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

const maxCoveredEntries = 4096

// A builder puts entries into a root. Paths resolve as they will inside, so no
// link leads out, and names are created only on file systems that it made.
type builder struct {
	root       int
	ownDevices []uint64 // devices of the tmpfs mounts that it made, and of a writable root
	toSeal     []int    // file descriptors of the mounts that seal makes read-only
	forProgram bool     // the directories that it makes are the program's

	hidden, hiddenNames int // the directory that /proc covers, and how much is in it
}

func (b *builder) addOwn(fd int, sealLater bool) error {
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return err
	}
	b.ownDevices = append(b.ownDevices, st.Dev)
	if sealLater {
		b.toSeal = append(b.toSeal, fd)
	}
	return nil
}

func (b *builder) addOwnAt(target string) error {
	fd, err := b.open(target)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return b.addOwn(fd, false)
}

// addSealedDir mounts a tmpfs at target that seal makes read-only.
func (b *builder) addSealedDir(target string) error {
	fd, err := newFS("tmpfs", noSUIDOrDevices, "mode", "755")
	if err != nil {
		return err
	}
	if err := b.addOwn(fd, true); err != nil {
		return err
	}
	return b.attach(fd, target)
}

func (b *builder) seal() error {
	for _, fd := range b.toSeal {
		if err := makeReadOnly(fd); err != nil {
			return fspath.Error("make read-only", "/", err)
		}
		if fd != b.root {
			unix.Close(fd)
		}
	}
	b.toSeal = nil
	return nil
}

func (b *builder) open(target string) (int, error) {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS}
	fd, err := unix.Openat2(b.root, target, &how)
	// A rename or mount anywhere on the host makes the kernel distrust "..".
	for try := 0; errors.Is(err, unix.EAGAIN) && try < 100; try++ {
		fd, err = unix.Openat2(b.root, target, &how)
	}
	return fd, err
}

// place puts e at its target. It closes tree, which is -1 unless e is a bind.
func (b *builder) place(e mount.Entry, tree int) (err error) {
	switch e.Kind {
	case mount.KindLink:
		return b.create(e.Target, func(dir int, name string) error { return unix.Symlinkat(e.Source, dir, name) })
	case mount.KindFile:
		return b.placeFile(e)
	case mount.KindDevpts:
		tree, err = newDevpts()
		if err != nil {
			return err
		}
	}
	defer unix.Close(tree)
	return b.attach(tree, e.Target)
}

func (b *builder) placeFile(e mount.Entry) error {
	point, err := b.open(e.Target)
	if errors.Is(err, unix.ENOENT) {
		return b.create(e.Target, func(dir int, name string) error { return writeNew(dir, name, e.Source) })
	} else if err != nil {
		return err
	}
	defer unix.Close(point)
	// Cover the file that is there.
	name := b.hiddenName()
	if err := writeNew(b.hidden, name, e.Source); err != nil {
		return err
	}
	tree, err := copyTree(b.hidden, name)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	if err := makeReadOnly(tree); err != nil {
		return err
	}
	return moveOnto(tree, point)
}

func (b *builder) hiddenName() string {
	b.hiddenNames++
	return strconv.Itoa(b.hiddenNames)
}

func (b *builder) attach(tree int, target string) error {
	var st unix.Stat_t
	if err := unix.Fstat(tree, &st); err != nil {
		return err
	}
	point, err := b.mountPoint(target, isDir(&st))
	if err != nil {
		return err
	}
	defer unix.Close(point)
	if err = moveOnto(tree, point); err != nil {
		var there unix.Stat_t
		if unix.Fstat(point, &there) == nil && isDir(&there) != isDir(&st) {
			return errors.New("a file and a folder cannot take each other's place")
		}
	}
	return err
}

// mountPoint opens target, after creating it if it is missing.
func (b *builder) mountPoint(target string, wantDir bool) (int, error) {
	fd, err := b.open(target)
	if !errors.Is(err, unix.ENOENT) {
		return fd, err
	}
	err = b.create(target, func(dir int, name string) error {
		if err := makeMountPoint(dir, name, wantDir); err != nil || !b.forProgram {
			return err
		}
		return unix.Fchownat(dir, name, mount.UID, mount.UID, unix.AT_SYMLINK_NOFOLLOW)
	})
	if err != nil {
		return -1, err
	}
	return b.open(target)
}

func makeMountPoint(dir int, name string, wantDir bool) error {
	if wantDir {
		return unix.Mkdirat(dir, name, 0o755)
	}
	return unix.Mknodat(dir, name, unix.S_IFREG|0o444, 0)
}

// create calls add with a directory at target's parent, on a tmpfs of the builder's own.
func (b *builder) create(target string, add func(dir int, name string) error) error {
	dir, err := b.mountPoint(path.Dir(target), true)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	var st unix.Stat_t
	if err := unix.Fstat(dir, &st); err != nil {
		return err
	}
	parent, name := dir, path.Base(target)
	if !slices.Contains(b.ownDevices, st.Dev) {
		if parent, err = b.coverWithTmpfs(dir, &st, name); err != nil {
			return err
		}
	}
	// Opening target has failed, so whatever has its name is a link that leads nowhere.
	return rawfs.Replace(parent, name, func() error { return add(parent, name) })
}

// coverWithTmpfs covers a read-only directory of the host with a tmpfs that shows the same
// entries but for one, so that names can be added without touching the host.
func (b *builder) coverWithTmpfs(dir int, st *unix.Stat_t, except string) (int, error) {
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
	if len(names) > maxCoveredEntries {
		return -1, errors.New("the path is missing from a read-only folder of over " + strconv.Itoa(maxCoveredEntries) + " entries: choose another")
	}
	options := []string{"mode", strconv.FormatUint(uint64(st.Mode&0o777), 8)}
	if st.Uid == mount.UID {
		options = append(options, "uid", strconv.Itoa(mount.UID))
	}
	cover, err := newFS("tmpfs", noSUIDOrDevices, options...)
	if err != nil {
		return -1, err
	}
	if err := b.addOwn(cover, true); err != nil {
		return -1, err
	}
	if err := moveOnto(cover, dir); err != nil {
		return -1, err
	}
	for _, name := range names {
		if name == except {
			continue
		}
		if err := bindEntry(dir, cover, name); err != nil {
			return -1, fspath.Error("bind", name, err)
		}
	}
	return cover, nil
}

func bindEntry(dir, cover int, name string) error {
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
	if err := makeMountPoint(cover, name, isDir(&st)); err != nil {
		return err
	}
	return unix.MoveMount(tree, "", cover, name, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

func isDir(st *unix.Stat_t) bool { return st.Mode&unix.S_IFMT == unix.S_IFDIR }
