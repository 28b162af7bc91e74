package rootfs

import (
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/mount"
)

// newDevpts returns a detached file system for a bounded number of terminals, which
// belong to the program. It is read-only, so that no mode or time can be set as a
// message to the next run. Devices can be written to all the same.
func newDevpts() (int, error) {
	const attrs = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NOEXEC | unix.MOUNT_ATTR_RDONLY
	owner := strconv.Itoa(mount.UID)
	return newFS("devpts", attrs, "ptmxmode", "666", "max", "32", "uid", owner, "gid", owner)
}

// ShowsTerminalUse reports whether the next program could tell that an earlier one
// has used a terminal. The kernel notes that in the times of ptmx, even on a read-only mount.
func (r *Root) ShowsTerminalUse() bool {
	var st unix.Stat_t
	if unix.Stat("/dev/pts/ptmx", &st) != nil {
		return false // A grant has replaced it.
	}
	return st.Atim != st.Ctim || st.Mtim != st.Ctim
}
