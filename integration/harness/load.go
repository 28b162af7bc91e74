package harness

import (
	"os/exec"
	"strconv"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// Crowd keeps n processes busy on one CPU until the test ends, and returns that
// CPU's number. They die with the test's process.
func Crowd(t testing.TB, n int) (cpu string) {
	t.Helper()
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		t.Fatal(err)
	}
	for i, left := 0, allowed.Count(); left > 0; i++ {
		if allowed.IsSet(i) {
			cpu = strconv.Itoa(i)
			left--
		}
	}
	for range n {
		busy := exec.Command("taskset", "-c", cpu, "sh", "-c", "while kill -0 $PPID; do :; done")
		// Where the kernel groups sessions, each gets a share of the CPU, as a cgroup does.
		busy.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		if err := busy.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() {
			_ = busy.Process.Kill() // It fails only if the process is gone.
			_ = busy.Wait()         // It reports the kill.
		})
	}
	return cpu
}
