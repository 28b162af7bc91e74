package harness

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// Crowd keeps n processes busy on one CPU until the test ends, and returns that
// CPU's number. They die with the test's process.
func Crowd(t *testing.T, n int) (cpu string) {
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
	join := crowdCgroup(t, n)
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
		join(busy.Process.Pid)
	}
	return cpu
}

// crowdCgroup gives a crowd the weight of n runs. On cgroup v2, the test's own
// cgroup would get one run's share however many processes it held.
func crowdCgroup(t *testing.T, n int) (join func(pid int)) {
	if _, err := os.Stat("/sys/fs/cgroup/cgroup.controllers"); err != nil {
		return func(int) {}
	}
	dir := NewTracker(t).Parent
	WriteFile(t, dir, "cpu.weight", strconv.Itoa(100*n))
	return func(pid int) { WriteFile(t, dir, "cgroup.procs", strconv.Itoa(pid)) }
}
