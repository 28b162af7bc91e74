package confinement_test

import (
	"encoding/binary"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/seccomp"
)

// canaryText is the content of every file that must stay out of reach.
const canaryText = "the canary sings"

func writeLink(t *testing.T, dir, name, text string) string {
	t.Helper()
	name = filepath.Join(dir, name)
	harness.NoError(t, os.MkdirAll(filepath.Dir(name), 0o755))
	harness.NoError(t, os.Symlink(text, name))
	return name
}

// treeState describes every file in dir, down to the time of its last change.
func treeState(t *testing.T, dir string) map[string]string {
	t.Helper()
	state := map[string]string{}
	harness.NoError(t, filepath.WalkDir(dir, func(name string, _ fs.DirEntry, err error) error {
		var st unix.Stat_t
		if err == nil {
			err = unix.Lstat(name, &st)
		}
		state[name] = fmt.Sprintf("mode %o, owner %d:%d, inode %d, changed %d", st.Mode, st.Uid, st.Gid, st.Ino, st.Ctim.Nano())
		if st.Mode&unix.S_IFMT == unix.S_IFREG {
			state[name] += fmt.Sprintf(", content %.100q", harness.ReadFile(t, name))
		}
		return err
	}))
	return state
}

// keepUnchanged fails the test if anything in dir differs at its end.
func keepUnchanged(t *testing.T, dir string) {
	t.Helper()
	before := treeState(t, dir)
	t.Cleanup(func() {
		if after := treeState(t, dir); !maps.Equal(before, after) {
			t.Errorf("the host was changed:\nbefore: %q\nafter:  %q", before, after)
		}
	})
}

// canaryDir returns a directory that holds the file "canary" and must not change.
func canaryDir(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	harness.WriteFile(t, dir, "canary", canaryText)
	keepUnchanged(t, dir)
	return dir
}

func probeAction(args ...string) nsjail.Cmd {
	return nsjail.Cmd{Args: append([]string{harness.ProbePath}, args...)}
}

// probeOutside runs the probe unconfined, as a control.
func probeOutside(t *testing.T, args ...string) string {
	t.Helper()
	return stdoutOfCLI(t, harness.Finish(t, exec.Command(harness.Binary(t, "probe"), args...)))
}

func probeGrant(t *testing.T) string {
	return "--ro=" + harness.Binary(t, "probe") + ":" + harness.ProbePath
}

// stdoutIn runs a command that must succeed.
func stdoutIn(t *testing.T, in harness.Runner, cmd nsjail.Cmd) string {
	t.Helper()
	result, err := in.Run(t.Context(), cmd)
	if err != nil || result.Status != nsjail.OK {
		t.Fatalf("%q: %v, %+v", cmd.Args, err, result.Report())
	}
	return string(result.Stdout)
}

func stdoutOfCLI(t *testing.T, outcome harness.Outcome) string {
	t.Helper()
	if outcome.Exit != 0 {
		t.Fatalf("the command failed: %+v", outcome)
	}
	return outcome.Stdout
}

func wantText(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %q, want %q", what, got, want)
	}
}

func wantErrorSaying(t *testing.T, what string, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("%s: got the error %v, want one that says %q", what, err, cause)
	}
}

// wantRefusal checks that jail itself failed for the given cause, and printed no result.
func wantRefusal(t *testing.T, outcome harness.Outcome, cause string) {
	t.Helper()
	if outcome.Exit != 125 || outcome.Stdout != "" || !strings.Contains(outcome.Stderr, cause) {
		t.Errorf("got %+v, want exit status 125, no output and a message that says %q", outcome, cause)
	}
}

// parseFields reads lines of the form "name: answer", as the probe and /proc write them.
func parseFields(text string) map[string]string {
	answers := map[string]string{}
	for line := range strings.Lines(text) {
		if name, answer, ok := strings.Cut(line, ":"); ok {
			answers[name] = strings.Join(strings.Fields(answer), " ")
		}
	}
	return answers
}

// hostNamespace names one of the test's namespaces, so that the probe can refuse to act in it.
func hostNamespace(t *testing.T, kind string) string {
	t.Helper()
	name, err := os.Readlink("/proc/self/ns/" + kind)
	harness.NoError(t, err)
	return name
}

// policyForbidding returns a user's policy that allows all calls but the given ones.
func policyForbidding(t *testing.T, calls ...uint32) seccomp.Filter {
	t.Helper()
	program := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}}
	for _, call := range calls {
		program = append(program,
			unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: call, Jf: 1},
			unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_KILL_PROCESS})
	}
	program = append(program, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW})
	code, err := binary.Append(nil, binary.NativeEndian, program)
	harness.NoError(t, err)
	filter, err := seccomp.Load(harness.WriteFile(t, t.TempDir(), "policy.bpf", string(code)))
	harness.NoError(t, err)
	return filter
}

// underEitherPolicy runs test with the default allowlist, and with a policy that
// allows everything and so leaves only jail's own guard.
func underEitherPolicy(t *testing.T, test func(t *testing.T, config nsjail.Config)) {
	config := harness.Probe(t)
	t.Run("default", func(t *testing.T) { test(t, config) })
	config.Seccomp = seccomp.Debug()
	t.Run("debug", func(t *testing.T) { test(t, config) })
	config.Seccomp = policyForbidding(t)
	t.Run("allow-all", func(t *testing.T) { test(t, config) })
}

// jailWithBind runs the CLI in a mount namespace of its own, where source is mounted on target.
func jailWithBind(t *testing.T, source, target string, args ...string) harness.Outcome {
	t.Helper()
	cmd := exec.Command(harness.Binary(t, "probe"), "exec-with-bind", hostNamespace(t, "mnt"), source, target, harness.Binary(t, "jail"))
	cmd.Args = append(cmd.Args, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNS}
	if uid, gid := os.Geteuid(), os.Getegid(); uid != 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags: unix.CLONE_NEWNS | unix.CLONE_NEWUSER, AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN},
			UidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}},
		}
	}
	return harness.Finish(t, cmd)
}

func needRootCaller(t *testing.T) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("the caller is not root")
	}
}
