package cgroup

import (
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// Every directory of ours is called jail-PID-RANDOM-SUFFIX, then a tag for each
// label, and its maker holds a lock on it. The kernel drops the lock when the
// maker dies, so a free lock tells a dead run from a live one, in any pid
// namespace.

var (
	processNonce = rand.Uint32()
	serial       atomic.Uint64
)

func newName(suffix string) string {
	if suffix == "" {
		suffix = strconv.FormatUint(serial.Add(1), 10)
	}
	return fmt.Sprintf("jail-%d-%08x-%s", os.Getpid(), processNonce, suffix)
}

// tag is a label's hash. It goes into the cgroup's name, because nothing else is
// left of a dead run.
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
	if errPID != nil || errRandom != nil || errSerial != nil && parts[3] != selfSuffix {
		return 0
	}
	return int(pid)
}

// makeLocked creates a directory and locks it. Between the two, somebody's Prune may
// take it for dead.
func makeLocked(parent int, name string) (dir int, err error) {
	if err := unix.Mkdirat(parent, name, 0o755); err != nil {
		return -1, &fs.PathError{Op: "create cgroup", Path: name, Err: err}
	}
	for range 100 {
		if unix.Geteuid() != 0 {
			_ = unix.Fchmodat(parent, name, 0o755, 0) // The umask may have shut us out. If this fails, lock does too.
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
		_ = unix.Mkdirat(parent, name, 0o755) // If this fails, the next lock does too.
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

// removeDir waits a while for tasks that are exiting.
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
