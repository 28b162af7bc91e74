// Package cow finds what a program has changed in a copy-on-write grant, and writes
// that as a patch or to the host.
//
// It compares what the program sees with the host's directory. The overlay's upper layer
// only says where to look, so the work follows the changes and not the size of the directory.
// Both sides are untrusted: every path is opened beneath its top, and no link is followed.
package cow

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/fspath"
	"github.com/jail/jail/internal/sandbox/early/rawfs"
	"github.com/jail/jail/internal/sandbox/early/rootfs"
)

// A Grant is a directory of the host with an overlay on it.
type Grant struct {
	Dir        string // on the host
	Host       int    // Dir, open
	Layers     rootfs.Layers
	ProgramUID int   // on the host; -1 if it is the caller's own
	Size       int64 // bounds the upper layer, unless it is negative

	mayKeep     bool      // the changes may be applied or written as a patch, so conflicts matter
	baseline    *baseline // from just before the overlay was mounted
	stopReading func()    // ends the baseline's reading ahead
	firstIndex  int       // git's index as it was then, or -1
}

// NewGrant takes over host. It is called before the first overlay is mounted.
// Without mayKeep, a scan lists the changes and cannot tell all conflicts.
func NewGrant(dir string, host, programUID int, size int64, mayKeep bool) Grant {
	g := Grant{
		Dir: dir, Host: host, ProgramUID: programUID, Size: size, Layers: rootfs.Layers{Merged: -1, Upper: -1},
		mayKeep: mayKeep, stopReading: func() {}, firstIndex: -1,
	}
	g.Restart()
	return g
}

// Restart is called before another overlay is mounted. The host's changes count from here.
func (g *Grant) Restart() {
	g.stopReading()
	g.baseline = newBaseline()
	if g.mayKeep {
		g.stopReading = g.baseline.readAhead(g.Host)
	}
	unix.Close(g.firstIndex)
	// git never writes to an index, but replaces it. Without one, the descriptor is -1.
	g.firstIndex, _ = openBeneath(g.Host, topIndex, unix.O_PATH)
}

// Close closes the directory and the layers.
func (g *Grant) Close() {
	g.stopReading()
	g.Layers.Close()
	unix.Close(g.firstIndex)
	unix.Close(g.Host)
}

// Open returns a directory on which an overlay can go, or says why none can.
func Open(dir string, byRoot bool) (int, error) {
	fd, err := unix.Openat2(unix.AT_FDCWD, dir, &unix.OpenHow{Flags: dirFlags, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if errors.Is(err, unix.ENOTDIR) {
		err = errors.New("it is not a directory: grant the one that holds it")
	}
	if err == nil {
		if err = checkDir(fd, dir, byRoot); err != nil {
			unix.Close(fd)
		}
	}
	if err != nil {
		return -1, fmt.Errorf("%q cannot be copy-on-write: %w", dir, err)
	}
	return fd, nil
}

func checkDir(fd int, dir string, byRoot bool) error {
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return err
	}
	if !byRoot && (int(st.Uid) != os.Geteuid() || int(st.Gid) != os.Getegid()) {
		return errors.New("an ordinary user's overlay can change only files of that user and primary group: use a copy of your own")
	}
	table, err := os.ReadFile("/proc/self/mountinfo")
	if err != nil {
		return err
	}
	escaped := strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`).Replace(dir)
	for line := range strings.Lines(string(table)) {
		const pointField = 4
		if point := strings.Split(line, " ")[pointField]; point != escaped && fspath.Within(point, escaped) {
			return fmt.Errorf("an overlay cannot show the file system that is mounted at %q: grant a directory that holds no mount", point)
		}
	}
	return nil
}

const dirFlags = unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC

func openBeneath(dir int, untrustedPath string, flags uint64) (int, error) {
	how := unix.OpenHow{Flags: flags | unix.O_CLOEXEC, Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS | unix.RESOLVE_NO_XDEV}
	return unix.Openat2(dir, untrustedPath, &how)
}

// pathOf lets a call that takes only a path work on an O_PATH descriptor.
func pathOf(handle int) string { return "/proc/self/fd/" + strconv.Itoa(handle) }

func chmodBeneath(dir int, untrustedPath string, mode uint32) error {
	handle, err := openBeneath(dir, untrustedPath, unix.O_PATH)
	if err != nil {
		return err
	}
	defer unix.Close(handle)
	return unix.Chmod(pathOf(handle), mode)
}

// A file is what one side has at a path. Its mode is zero if that is nothing.
type file struct {
	mode, uid, gid uint32
	id             [2]uint64 // device and inode
	size           int64
	holes          int64 // the bytes that take no room
	linked         bool  // it has other names
	mtime, ctime   unix.Timespec
	target         string // of a symbolic link
}

func (f file) kind() uint32    { return f.mode & unix.S_IFMT }
func (f file) exists() bool    { return f.mode != 0 }
func (f file) isDir() bool     { return f.kind() == unix.S_IFDIR }
func (f file) isRegular() bool { return f.kind() == unix.S_IFREG }
func (f file) isLink() bool    { return f.kind() == unix.S_IFLNK }

// perm leaves out the bits that are never applied: setuid, setgid and sticky.
func (f file) perm() uint32 { return f.mode & 0o777 }

// examine looks at one name in dir, which is -1 for a directory that does not exist.
func examine(dir int, name string) (file, error) {
	if dir < 0 {
		return file{}, nil
	}
	var st unix.Stat_t
	if err := unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW); errors.Is(err, unix.ENOENT) {
		return file{}, nil
	} else if err != nil {
		return file{}, err
	}
	f := file{mode: st.Mode, uid: st.Uid, gid: st.Gid, id: [2]uint64{st.Dev, st.Ino}, size: st.Size,
		holes: max(st.Size-st.Blocks*512, 0), linked: st.Nlink > 1, mtime: st.Mtim, ctime: st.Ctim}
	if !f.isLink() {
		return f, nil
	}
	target, err := rawfs.Readlink(dir, name)
	f.target = target
	return f, err
}

// lookUp examines a path beneath top. After an error it counts as missing.
func lookUp(top int, untrustedPath string) file {
	dir, err := openBeneath(top, path.Dir(untrustedPath), dirFlags)
	if err != nil {
		return file{}
	}
	defer unix.Close(dir)
	found, _ := examine(dir, path.Base(untrustedPath))
	return found
}

// openRegular opens nothing else, since opening a FIFO or a device can block or have side effects.
func openRegular(dir int, untrustedPath string) (*os.File, error) {
	handle, err := openBeneath(dir, untrustedPath, unix.O_PATH)
	if err != nil {
		return nil, err
	}
	defer unix.Close(handle)
	return reopenRegular(handle, untrustedPath)
}

func reopenRegular(handle int, untrustedPath string) (*os.File, error) {
	var st unix.Stat_t
	if err := unix.Fstat(handle, &st); err != nil {
		return nil, err
	} else if st.Mode&unix.S_IFMT != unix.S_IFREG {
		return nil, errors.New("it is no longer a regular file")
	}
	fd, err := unix.Open(pathOf(handle), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), untrustedPath), nil
}

// sameContent compares the first size bytes of two files. One that cannot be read differs.
func sameContent(dirA, dirB int, name string, size int64) bool {
	a, err := openRegular(dirA, name)
	if err != nil {
		return false
	}
	defer a.Close()
	b, err := openRegular(dirB, name)
	if err != nil {
		return false
	}
	defer b.Close()
	const piece = 128 << 10
	bufA, bufB := make([]byte, min(size, piece)), make([]byte, min(size, piece))
	for ; size > 0; size -= piece {
		n := min(size, piece)
		_, errA := io.ReadFull(a, bufA[:n])
		_, errB := io.ReadFull(b, bufB[:n])
		if errA != nil || errB != nil || !bytes.Equal(bufA[:n], bufB[:n]) {
			return false
		}
	}
	return true
}
