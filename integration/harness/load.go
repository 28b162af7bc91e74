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
	cpus := AllowedCPUs(t)
	cpu = strconv.Itoa(cpus[len(cpus)-1])
	crowd(t, cpu, n)
	return cpu
}

// CrowdEveryCPU is Crowd for each CPU. It returns the number of busy processes.
func CrowdEveryCPU(t *testing.T, n int) (total int) {
	t.Helper()
	cpus := AllowedCPUs(t)
	for _, cpu := range cpus {
		crowd(t, strconv.Itoa(cpu), n)
	}
	return n * len(cpus)
}

// AllowedCPUs returns the numbers of the CPUs that this process may use.
func AllowedCPUs(t *testing.T) (cpus []int) {
	t.Helper()
	var allowed unix.CPUSet
	NoError(t, unix.SchedGetaffinity(0, &allowed))
	for cpu := 0; len(cpus) < allowed.Count(); cpu++ {
		if allowed.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}

func crowd(t *testing.T, cpu string, n int) {
	t.Helper()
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
}

// crowdCgroup gives a crowd the weight of n runs. On cgroup v2, the test's own
// cgroup would get one run's share however many processes it held.
func crowdCgroup(t *testing.T, n int) (join func(pid int)) {
	if _, err := os.Stat("/sys/fs/cgroup/cgroup.controllers"); err != nil || n == 0 {
		return func(int) {}
	}
	dir := NewTracker(t).Parent
	WriteFile(t, dir, "cpu.weight", strconv.Itoa(100*n))
	return func(pid int) { WriteFile(t, dir, "cgroup.procs", strconv.Itoa(pid)) }
}
