package launch

import "golang.org/x/sys/unix"

// withWholeProc calls spawn in a mount namespace whose /proc has nothing covering
// any part of it, if it can make one. The kernel lets a user namespace mount its
// own /proc only then, and container engines cover parts of theirs.
//
// That takes CAP_SYS_ADMIN. Without it the init fails, and its error names the cause.
func withWholeProc(spawn func()) {
	// Every engine that masks /proc makes this part read-only, and one call
	// costs less than reading the mount table.
	var sys unix.Statfs_t
	if unix.Statfs("/proc/sys", &sys) != nil || sys.Flags&unix.ST_RDONLY == 0 {
		spawn()
		return
	}
	onTemporaryThread(func() {
		// Each step guards the next: no mount may reach the caller's namespace.
		if unix.Unshare(unix.CLONE_NEWNS) == nil && unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, "") == nil {
			_ = unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "") // If this fails, the init reports the cause.
		}
		spawn()
	})
}
