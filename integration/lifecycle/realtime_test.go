package lifecycle_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
)

// The CPU rate binds only the ordinary scheduler's tasks.
func TestL7RealTimeSchedulingDoesNotReachTheProgram(t *testing.T) {
	chrt := harness.Need(t, "chrt")
	if out := harness.Finish(t, exec.Command(chrt, "--rr", "1", "sh", "-c", "chrt -p $$")); !strings.Contains(out.Stdout, "SCHED_RR") {
		t.Skipf("this caller may not use real-time scheduling: %s", out.Stderr)
	}
	policy := []string{"--rr", "1", harness.Binary(t, "jail"), "run", "sh", "-c", "chrt -p $$"}
	if out := harness.Finish(t, exec.Command(chrt, policy...)); !strings.Contains(out.Stdout, "SCHED_OTHER") {
		t.Errorf("the program kept its caller's policy: %+v", out)
	}
}
