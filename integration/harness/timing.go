package harness

import (
	"testing"
	"time"

	"github.com/jail/jail/nsjail"
)

// Eventually waits for something that must happen, for far longer than it takes.
func Eventually(t testing.TB, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !happened(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// ScaledMS stretches a time in which a program must get going to suit an emulated CPU.
func ScaledMS(ms int) int {
	if InVM() {
		return 3 * ms
	}
	return ms
}

// Scaled is ScaledMS as a duration.
func Scaled(ms int) time.Duration { return time.Duration(ScaledMS(ms)) * time.Millisecond }

// Usually is for what holds unless the machine is busy: a busy one can
// spoil any attempt, but cannot make a wrong one look right.
func Usually(t *testing.T, want string, attempt func() (nsjail.Report, bool)) {
	t.Helper()
	var last nsjail.Report
	for range 20 {
		var ok bool
		if last, ok = attempt(); ok {
			return
		}
	}
	t.Errorf("never saw %s; the last run was %q with CPU %v ms, wall %v ms", want, Verdict(last), last.CPUTimeMS, last.WallTimeMS)
}

// DeadlineSlack is far more than a busy machine adds, and far less than the
// programs here would go on for.
const DeadlineSlack = 20 * time.Second

// FailIfSlow fails if the rest of the test takes longer than DeadlineSlack.
func FailIfSlow(t *testing.T) {
	Binary(t, "jail")
	start := time.Now()
	t.Cleanup(func() {
		if took := time.Since(start); took > DeadlineSlack {
			t.Errorf("took %v", took)
		}
	})
}
