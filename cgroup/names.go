package cgroup

import (
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// Every folder of ours is called jail-PID-RANDOM-SUFFIX, then a tag for each
// label, and its maker holds a lock on it. The kernel drops the lock when the
// maker dies, so a free lock tells a dead run from a live one, in any pid
// namespace.

var (
	instance = rand.Uint32()
	serial   atomic.Uint64
)

func newName(suffix string) string {
	if suffix == "" {
		suffix = strconv.FormatUint(serial.Add(1), 10)
	}
	return fmt.Sprintf("jail-%d-%08x-%s", os.Getpid(), instance, suffix)
}

// tag stands for a label in a name, which is all that is left of a dead run.
func tag(label string) string {
	hash := fnv.New32a()
	hash.Write([]byte(label))
	return fmt.Sprintf(".%06x", hash.Sum32()>>8)
}

// ownerOf returns the pid in a name of ours, and zero for any other name.
func ownerOf(name string) int {
	name, _, _ = strings.Cut(name, ".")
	parts := strings.Split(name, "-")
	if len(parts) != 4 || parts[0] != "jail" || len(parts[2]) != 8 {
		return 0
	}
	pid, errPID := strconv.ParseUint(parts[1], 10, 31)
	_, errRandom := strconv.ParseUint(parts[2], 16, 32)
	_, errSerial := strconv.ParseUint(parts[3], 10, 64)
	if errPID != nil || errRandom != nil || errSerial != nil && parts[3] != lodgingSuffix {
		return 0
	}
	return int(pid)
}

func makeLocked(parent int, suffix string) (dir int, name string, err error) {
	name = newName(suffix)
	dir, err = makeNamed(parent, name)
	return dir, name, err
}

// makeNamed creates a folder and locks it. Between the two, somebody's Prune may
// take it for dead.
func makeNamed(parent int, name string) (dir int, err error) {
	if err := unix.Mkdirat(parent, name, 0o755); err != nil {
		return -1, &fs.PathError{Op: "create cgroup", Path: name, Err: err}
	}
	for range 100 {
		if unix.Geteuid() != 0 {
			_ = unix.Fchmodat(parent, name, 0o755, 0) // whatever the umask; lock finds out if it mattered
		}
		if dir, err = lock(parent, name); err == nil {
			if err = unix.Faccessat(parent, name, unix.F_OK, 0); err == nil {
				return dir, nil
			}
			unix.Close(dir)
		}
		if !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.EWOULDBLOCK) {
			break
		}
		time.Sleep(time.Millisecond)
		_ = unix.Mkdirat(parent, name, 0o755) // the next round finds out
	}
	return -1, errors.Join(fmt.Errorf("lock cgroup %s: %w", name, err), removeDir(parent, name))
}

func lock(parent int, name string) (int, error) {
	dir, err := openAt(parent, name, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return -1, err
	}
	if err := unix.Flock(dir, unix.LOCK_EX|unix.LOCK_NB); err != nil {
		unix.Close(dir)
		return -1, err
	}
	return dir, nil
}

// removeDir waits a while for tasks that are on their way out.
func removeDir(parent int, name string) error {
	for pause := 50 * time.Microsecond; ; pause *= 2 {
		err := unix.Unlinkat(parent, name, unix.AT_REMOVEDIR)
		if err == nil || errors.Is(err, unix.ENOENT) {
			return nil
		} else if !errors.Is(err, unix.EBUSY) || pause > 5*time.Second {
			return &fs.PathError{Op: "remove cgroup", Path: name, Err: err}
		}
		time.Sleep(pause)
	}
}

// removeIfDead removes a folder of ours that has no maker and no tasks.
func removeIfDead(dir string) bool {
	fd, err := lock(unix.AT_FDCWD, dir)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	return unix.Rmdir(dir) == nil
}

// sweep is the quick clean-up of every start. It passes over a folder whose pid
// is in use, and looks into the other v1 trees only if it finds something in the
// memory controller's, where a leaf is made first and removed last.
func (p *Parent) sweep() {
	suspects := func(dir string) []string {
		names, _ := subfolders(dir) // Prune reports errors
		alive := 0
		return slices.DeleteFunc(names, func(name string) bool {
			pid := ownerOf(name)
			if pid != 0 && pid != alive && errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
				return false
			}
			alive = pid
			return true
		})
	}
	if len(suspects(p.dirs[memory])) == 0 {
		return
	}
	for c, dir := range slices.Backward(p.dirs[:]) {
		if dir != "" && slices.Index(p.dirs[:], dir) == c {
			for _, name := range suspects(dir) {
				removeIfDead(path.Join(dir, name))
			}
		}
	}
}

// Prune removes the cgroups that dead processes have left beneath the named
// parent, or anywhere if the name is empty, and returns their folders. With
// labels, it removes only those that had them all.
func Prune(name string, labels ...string) (removed []string, err error) {
	at, err := placeOf("self")
	if err != nil {
		return nil, err
	}
	if name == "" {
		name = "/"
	}
	if at, err = at.outsideLodging().at(name); err != nil {
		return nil, err
	}
	var walk func(dir string) error
	walk = func(dir string) error {
		names, err := subfolders(dir)
		for _, name := range names {
			if child := path.Join(dir, name); ownerOf(name) == 0 {
				_ = walk(child) // it may be gone, or somebody else's
			} else if tagged(name, labels) && removeIfDead(child) {
				removed = append(removed, child)
			}
		}
		return err
	}
	for c, dir := range slices.Backward(at.dirs[:]) {
		if dir != "" && slices.Index(at.dirs[:], dir) == c {
			if err := walk(dir); err != nil && controller(c) == memory {
				return removed, err
			}
		}
	}
	return removed, nil
}

func tagged(name string, labels []string) bool {
	return !slices.ContainsFunc(labels, func(label string) bool { return !strings.Contains(name, tag(label)) })
}

func subfolders(dir string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names, err
}
