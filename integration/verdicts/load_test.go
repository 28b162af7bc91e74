package verdicts_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/integration/harness/workload"
	"github.com/jail/jail/nsjail"
)

// crowdedLimits crowds a CPU, so that a program pinned to it runs ten times slower.
// It returns limits with a wall time of 400 ms.
func crowdedLimits(t *testing.T) (hard, allowing nsjail.Limits) {
	workload.Binary(t)
	hard = nsjail.Limits{WallTime: harness.Scaled(400), CPUSet: harness.Crowd(t, 9)}
	allowing = hard
	allowing.CPUWait = time.Minute
	return hard, allowing
}

func burn(ms int) string { return fmt.Sprint("burn ", harness.ScaledMS(ms)) }

func wantOverloaded(t *testing.T, result nsjail.Result, err error) {
	t.Helper()
	if !errors.Is(err, nsjail.ErrOverloaded) || result.Status != "" {
		t.Errorf("got %q and %v, want no status and ErrOverloaded", result.Status, err)
	}
}

func TestV9WaitingForACPUDoesNotCount(t *testing.T) {
	hard, allowing := crowdedLimits(t)
	pool := harness.NewPool(t, nsjail.Config{}, 1)
	for name, steps := range map[string]string{
		"one process":          burn(100),
		"a child that is gone": "unwaited 1",
		"a second thread":      "threads 1",
	} {
		t.Run(name, func(t *testing.T) {
			if name != "one process" {
				harness.SkipInVM(t) // These burn for a time that is not scaled.
			}
			harness.WantVerdict(t, harness.RunIn(t, pool, workload.Cmd(t, hard, steps)).Report(), "wall_time_limit")
			result := harness.RunIn(t, pool, workload.Cmd(t, allowing, steps))
			harness.WantVerdict(t, result.Report(), "ok")
			if result.WallTime <= hard.WallTime || result.CPUWait+result.CPUTime > result.WallTime {
				t.Errorf("of %v, it ran for %v and waited for %v", result.WallTime, result.CPUTime, result.CPUWait)
			}
		})
	}
}

func TestV9WhatAProgramDoesItselfCounts(t *testing.T) {
	limits := nsjail.Limits{WallTime: harness.Scaled(200), CPUWait: time.Minute}
	slowed := limits
	slowed.CPUs = 0.1
	napper := harness.Shell("while :; do sleep 0.01; done")
	napper.Limits = limits
	for name, cmd := range map[string]nsjail.Cmd{
		"sleeping":         workload.Cmd(t, limits, "sleep "+workload.Forever),
		"stopped":          workload.Cmd(t, limits, fmt.Sprint("raise ", int(syscall.SIGSTOP))),
		"spinning":         workload.Cmd(t, limits, "burn "+workload.Forever),
		"its own CPU rate": workload.Cmd(t, slowed, "burn "+workload.Forever),
		"short sleeps":     napper,
	} {
		t.Run(name, func(t *testing.T) {
			attempt := func() (nsjail.Report, bool) {
				result := harness.Run(t, nsjail.Config{}, cmd)
				harness.WantVerdict(t, result.Report(), "wall_time_limit SIGKILL")
				if result.WallTime < limits.WallTime {
					t.Errorf("it ended after %v", result.WallTime)
				}
				return result.Report(), result.CPUTime <= 2*limits.WallTime
			}
			if _, ok := attempt(); !ok { // The supervisor may have been held up.
				harness.Usually(t, "an end within twice the limit in CPU time", attempt)
			}
		})
	}
}

func TestV9ASleeperEndsPromptlyUnderLoad(t *testing.T) {
	_, limits := crowdedLimits(t)
	// The name is made to look like the state of a thread that waits for a CPU.
	cmd := workload.Cmd(t, limits, "sleep "+workload.Forever)
	cmd.In[0].Name, cmd.Args[0] = "a) R b", "./a) R b"
	defer harness.WantDoneIn(t, limits.WallTime)()
	harness.WantVerdict(t, harness.Run(t, nsjail.Config{}, cmd).Report(), "wall_time_limit SIGKILL")
}

func TestV9TheHardDeadlineIsTheHostsFault(t *testing.T) {
	_, limits := crowdedLimits(t)
	limits.CPUWait = limits.WallTime / 2
	pool := harness.NewPool(t, nsjail.Config{}, 1)
	done := harness.WantDoneIn(t, limits.WallTime+limits.CPUWait)
	result, err := pool.Run(t.Context(), workload.Cmd(t, limits, "burn "+workload.Forever))
	done()
	wantOverloaded(t, result, err)
	harness.WantStdout(t, harness.RunIn(t, pool, harness.Shell("echo next")), "next\n")
}

func TestV9AContainersQuotaIsWaiting(t *testing.T) {
	tracker := harness.NewTracker(t)
	for _, dir := range tracker.Dirs {
		// Only one of these files exists. The control below shows that it was written.
		_ = os.WriteFile(filepath.Join(dir, "cpu.max"), []byte("10000"), 0)
		_ = os.WriteFile(filepath.Join(dir, "cpu.cfs_quota_us"), []byte("10000"), 0)
	}
	cmd := workload.Cmd(t, nsjail.Limits{WallTime: harness.Scaled(400)}, burn(100))
	harness.WantVerdict(t, harness.Run(t, tracker.Config(), cmd).Report(), "wall_time_limit")
	cmd.Limits.CPUWait = time.Minute
	harness.WantVerdict(t, harness.Run(t, tracker.Config(), cmd).Report(), "ok")
}

func TestV9WaitingForAPeerThatWaits(t *testing.T) {
	_, limits := crowdedLimits(t)
	// listen runs a program that sleeps until one that does the steps has ended.
	listen := func(steps string, asPeer bool) nsjail.Report {
		r, w, err := nsjail.Pipe()
		harness.NoError(t, err)
		defer r.Close()
		talker := workload.Cmd(t, nsjail.Limits{CPUSet: limits.CPUSet}, steps)
		listener := workload.Cmd(t, nsjail.Limits{WallTime: limits.WallTime, CPUWait: limits.CPUWait}, "drain /dev/stdin")
		talker.Stdout, listener.Stdin = w, r
		talkers, listeners := harness.NewSandbox(t, nsjail.Config{}), harness.NewSandbox(t, nsjail.Config{})
		defer talkers.Close()
		peer := harness.Start(t, talkers, talker)
		w.Close()
		if asPeer {
			listener.Peer = peer
		}
		return harness.RunIn(t, listeners, listener).Report()
	}
	harness.WantVerdict(t, listen(burn(150), false), "wall_time_limit")
	harness.WantVerdict(t, listen(burn(150), true), "ok")
	harness.WantVerdict(t, listen("sleep "+workload.Forever, true), "wall_time_limit")
}

func TestV9WaitingForTheCallerToTakeOutput(t *testing.T) {
	// run writes a megabyte to a reader that starts late.
	run := func(allowance, delay time.Duration) (nsjail.Result, error) {
		r, w := io.Pipe()
		defer r.Close()
		defer time.AfterFunc(delay, func() { _, _ = io.Copy(io.Discard, r) }).Stop() // The copy ends with the pipe.
		cmd := workload.Cmd(t, nsjail.Limits{WallTime: harness.Scaled(200), CPUWait: allowance}, "stdout 1000000")
		cmd.Stdout = w
		return nsjail.Run(t.Context(), nsjail.Config{}, cmd)
	}
	for allowance, want := range map[time.Duration]string{0: "wall_time_limit", time.Minute: "ok"} {
		result, err := run(allowance, harness.Scaled(1000))
		harness.NoError(t, err)
		harness.WantVerdict(t, result.Report(), want)
	}
	result, err := run(harness.Scaled(100), time.Hour)
	wantOverloaded(t, result, err)
}
