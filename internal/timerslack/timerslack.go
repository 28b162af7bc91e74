// Package timerslack makes the monitor thread of Go's runtime wake less often.
//
// While any goroutine runs or waits in a system call, that thread wakes about every 70 µs.
// It then takes a CPU from the sandbox that is starting or running. A thread's timer slack is
// how late the kernel may wake it, and the runtime itself lets the monitor sleep for up to 10 ms.
//
// The setting concerns the whole process, so it is for commands and not for the library.
package timerslack

import (
	"runtime"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	usual     = 50 * time.Microsecond // the kernel's default
	ofMonitor = 3 * time.Millisecond
)

var slowed atomic.Bool

// SlowMonitor raises the monitor's slack. That takes CAP_SYS_NICE, and a failure only makes runs slower.
func SlowMonitor() {
	// The monitor takes a processor back from a blocked system call. With only one, every goroutine waits for that.
	if runtime.GOMAXPROCS(0) == 1 {
		return
	}
	// Package os would start the runtime's poller, which ends the process if descriptors are short.
	file, err := unix.Open("/proc/"+monitorThread()+"/timerslack_ns", unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer unix.Close(file)
	_, err = unix.Write(file, strconv.AppendInt(nil, int64(ofMonitor), 10))
	slowed.Store(err == nil)
}

// monitorThread returns the id of the first thread after main, or "" if /proc does not show it.
func monitorThread() string {
	tasks, err := unix.Open("/proc/self/task", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(tasks)
	var entries [256]byte
	size, _ := unix.ReadDirent(tasks, entries[:])
	_, count, threads := unix.ParseDirent(entries[:max(size, 0)], 2, nil)
	if count < 2 {
		return ""
	}
	return threads[1]
}

// Restore is for a thread that must wake on time. If the monitor has started it, it has
// inherited the monitor's slack.
func Restore() {
	if slowed.Load() {
		_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(usual), 0, 0, 0) // This cannot fail.
	}
}
