// Package overrun says when to check a time limit and whether it was passed. Its
// rules hold alike for a run, which nsjail watches, and for a plugin call, which
// the runner watches because it begins later than its process.
package overrun

import (
	"bytes"
	"math/rand/v2"
	"os"
	"runtime"
	"strconv"
	"sync"
	"time"
)

// Passed reports whether used is over the limit. Only a positive limit applies.
//
// It is asked once more after the end, so that a program which ended before it
// could be killed gets the same status as one that was.
func Passed(used, limit time.Duration) bool { return limit > 0 && used > limit }

// The kernel adds to a running task's CPU time at each tick, so looking more often
// than this shows nothing new.
const shortestCPUWait = 500 * time.Microsecond

// NextCPUCheck returns how soon a program could use up the CPU time that it has
// left, by running on every CPU at once.
func NextCPUCheck(left time.Duration) time.Duration {
	return max(left/time.Duration(hostCPUs()), shortestCPUWait)
}

// MinSampleGap is the least that [NextSample] returns on average.
const MinSampleGap = 2 * time.Millisecond

// NextSample returns how soon to look again whether a program with this wall time
// limit is waiting for a CPU. The gaps vary, so that a program cannot time its sleeps
// to fall between samples.
func NextSample(limit time.Duration) time.Duration {
	const samplesPerLimit, maxGap = 50, 250 * time.Millisecond
	mean := maxGap
	if limit > 0 {
		mean = min(max(limit/samplesPerLimit, MinSampleGap), maxGap)
	}
	return mean/2 + rand.N(mean) //nolint:gosec // the generator is seeded by the kernel
}

// hostCPUs counts the CPUs that a program could move to, which may be more than ours.
var hostCPUs = sync.OnceValue(func() int {
	online, _ := os.ReadFile("/sys/devices/system/cpu/online")
	last, _ := strconv.Atoi(string(bytes.TrimSpace(online[bytes.LastIndexAny(online, ",-")+1:])))
	return max(last+1, runtime.NumCPU())
})
