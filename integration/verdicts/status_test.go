package verdicts_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/integration/harness/workload"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/nsjail"
)

// Canceled needs somebody to cancel: see TestLibraryCancel and TestCLICanceled.
func TestEveryStatus(t *testing.T) {
	workload.EachWay(t, func(t *testing.T, run workload.RunFunc) {
		for _, c := range []struct {
			limits      nsjail.Limits
			steps, want string
		}{
			{nsjail.Limits{}, "exit 3", "nonzero_exit 3"},
			{nsjail.Limits{}, "exit 255", "nonzero_exit 255"},
			{nsjail.Limits{}, "crash abort", "signaled SIGABRT"},
			{nsjail.Limits{WallTime: 50 * time.Millisecond}, "sleep " + workload.Forever, "wall_time_limit SIGKILL"},
			{nsjail.Limits{CPUTime: 50 * time.Millisecond}, "burn " + workload.Forever, "cpu_time_limit SIGKILL"},
			{nsjail.Limits{Memory: 8 << 20}, "touch 32", "memory_limit SIGKILL"},
			{nsjail.Limits{Output: 1000}, "stdout 100000000", "output_limit SIGKILL"},
			{nsjail.Limits{}, fmt.Sprint("call ", unix.SYS_MOUNT), "forbidden_syscall SIGKILL mount"},
			// Last, so that in a pool it shows that no verdict or limit has stuck.
			{nsjail.Limits{}, "touch 12 burn 70 stdout 2000", "ok 0"},
		} {
			report := run(t, c.limits, c.steps)
			if harness.Verdict(report) != c.want || report.PidsLimitHit || report.Unenforced != nil {
				t.Errorf("%s: got %q, want %q: %+v", c.steps, harness.Verdict(report), c.want, report)
			}
		}
	})
}
