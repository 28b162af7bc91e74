package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// AsOrdinaryUser runs the package's tests that match pattern again, as a user to whom cgroups
// are delegated. The test called mustPass may not be skipped there.
func AsOrdinaryUser(t *testing.T, pattern, mustPass string) {
	t.Helper()
	if os.Geteuid() != 0 || InVM() {
		t.Skip("needs root; the virtual machine has a run of its own as an ordinary user")
	}
	const user = 61234
	home, err := os.MkdirTemp("", "jail-user")
	NoError(t, err)
	t.Cleanup(func() { NoError(t, os.RemoveAll(home)) })
	self, err := os.Executable()
	NoError(t, err)
	WriteProgram(t, home, "tests", ReadFile(t, self))
	WriteProgram(t, home, "jail", ReadFile(t, Binary(t, "jail")))
	NoError(t, os.Chown(home, user, user))
	tracker := NewTracker(t)
	if len(tracker.Dirs) == 1 {
		t.Skip("on cgroup v2 the user would have to start in the delegated cgroup, as it does in the virtual machine")
	}
	NoError(t, exec.Command("chown", append([]string{"-R", strconv.Itoa(user)}, tracker.Dirs...)...).Run())
	tests := exec.CommandContext(t.Context(), filepath.Join(home, "tests"), "-test.v", "-test.run="+pattern)
	tests.Dir = home
	tests.Env = append(os.Environ(), "PATH=/usr/bin:/bin", "HOME="+home, "TMPDIR="+home, "JAIL_TEST_BIN="+home, "JAIL_CGROUP_PARENT="+tracker.Parent)
	tests.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: user, Gid: user}}
	if output, err := tests.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS: "+mustPass) {
		t.Errorf("%v:\n%s", err, output)
	}
}
