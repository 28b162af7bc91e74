package library_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

// An outerFilter is a seccomp filter around jail, which acts on one call with one first argument.
type outerFilter struct{ call, argument, action uint32 }

// withListener is as on WSL2 with mirrored networking. Its call is one that nothing makes.
var withListener = outerFilter{unix.SYS_VHANGUP, 0, unix.SECCOMP_RET_USER_NOTIF}

// run runs cmd from a thread that has the filter.
func (f outerFilter) run(t *testing.T, cmd *exec.Cmd) harness.Outcome {
	t.Helper()
	code := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: f.call, Jf: 3},
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: 16},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: f.argument, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: f.action},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	var flags uintptr
	if f.action == unix.SECCOMP_RET_USER_NOTIF {
		flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER
	}
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.WaitDelay = 5 * time.Second // An init that hangs keeps stderr open.
	started := make(chan error)
	go onThreadThatEnds(func() {
		if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
			started <- err
			return
		}
		program := unix.SockFprog{Len: uint16(len(code)), Filter: &code[0]}
		listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
		if errno != 0 {
			started <- errno
			return
		}
		if flags != 0 {
			t.Cleanup(func() { unix.Close(int(listener)) })
		}
		started <- cmd.Start()
	})
	harness.NoError(t, <-started)
	_ = cmd.Wait() // The outcome has the exit status.
	return harness.Outcome{Exit: cmd.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}
}

// onThreadThatEnds keeps f off the main thread, which would outlive its goroutine.
func onThreadThatEnds(f func()) {
	runtime.LockOSThread()
	if unix.Gettid() != unix.Getpid() {
		f()
		return
	}
	defer runtime.UnlockOSThread()
	done := make(chan struct{})
	go func() {
		defer close(done)
		onThreadThatEnds(f)
	}()
	<-done
}

func TestForbiddenCallsAreFatalBeneathAnotherListener(t *testing.T) {
	const inside = "JAIL_TEST_BENEATH_LISTENER"
	beneath := os.Getenv(inside) != ""
	pool := harness.NewPool(t, harness.Probe(t), 1)
	const forbidden = "forbidden_syscall"
	for _, c := range []struct{ name, script, verdict, stdout string }{
		{"main thread", "exec /probe inert-calls mount", forbidden, ""},
		{"the next run", "echo hi", "ok", "hi\n"},
		{"other thread", "exec /probe inert-calls-on-thread mount", forbidden, ""},
		{"SIGSYS ignored", "trap '' SYS; exec /probe inert-calls mount", forbidden, ""},
		{"orphan", "(/probe inert-calls mount &); sleep 600", forbidden, ""},
		{"SIGSYS to itself", "kill -SYS $$", "signaled SIGSYS", ""},
		{"SIGSYS to an orphan", "(sh -c 'kill -SYS $$' &) | cat; echo on", "ok", "on\n"},
		{"exit status 159", "exit 159", "nonzero_exit 159", ""},
		{"refused call", "exec /probe inert-calls clone3 >/dev/null", "ok", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			result := harness.RunIn(t, pool, harness.Shell(c.script))
			harness.WantVerdict(t, result.Report(), c.verdict)
			if named := c.verdict == forbidden && !beneath; string(result.Stdout) != c.stdout || named != (result.Syscall == "mount") {
				t.Errorf("got the output %q and the call %q", result.Stdout, result.Syscall)
			}
		})
	}
	t.Run("workspace", func(t *testing.T) {
		w, err := nsjail.NewWorkspace(t.Context(), harness.Probe(t), nsjail.WorkspaceOptions{})
		harness.NoError(t, err)
		defer w.Close()
		for script, verdict := range map[string]string{"exec /probe inert-calls mount": forbidden, "kill -SYS $$": "signaled SIGSYS", "true": "ok"} {
			job, err := w.Start(t.Context(), nsjail.Command{Args: harness.Shell(script).Args})
			harness.NoError(t, err)
			result, err := job.Wait(t.Context())
			harness.NoError(t, err)
			harness.WantVerdict(t, result.Report(), verdict)
		}
	})
	if beneath {
		// A parent that collects its child hides it from the init. The call still never returns.
		harness.WantStdout(t, harness.RunIn(t, pool, harness.Shell("/probe inert-calls mount; echo $?")), "159\n")
		if _, err := nsjail.Run(t.Context(), nsjail.Config{Explain: true}, harness.Shell("true")); !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("Explain with no listener: %v", err)
		}
		return
	}
	again := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.v", "-test.run=^"+t.Name()+"$")
	again.Env = append(os.Environ(), inside+"=1")
	harness.NoError(t, pool.Close())
	if got := withListener.run(t, again); got.Exit != 0 || !strings.Contains(got.Stdout, "PASS: "+t.Name()) {
		t.Errorf("beneath a listener:\n%s%s", got.Stdout, got.Stderr)
	}
}

func TestCommandsExplainAnotherListener(t *testing.T) {
	got := withListener.run(t, harness.Command(t, "run", "--seccomp", "strict", "sh", "-c", ": & wait"))
	harness.WantMessage(t, got, 159, "a forbidden system call", "jail doctor")

	var report struct {
		Checks []struct{ Name, Status, Detail string }
	}
	got = withListener.run(t, harness.Command(t, "doctor", "--json"))
	harness.NoError(t, json.Unmarshal([]byte(got.Stdout), &report))
	for _, check := range report.Checks {
		if check.Name == "seccomp" && check.Status == "warn" && strings.Contains(check.Detail, "listener") && got.Exit == 0 {
			return
		}
	}
	t.Errorf("the doctor gave %+v", got)
}

func TestDeathDuringSetUpIsAPromptError(t *testing.T) {
	for want, filter := range map[string]outerFilter{
		"the process for the program was ended by signal 31":  {unix.SYS_UNSHARE, unix.CLONE_NEWCGROUP, unix.SECCOMP_RET_KILL_PROCESS},
		"the thread that loads the seccomp filter was killed": {unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_RET_KILL_THREAD},
	} {
		t.Run(want, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second) // The socket's own timeout is a minute.
			defer cancel()
			harness.WantMessage(t, filter.run(t, exec.CommandContext(ctx, harness.Binary(t, "jail"), "run", "true")), 125, want)

			filter.action = unix.SECCOMP_RET_ALLOW
			harness.WantOutput(t, filter.run(t, harness.Command(t, "run", "true")), "")
		})
	}
}
