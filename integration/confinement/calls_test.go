package confinement_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/seccomp"
)

// wantForbidden makes each of the probe's inert calls, named CALL or CALL/VARIANT.
// Outside they all return; inside each must end the run before it does.
func wantForbidden(t *testing.T, config nsjail.Config, action string, calls ...string) {
	t.Helper()
	outside := parseFields(probeOutside(t, append([]string{action}, calls...)...))
	pool := harness.NewPool(t, config, 1)
	for _, call := range calls {
		if !strings.HasPrefix(outside[call], "E") {
			t.Errorf("%s outside: got %q, want an errno", call, outside[call])
		}
		result, err := pool.Run(t.Context(), probeAction(action, call))
		name, _, _ := strings.Cut(call, "/")
		if err != nil || result.Status != nsjail.ForbiddenSyscall || !strings.Contains(result.Syscall, name) || len(result.Stdout) > 0 {
			t.Errorf("%s: got %+v and the error %v, want it forbidden", call, result.Report(), err)
		}
	}
}

func TestC6TypingIntoATerminalIsForbidden(t *testing.T) {
	underEitherPolicy(t, func(t *testing.T, config nsjail.Config) {
		wantForbidden(t, config, "inert-calls", "ioctl/sti", "ioctl/sti-high", "ioctl/linux", "ioctl/linux-high")
		wantText(t, "another ioctl", string(harness.Run(t, config, probeAction("inert-calls", "ioctl/winsize")).Stdout), "ioctl/winsize: EBADF\n")
	})
}

func TestC7WaysOutAreForbiddenUnderAnyPolicy(t *testing.T) {
	calls := strings.Fields(`setns unshare/time mount umount2 pivot_root chroot fsopen open_tree move_mount mount_setattr
		open_by_handle_at add_key request_key keyctl socket/vsock socket/vsock-high bpf`)
	for _, kind := range []string{"user", "mnt", "pid", "net", "ipc", "uts", "cgroup"} {
		calls = append(calls, "clone/"+kind, "unshare/"+kind)
	}
	underEitherPolicy(t, func(t *testing.T, config nsjail.Config) {
		wantForbidden(t, config, "inert-calls", calls...)
		uninspectable := probeAction("inert-calls", "clone3", "io_uring_setup")
		wantText(t, "inside", string(harness.Run(t, config, uninspectable).Stdout), "clone3: ENOSYS\nio_uring_setup: ENOSYS\n")
		if outside := probeOutside(t, uninspectable.Args[1:]...); strings.Count(outside, "ENOSYS") == 2 {
			t.Errorf("this kernel has neither call, so nothing is shown:\n%s", outside)
		}
	})
}

func TestC7CallsOffTheListAreForbiddenOnAnyThread(t *testing.T) {
	for _, action := range []string{"inert-calls", "inert-calls-on-thread"} {
		config := harness.Probe(t)
		wantForbidden(t, config, action, "ptrace", "process_vm_writev", "mount")
		wantText(t, "a call on the list", string(harness.Run(t, config, probeAction(action, "socket/inet")).Stdout), "socket/inet: EINVAL\n")
		config.Seccomp = seccomp.Strict()
		wantForbidden(t, config, action, "socket/inet")
	}
	result := harness.Run(t, harness.Probe(t), harness.Shell("/probe inert-calls ptrace; echo survived"))
	if result.Status != nsjail.ForbiddenSyscall || len(result.Stdout) > 0 {
		t.Errorf("in a child: got %+v, want the whole run ended", result.Report())
	}
}

func TestC7OtherABIsAreForbidden(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("only on amd64 can a program change its ABI")
	}
	underEitherPolicy(t, func(t *testing.T, config nsjail.Config) {
		wantForbidden(t, config, "inert-calls", "x32")
		if harness.Finish(t, exec.Command(harness.Binary(t, "probe"), "i386-getpid")).Exit != 0 {
			t.Skip("this kernel has no i386 emulation")
		}
		wantText(t, "i386", string(harness.Run(t, config, probeAction("i386-getpid")).Status), "forbidden_syscall")
	})
}

func TestC7AForbiddenCallHasNoEffect(t *testing.T) {
	for _, forbidden := range [][]uint32{{unix.SYS_MKDIRAT}, nil} {
		dir := t.TempDir()
		config := harness.Probe(t)
		config.Binds = append(config.Binds, nsjail.Bind{Source: dir, Target: "/work", Writable: true})
		config.Seccomp = policyForbidding(t, forbidden...)
		result := harness.Run(t, config, probeAction("empty-files", "/work/made", "0"))
		_, err := os.Stat(dir + "/made")
		if made := err == nil; made != (forbidden == nil) || made == (result.Status == nsjail.ForbiddenSyscall) {
			t.Errorf("forbidding %v: the status is %s and the folder gives %v", forbidden, result.Status, err)
		}
	}
}

func TestC12KernelSettingsAndCgroupsAreOutOfReach(t *testing.T) {
	if probeOutside(t, "writable-files", "/proc/self/oom_score_adj") == "" {
		t.Fatal("the probe finds nothing writable outside")
	}
	sandbox := harness.NewSandbox(t, harness.Probe(t))
	wantText(t, "writable settings", stdoutIn(t, sandbox, probeAction("writable-files", "/proc", "/sys")), "")
	for line := range strings.Lines(stdoutIn(t, sandbox, harness.Shell("cat /proc/self/mounts"))) {
		if fields := strings.Fields(line); strings.HasPrefix(fields[2], "cgroup") || fields[2] == "sysfs" ||
			fields[2] == "proc" && !strings.HasPrefix(fields[3], "ro,") {
			t.Errorf("the sandbox has the mount %s", line)
		}
	}
	for _, dir := range []string{"/sys/fs/cgroup", "/proc/sys"} {
		if _, err := nsjail.NewSandbox(t.Context(), nsjail.Config{Binds: []nsjail.Bind{{Source: dir + "/.", Target: "/x"}}}); !errors.Is(err, nsjail.ErrSensitive) {
			t.Fatalf("granting %s: got the error %v, want ErrSensitive", dir, err)
		}
	}
}

func TestC12LimitsCannotBeRaised(t *testing.T) {
	sandbox := harness.NewSandbox(t, nsjail.Config{})
	// Each script passes with the limit and fails just beyond it.
	for _, c := range []struct{ within, beyond string }{
		{"ulimit -n 64", "ulimit -n 65"},
		{"ulimit -s 1024", "ulimit -s 1025"},
		{"ulimit -c 0", "ulimit -c 1"},
		{"renice 19 -p $$", "renice -20 -p $$"},
		{"chrt --batch 0 true", "chrt --fifo 1 true"},
	} {
		for script, want := range map[string]nsjail.Status{c.within: nsjail.OK, c.beyond: nsjail.NonzeroExit} {
			cmd := harness.Shell(script)
			cmd.Limits = nsjail.Limits{OpenFiles: 64, Stack: 1 << 20}
			if result, err := sandbox.Run(t.Context(), cmd); err != nil || result.Status != want {
				t.Errorf("%s: got %+v and the error %v, want %s", script, result.Report(), err, want)
			}
		}
	}
}

func TestC12PinningCannotBeUndone(t *testing.T) {
	all := parseFields(harness.ReadFile(t, "/proc/self/status"))["Cpus_allowed_list"]
	first := strings.FieldsFunc(all, func(r rune) bool { return r == '-' || r == ',' })[0]
	if first == all {
		t.Skip("there is only one CPU")
	}
	for _, cpus := range []string{first, all} {
		status := stdoutOfCLI(t, harness.Jail(t, "run", "--cpuset", cpus, "taskset", "-c", all, "cat", "/proc/self/status"))
		wantText(t, "the CPUs under --cpuset "+cpus, parseFields(status)["Cpus_allowed_list"], cpus)
	}
}

// wantNoStart runs jail through start, with a program that leaves a mark. Unless
// cause is empty, jail must fail for that cause, with no mark and no result.
func wantNoStart(t *testing.T, cause string, start []string, flags ...string) {
	t.Helper()
	dir := t.TempDir()
	args := slices.Concat(start, []string{harness.Binary(t, "jail"), "run", "--json", "--rw", dir + ":/work"}, flags, []string{"touch", "/work/ran"})
	outcome := harness.Finish(t, exec.Command(args[0], args[1:]...))
	if _, err := os.Stat(dir + "/ran"); (err == nil) != (cause == "") {
		t.Errorf("the program's mark gives %v after %+v", err, outcome)
	}
	if cause != "" {
		wantRefusal(t, outcome, cause)
	}
}

func TestC13AFailingStepStopsTheRun(t *testing.T) {
	failing := func(call int) []string {
		return []string{harness.Binary(t, "probe"), "exec-with-failing-call", fmt.Sprint(call)}
	}
	calls := map[string]int{
		"unshare": unix.SYS_UNSHARE, "setns": unix.SYS_SETNS, "setsid": unix.SYS_SETSID, "sethostname": unix.SYS_SETHOSTNAME,
		"close_range": unix.SYS_CLOSE_RANGE, "capset": unix.SYS_CAPSET, "prctl": unix.SYS_PRCTL, "seccomp": unix.SYS_SECCOMP,
		"fsopen": unix.SYS_FSOPEN, "open_tree": unix.SYS_OPEN_TREE, "move_mount": unix.SYS_MOVE_MOUNT,
		"mount_setattr": unix.SYS_MOUNT_SETATTR, "pivot_root": unix.SYS_PIVOT_ROOT, "umount2": unix.SYS_UMOUNT2,
		"prlimit": unix.SYS_PRLIMIT64, "chdir": unix.SYS_CHDIR, "timerfd_settime": unix.SYS_TIMERFD_SETTIME,
	}
	if os.Geteuid() == 0 {
		calls["setgroups"], calls["setresgid"], calls["setresuid"] = unix.SYS_SETGROUPS, unix.SYS_SETRESGID, unix.SYS_SETRESUID
	}
	for name, call := range calls {
		// Even --best-effort gives up only limits, never isolation.
		t.Run(name, func(t *testing.T) { wantNoStart(t, "operation not permitted", failing(call), "--best-effort") })
	}
	t.Run("a call that jail does not need", func(t *testing.T) { wantNoStart(t, "", failing(unix.SYS_ACCT)) })
}

func TestC13AMissingCgroupStopsTheRun(t *testing.T) {
	for _, parent := range []string{"/no/such/cgroup", canaryDir(t)} {
		wantNoStart(t, "cgroup", nil, "--cgroup-parent", parent)
		result, err := nsjail.Run(t.Context(), nsjail.Config{CgroupParent: parent}, harness.Shell("true"))
		if host, ok := errors.AsType[*nsjail.HostError](err); !ok || host.Guard != "cgroup" || result.Status != "" {
			t.Errorf("%s: got the status %q and the error %v, want only a HostError", parent, result.Status, err)
		}
	}
	wantNoStart(t, "", nil, "--cgroup-parent=/no/such/cgroup", "--best-effort")
	wantNoStart(t, "cannot pin", nil, "--cpuset=4000")
}
