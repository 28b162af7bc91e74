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

// watchStalls measures how long a busy machine keeps a process from running. It
// sleeps in short steps until stop is called, and adds up how much it oversleeps.
func watchStalls() (stop func() time.Duration) {
	step, precision := Scaled(5), Scaled(1)
	stopped, total := make(chan struct{}), make(chan time.Duration)
	last := time.Now()
	go func() {
		var stalled time.Duration
		for done := false; !done; {
			select {
			case <-stopped:
				done = true
			case <-time.After(step):
			}
			now := time.Now()
			stalled += max(now.Sub(last)-step-precision, 0)
			last = now
		}
		total <- stalled
	}()
	return func() time.Duration {
		close(stopped)
		return <-total
	}
}

// WantDoneIn starts a timer. The function that it returns fails the test if more
// than expected and a second have passed, not counting the machine's stalls.
func WantDoneIn(t *testing.T, expected time.Duration) (done func()) {
	Binary(t, "jail") // which may have to be built first
	slack := Scaled(1000)
	start, stop := time.Now(), watchStalls()
	return func() {
		t.Helper()
		took, stalled := time.Since(start), stop()
		if took-stalled > expected+slack {
			t.Errorf("took %v, with stalls of %v; want %v, or at most %v more", took, stalled, expected, slack)
		}
	}
}

// Usually checks a bound on time that is too tight to hold on every run. It wants
// three passes before three failures. A failure during which the machine stalled is
// not counted, but the attempts are bounded.
func Usually(t *testing.T, want string, attempt func() (nsjail.Report, bool)) {
	t.Helper()
	const needed, mostAttempts = 3, 30
	passed, failed := 0, 0
	for range mostAttempts {
		stop := watchStalls()
		report, ok := attempt()
		stalled := stop()
		if ok {
			passed++
		} else {
			t.Logf("missed %s: %q after CPU %v ms, wall %v ms, with stalls of %v", want, Verdict(report), report.CPUTimeMS, report.WallTimeMS, stalled)
			if stalled < Scaled(10) {
				failed++
			}
		}
		if passed == needed || failed == needed {
			break
		}
	}
	if passed < needed {
		t.Errorf("want %s: %d attempts passed, and %d failed on a quiet machine", want, passed, failed)
	}
}

// WantCPUTime checks something that depends on a program's CPU time. An emulated CPU counts the
// host's stalls as CPU time, so there a failed attempt is followed by [Usually].
func WantCPUTime(t *testing.T, want string, attempt func() (nsjail.Report, bool)) {
	t.Helper()
	if report, ok := attempt(); !ok && InVM() {
		Usually(t, want, attempt)
	} else if !ok {
		t.Errorf("want %s, got %+v", want, report)
	}
}
