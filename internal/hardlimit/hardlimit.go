// Package hardlimit finds the hard resource limits that this process passes on to
// its sandboxes.
package hardlimit

import (
	"math"

	"golang.org/x/sys/unix"
)

// None is the value of a limit that does not bind a sandbox.
const None = math.MaxInt64

// Of returns the hard limit that a sandbox inherits for a resource such as
// RLIMIT_STACK. It is None if there is none, or if this process may lift it.
func Of(resource int) int64 {
	var limit unix.Rlimit
	if unix.Getrlimit(resource, &limit) != nil || limit.Max >= None {
		return None
	}
	// The limit on processes is the one that a sandbox always keeps.
	if resource != unix.RLIMIT_NPROC && mayLift() {
		return None
	}
	return int64(limit.Max)
}

// mayLift reports whether this process has CAP_SYS_RESOURCE in the host's user namespace.
func mayLift() bool {
	const hostUserNamespace = 0xEFFFFFFD // the kernel gives it this inode
	var ns unix.Stat_t
	var sets [2]unix.CapUserData
	return unix.Stat("/proc/self/ns/user", &ns) == nil && ns.Ino == hostUserNamespace &&
		unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]) == nil &&
		sets[0].Effective&(1<<unix.CAP_SYS_RESOURCE) != 0
}
