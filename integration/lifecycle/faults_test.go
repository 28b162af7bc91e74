package lifecycle_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

// runWithFault starts jail in the given state. The run must either succeed, or be
// refused with one line and without a trace of the program. It returns that line.
func runWithFault(t *testing.T, tracker *harness.Tracker, state string) (refusal string) {
	t.Helper()
	granted, input := t.TempDir(), filepath.Join(t.TempDir(), "input")
	if err := os.WriteFile(input, []byte("data"), 0o644); err != nil {
		t.Fatal(err)
	}
	cmd := commandInState(t, state, harness.Binary(t, "jail"),
		tracker.RunArgs("--json", "--in", input+":folder/input", "--rw", granted+":/mark", "mkdir", "/mark/ran")...)
	outcome := harness.Finish(t, cmd)
	_, missing := os.Stat(filepath.Join(granted, "ran"))
	if outcome.Exit == 0 && missing == nil && strings.Contains(outcome.Stdout, `"status":"ok"`) {
		return ""
	}
	if outcome.Exit != 125 || outcome.Stdout != "" || missing == nil ||
		!strings.HasPrefix(outcome.Stderr, "jail: ") || strings.Count(outcome.Stderr, "\n") != 1 {
		t.Errorf("%s: the program ran: %t; exit status %d; stdout %q; stderr %.400q", state, missing == nil, outcome.Exit, outcome.Stdout, outcome.Stderr)
	}
	if left := tracker.Cgroups(); len(left) > 0 || len(tracker.Processes()) > 0 {
		t.Errorf("%s left %q and processes %v", state, left, tracker.Processes())
		tracker.AwaitNoProcess()
		tracker.PruneAll()
	}
	return outcome.Stderr
}

func TestL4EachFailedCallStopsTheRun(t *testing.T) {
	always := func(call int) string { return fmt.Sprintf("fail=%d,0,0,0", call) }
	with := func(call, argument, value int) string {
		return fmt.Sprintf("fail=%d,%d,0xffffffff,%d", call, argument, value)
	}
	flagged := func(call, flag int) string { return fmt.Sprintf("fail=%d,0,%d,%[2]d", call, flag) }
	faults := map[string]string{
		"socketpair":       always(unix.SYS_SOCKETPAIR),
		"setsockopt":       always(unix.SYS_SETSOCKOPT),
		"sendmsg":          always(unix.SYS_SENDMSG),
		"recvmsg":          always(unix.SYS_RECVMSG),
		"user namespace":   flagged(unix.SYS_CLONE, unix.CLONE_NEWUSER),
		"net namespace":    flagged(unix.SYS_UNSHARE, unix.CLONE_NEWNET),
		"cgroup namespace": flagged(unix.SYS_UNSHARE, unix.CLONE_NEWCGROUP),
		"own descriptors":  flagged(unix.SYS_UNSHARE, unix.CLONE_FILES),
		"process clone":    flagged(unix.SYS_CLONE, unix.CLONE_NEWIPC) + " " + always(unix.SYS_CLONE3),
		"setsid":           always(unix.SYS_SETSID),
		"dup3":             always(unix.SYS_DUP3),
		"place stdout":     with(unix.SYS_DUP3, 1, 1),
		"close_range":      always(unix.SYS_CLOSE_RANGE),
		"close the rest":   with(unix.SYS_CLOSE_RANGE, 0, 3),
		"capset":           always(unix.SYS_CAPSET),
		"ambient set":      with(unix.SYS_PRCTL, 0, unix.PR_CAP_AMBIENT),
		"bounding set":     with(unix.SYS_PRCTL, 0, unix.PR_CAPBSET_DROP),
		"no_new_privs":     with(unix.SYS_PRCTL, 0, unix.PR_SET_NO_NEW_PRIVS),
		"dumpable":         with(unix.SYS_PRCTL, 0, unix.PR_SET_DUMPABLE),
		"sethostname":      always(unix.SYS_SETHOSTNAME),
		"loopback":         with(unix.SYS_IOCTL, 1, unix.SIOCSIFFLAGS),
		"fsopen":           always(unix.SYS_FSOPEN),
		"fsconfig":         always(unix.SYS_FSCONFIG),
		"fsmount":          always(unix.SYS_FSMOUNT),
		"open_tree":        always(unix.SYS_OPEN_TREE),
		"move_mount":       always(unix.SYS_MOVE_MOUNT),
		"mount_setattr":    always(unix.SYS_MOUNT_SETATTR),
		"seal the root":    with(unix.SYS_MOUNT_SETATTR, 2, unix.AT_EMPTY_PATH),
		"openat2":          always(unix.SYS_OPENAT2),
		"mkdirat":          always(unix.SYS_MKDIRAT),
		"mknodat":          always(unix.SYS_MKNODAT),
		"symlinkat":        always(unix.SYS_SYMLINKAT),
		"fchdir":           always(unix.SYS_FCHDIR),
		"chdir":            always(unix.SYS_CHDIR),
		"pivot_root":       always(unix.SYS_PIVOT_ROOT),
		"umount2":          always(unix.SYS_UMOUNT2),
		"flock":            always(unix.SYS_FLOCK),
		"seccomp":          always(unix.SYS_SECCOMP),
		"timerfd_create":   always(unix.SYS_TIMERFD_CREATE),
		"timerfd_settime":  always(unix.SYS_TIMERFD_SETTIME),
		"eventfd":          with(unix.SYS_EVENTFD2, 1, unix.EFD_CLOEXEC),
		"pipe2":            always(unix.SYS_PIPE2),
		"fchmod":           always(unix.SYS_FCHMOD),
		"core limit":       with(unix.SYS_PRLIMIT64, 1, unix.RLIMIT_CORE),
		"stack limit":      with(unix.SYS_PRLIMIT64, 1, unix.RLIMIT_STACK),
	}
	if os.Geteuid() == 0 { // only root changes ids
		faults["setgroups"], faults["fchownat"] = always(unix.SYS_SETGROUPS), always(unix.SYS_FCHOWNAT)
		faults["setresgid"], faults["setresuid"] = always(unix.SYS_SETRESGID), always(unix.SYS_SETRESUID)
	}
	tracker := harness.NewTracker(t)
	if refusal := runWithFault(t, tracker, always(unix.SYS_SWAPOFF)); refusal != "" {
		t.Fatalf("control: failing a call that jail never makes gave %s", refusal)
	}
	for name, state := range faults {
		t.Run(name, func(t *testing.T) {
			refusal := runWithFault(t, tracker, state)
			if refusal == "" {
				t.Error("the program ran")
			} else if !strings.Contains(refusal, unix.EIO.Error()) && name != "sendmsg" && name != "recvmsg" {
				// Without those two, the init cannot say why.
				t.Errorf("the message does not name the cause: %s", refusal)
			} else if strings.HasPrefix(refusal, "jail: "+unix.EIO.Error()) {
				t.Errorf("the message does not name the step: %s", refusal)
			}
		})
	}
}

func TestL4RunningOutOfDescriptorsStopsTheRun(t *testing.T) {
	// Below this, Go's runtime cannot make its own poller.
	const least = 8
	tracker, refused := harness.NewTracker(t), 0
	for limit, successes := least, 0; successes < 2; limit += sizeFor(3, 1, 1) {
		if limit > 100 {
			t.Fatal("control: no limit was high enough")
		}
		refusal := runWithFault(t, tracker, fmt.Sprintf("hard=%d,%d", unix.RLIMIT_NOFILE, limit))
		if refusal == "" {
			successes++
			continue
		}
		refused++
		if !strings.Contains(refusal, unix.EMFILE.Error()) {
			t.Errorf("with %d descriptors, the message does not name the cause: %s", limit, refusal)
		}
	}
	if refused == 0 {
		t.Error("no limit was low enough to fail a step")
	}
}

func TestPoolReplacesInitsThatDieIdle(t *testing.T) {
	tracker := harness.NewTracker(t)
	pool, err := nsjail.NewPool(tracker.Config(), 2)
	if err != nil {
		t.Fatal(err)
	}
	defer pool.Close()
	inits := tracker.Inits("")
	if len(inits) != 2 {
		t.Fatalf("control: found the inits %v", inits)
	}
	for _, pid := range inits {
		if err := unix.Kill(pid, unix.SIGKILL); err != nil {
			t.Fatal(err)
		}
	}
	tracker.AwaitNoProcess()
	for range 4 {
		if result, err := pool.Run(t.Context(), nsjail.Cmd{Args: []string{"true"}}); err != nil || result.Status != nsjail.OK {
			t.Errorf("%q, %v", result.Status, err)
		}
	}
}
