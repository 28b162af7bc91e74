package timerslack

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// slackAfterRestore returns the slack of a thread that had the monitor's.
func slackAfterRestore(t *testing.T) time.Duration {
	t.Helper()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer unix.Prctl(unix.PR_SET_TIMERSLACK, 0, 0, 0, 0) //nolint:errcheck // This cannot fail.
	if err := unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(ofMonitor), 0, 0, 0); err != nil {
		t.Fatal(err)
	}
	Restore()
	slack, err := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0)
	if err != nil {
		t.Fatal(err)
	}
	return time.Duration(slack)
}

func TestRestoreLeavesALibrarysCallerAlone(t *testing.T) {
	slowed.Store(false)
	if got := slackAfterRestore(t); got != ofMonitor {
		t.Errorf("the slack has become %v", got)
	}
}

func TestSlowMonitor(t *testing.T) {
	if _, err := os.ReadFile("/proc/1/timerslack_ns"); err != nil {
		t.Skip("needs CAP_SYS_NICE")
	}
	slowed.Store(false)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	SlowMonitor()
	if slowed.Load() {
		t.Error("the monitor of a single processor was slowed")
	}
	runtime.GOMAXPROCS(2)
	SlowMonitor()
	threads, err := os.ReadDir("/proc/self/task")
	if err != nil {
		t.Fatal(err)
	}
	slow := 0
	for _, thread := range threads {
		if slack, _ := os.ReadFile(filepath.Join("/proc", thread.Name(), "timerslack_ns")); string(slack) == "3000000\n" {
			slow++
		}
	}
	if main, _ := os.ReadFile("/proc/self/timerslack_ns"); slow == 0 || string(main) == "3000000\n" {
		t.Errorf("%d threads are slow, and the main one has %q", slow, main)
	}
	if got := slackAfterRestore(t); got != usual {
		t.Errorf("the slack is %v after Restore", got)
	}
}
