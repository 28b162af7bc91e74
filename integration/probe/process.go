package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

func init() {
	actions["reach-process"] = onTarget(reachProcess)
	actions["signal-process"] = onTarget(signalProcess)
	actions["terminal-hold"] = terminalHold
	actions["raise-privilege"] = raisePrivilege
}

// requireOwnNamespace fails if the probe is in the test's namespace. host is
// the name of that, as /proc spells it.
func requireOwnNamespace(kind, host string) error {
	own, err := os.Readlink("/proc/self/ns/" + kind)
	if err == nil && (own == host || !strings.HasPrefix(host, kind+":[")) {
		err = fmt.Errorf("%s is not a namespace apart from %q", own, host)
	}
	return err
}

// onTarget makes an action that takes PID-NAMESPACE init|child. The child is the
// control, and how it ends is the last line.
func onTarget(act func(pid int)) func([]string) error {
	return func(args []string) error {
		if err := requireOwnNamespace("pid", args[0]); err != nil {
			return err
		}
		if args[1] == "init" {
			act(1)
			return nil
		}
		child, err := os.StartProcess("/bin/sleep", []string{"sleep", "50"}, &os.ProcAttr{})
		if err != nil {
			return err
		}
		act(child.Pid)
		_ = child.Signal(unix.SIGTERM) // it may be gone
		state, err := child.Wait()
		fmt.Println("child:", state)
		return err
	}
}

func reachProcess(pid int) {
	for name, flags := range map[string]int{
		"mem": unix.O_RDONLY, "environ": unix.O_RDONLY, "maps": unix.O_RDONLY, "exe": unix.O_RDONLY,
		"fd": unix.O_RDONLY, "root": unix.O_PATH, "cwd": unix.O_PATH, "ns/user": unix.O_RDONLY,
	} {
		_, err := unix.Open("/proc/"+strconv.Itoa(pid)+"/"+name, flags|unix.O_CLOEXEC, 0)
		printResult(name, err)
	}
	var cpus unix.CPUSet
	printResult("affinity", errors.Join(unix.SchedGetaffinity(0, &cpus), unix.SchedSetaffinity(pid, &cpus)))
	printResult("nice", unix.Setpriority(unix.PRIO_PROCESS, pid, 19))
	printResult("scheduler", unix.SchedSetAttr(pid, &unix.SchedAttr{Policy: unix.SCHED_IDLE, Nice: 19}, 0))
	const ioprioProcess, ioprioIdle = 1, 3 << 13
	_, _, errno := unix.Syscall(unix.SYS_IOPRIO_SET, ioprioProcess, uintptr(pid), ioprioIdle)
	printResult("ioprio", errno)
	if pid != 1 {
		pid = 0 // the only process whose limits a program may set is itself
	}
	printResult("prlimit", unix.Prlimit(pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 2, Max: 1}, nil))
}

// signalProcess sends every signal to a process and to each of its threads, whose
// ids it must guess. It prints how many threads it found.
func signalProcess(pid int) {
	const lastSignal, lastThread = 64, 64
	signals := []unix.Signal{unix.SIGKILL}
	for signal := range unix.Signal(lastSignal) {
		signals = append(signals, signal+1)
	}
	signals = append(signals, unix.SIGSTOP) // after SIGCONT
	var threads []int
	for tid := 1; tid <= lastThread; tid++ {
		if unix.Tgkill(pid, tid, 0) != unix.ESRCH {
			threads = append(threads, tid)
		}
	}
	// Whether the kernel refuses or drops a signal makes no difference to the test.
	for _, signal := range signals {
		for _, tid := range threads {
			_ = unix.Tgkill(pid, tid, signal)
		}
		_ = unix.Kill(pid, signal)
	}
	fmt.Println("threads:", len(threads))
}

// terminalHold takes the device number of a terminal's file system, and reports
// each way in which the process has hold of a terminal there.
func terminalHold(args []string) error {
	onDevice := func(fd int) bool {
		var st unix.Stat_t
		return unix.Fstat(fd, &st) == nil && strconv.FormatUint(st.Dev, 10) == args[0]
	}
	fmt.Println("streams:", onDevice(0) || onDevice(1) || onDevice(2))
	session, err := unix.Getsid(0)
	fmt.Println("leader:", session == os.Getpid())
	tty, opened := unix.Open("/dev/tty", unix.O_RDWR, 0)
	printResult("tty", opened)
	if opened == nil {
		_, err = unix.Write(tty, []byte("written to /dev/tty\n"))
	}
	return err
}

func raisePrivilege([]string) error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	sets := [2]unix.CapUserData{{Permitted: 1 << unix.CAP_KILL}}
	printResult("capset", unix.Capset(&header, &sets[0]))
	printResult("ambient", unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_RAISE, unix.CAP_KILL, 0, 0))
	_, _, errno := unix.RawSyscall(unix.SYS_SETGROUPS, 1, uintptr(unsafe.Pointer(new(uint32))), 0)
	printResult("setgroups", errno)
	_, _, errno = unix.RawSyscall(unix.SYS_SETRESGID, 0, 0, 0)
	printResult("setgid", errno)
	_, _, errno = unix.RawSyscall(unix.SYS_SETRESUID, 0, 0, 0)
	printResult("setuid", errno)
	return nil
}
