// Package overrun says when to check a time limit and which limit was passed. Its
// rules hold alike for a run, which nsjail watches, and for a plugin call, which
// the runner watches because it begins later than its process.
package overrun

import (
	"bytes"
	"os"
	"runtime"
	"strconv"
	"sync"
	"time"
)

// Times are what was used, or the limits on that. Only a positive limit applies.
type Times struct{ CPU, Wall time.Duration }

// Status returns the nsjail.Status of the limit that was passed, or "" if none was.
// The cases are in order of precedence.
//
// A limit counts even if the program ended before it could be killed, so that the
// status does not depend on how fast the watchdog was.
func Status(used, limits Times, outputOverflowed bool) string {
	switch {
	case outputOverflowed:
		return "output_limit"
	case limits.CPU > 0 && used.CPU > limits.CPU:
		return "cpu_time_limit"
	case limits.Wall > 0 && used.Wall > limits.Wall:
		return "wall_time_limit"
	}
	return ""
}

// The kernel adds to a running task's CPU time at each tick, so looking more often
// than this shows nothing new.
const shortestCPUWait = 500 * time.Microsecond

// NextCPUCheck returns how soon a program could use up the CPU time that it has
// left, by running on every CPU at once.
func NextCPUCheck(left time.Duration) time.Duration {
	return max(left/time.Duration(hostCPUs()), shortestCPUWait)
}

// hostCPUs counts the CPUs that a program could move to, which may be more than ours.
var hostCPUs = sync.OnceValue(func() int {
	online, _ := os.ReadFile("/sys/devices/system/cpu/online")
	last, _ := strconv.Atoi(string(bytes.TrimSpace(online[bytes.LastIndexAny(online, ",-")+1:])))
	return max(last+1, runtime.NumCPU())
})
