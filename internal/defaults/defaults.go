// Package defaults holds the values that the library applies without exporting
// them, and that the commands must know too.
package defaults

import "time"

// Sizes in bytes.
const (
	Disk  = 256 << 20 // of /box
	Tmpfs = 64 << 20  // of any other tmpfs

	MaxSource      = 256 << 20 // of all the files of a source
	MaxPluginFrame = 16 << 20  // of one message to or from a plugin
)

// CPUWait returns how long a program with this wall time limit may wait for a CPU
// before the host counts as overloaded. An unlimited wall time gets a minute.
func CPUWait(wallTime time.Duration) time.Duration {
	const longest = 365 * 24 * time.Hour // ten times as much is still a valid limit
	return 10*min(max(wallTime, 0), longest) + time.Minute
}

// OpenFiles is how many file descriptors each process may have.
const OpenFiles = 1024

// Stack returns the size of the stack under a memory limit, which may be negative for none.
func Stack(memory int64) int64 {
	const most = 1 << 30 // libc reserves as much for every thread
	if memory < 0 {
		return most
	}
	return min(memory, most)
}
