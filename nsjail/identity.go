package nsjail

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/sandbox/early/rawtask"
	"github.com/jail/jail/internal/sandbox/early/rootfs"
	"github.com/jail/jail/internal/sandbox/early/wire"
	"github.com/jail/jail/internal/sandbox/launch"
	"github.com/jail/jail/mount"
)

// firstProgramID starts a range of host ids that no distribution, subordinate
// range or systemd service uses.
const firstProgramID = 0x70000000

// mapIDs gives the init's user namespace its ids. It returns the program's id on
// the host, or -1 if that is the caller's own.
//
// An ordinary user can map only itself. Root keeps its own id for the init, and
// gives the program one that owns nothing.
func mapIDs(pid int) (programUID int, err error) {
	uid, gid := os.Geteuid(), os.Getegid()
	programUID = -1
	if uid == 0 {
		if programUID, err = programID(pid); err != nil {
			return -1, err
		}
	}
	if programUID >= 0 {
		const both = "0 %d 1\n%d %d 1\n"
		return programUID, writeMaps(pid, fmt.Sprintf(both, uid, mount.UID, programUID), fmt.Sprintf(both, gid, mount.UID, programUID))
	}
	if err := writeProc(pid, "setgroups", "deny"); err != nil {
		return -1, err
	}
	return -1, writeMaps(pid, fmt.Sprintln(mount.UID, uid, 1), fmt.Sprintln(mount.UID, gid, 1))
}

// programID picks an id among those that root has here. Where there is room,
// each sandbox gets its own, and so its own share of what the kernel counts by user.
func programID(pid int) (int, error) {
	ranges, err := os.ReadFile("/proc/self/uid_map")
	if err != nil {
		return -1, err
	}
	highest, rootOutside := 0, 0
	for line := range strings.Lines(string(ranges)) {
		var first, outside, count int
		if _, err := fmt.Sscan(line, &first, &outside, &count); err != nil {
			return -1, fmt.Errorf("read /proc/self/uid_map: %w", err)
		}
		if own := firstProgramID + pid; own >= first && own < first+count {
			return own, nil
		}
		highest = max(highest, first+count-1)
		if first == 0 {
			rootOutside = outside
		}
	}
	if highest > 0 {
		return highest, nil
	} else if rootOutside == 0 {
		return -1, errors.New("this user namespace has no id but the host's root, which the program must not be")
	}
	return -1, nil // This root is an ordinary user on the host, whose id the program may share.
}

func writeMaps(pid int, uids, gids string) error {
	if err := writeProc(pid, "uid_map", uids); err != nil {
		return err
	}
	return writeProc(pid, "gid_map", gids)
}

func writeProc(pid int, file, content string) error {
	name := fmt.Sprintf("/proc/%d/%s", pid, file)
	fd, err := unix.Open(name, unix.O_WRONLY|unix.O_CLOEXEC, 0)
	// The child of an undumpable caller belongs to root until its execve is through.
	for try := 0; errors.Is(err, unix.EACCES) && try < 200; try++ {
		time.Sleep(time.Millisecond)
		fd, err = unix.Open(name, unix.O_WRONLY|unix.O_CLOEXEC, 0)
	}
	if err == nil {
		defer unix.Close(fd)
		_, err = unix.Write(fd, []byte(content))
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", name, err)
	}
	return nil
}

// openMounts opens, for a root caller, the bind mounts that the init could not reach or
// that the program could not use. It lists them in setup.
func openMounts(setup *wire.Setup, ownRootFS bool, programUID int) (trees []int, err error) {
	for i, e := range setup.Plan {
		if e.Kind != mount.KindBind || e.CopyOnWrite || !e.Granted && !ownRootFS {
			continue
		}
		tree, err := rootfs.Open(e)
		if err == nil {
			trees = append(trees, tree)
			setup.Opened = append(setup.Opened, uint32(i))
			if e.Granted {
				err = mapOwner(tree, programUID)
			}
		} else if !errors.Is(err, unix.EPERM) { // root without CAP_SYS_ADMIN leaves it to the init
			return trees, err
		}
		// A read-only grant works without the mapping: the program can then read the
		// files that any user can.
		if err != nil && e.Writable {
			return trees, &HostError{Guard: "mounts",
				Err: fmt.Errorf("root cannot grant %q for writing without an id-mapped mount: %w", e.Source, err),
				Fix: "use a folder on ext4, xfs or btrfs (with CAP_SYS_ADMIN), copy the files in and out, or run as an ordinary user"}
		}
	}
	return trees, nil
}

// mapOwner id-maps a detached mount. Its owner's files then appear as the program's,
// and what the program creates there belongs to the owner on the host.
func mapOwner(tree, program int) error {
	var st unix.Stat_t
	if err := unix.Fstat(tree, &st); err != nil {
		return err
	}
	// A user namespace is the only way to state a mapping. This one's sole
	// process exits at once, and its zombie is enough to set it up.
	exit := rawtask.Exit(0, 0)
	task, err := rawtask.Clone(unix.CLONE_NEWUSER|unix.CLONE_FILES|unix.CLONE_VFORK, exit)
	if err != nil {
		return err
	}
	pid := task.PID
	defer launch.Reap(unix.P_PID, pid)
	if err := writeMaps(pid, swapMap(int(st.Uid), program), swapMap(int(st.Gid), program)); err != nil {
		return err
	}
	ns, err := unix.Open(fmt.Sprintf("/proc/%d/ns/user", pid), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(ns)
	return unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE,
		&unix.MountAttr{Attr_set: unix.MOUNT_ATTR_IDMAP, Userns_fd: uint64(ns)})
}

// swapMap returns the id map that exchanges a and b and keeps every other id.
func swapMap(a, b int) string {
	const ids = 1<<32 - 1
	low, high := min(a, b), max(a, b)
	var lines string
	for _, r := range [][3]int{
		{0, 0, low}, {low, high, 1}, {low + 1, low + 1, high - low - 1}, {high, low, min(high-low, 1)}, {high + 1, high + 1, ids - high - 1},
	} {
		if r[2] > 0 {
			lines += fmt.Sprintln(r[0], r[1], r[2])
		}
	}
	return lines
}
