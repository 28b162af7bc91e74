package nsjail

import (
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestVerdictPrecedence(t *testing.T) {
	const cpu, wall = time.Second, 2 * time.Second
	limits := Limits{CPUTime: cpu, WallTime: wall}
	killed := Result{ExitCode: -1, Signal: unix.SIGKILL}
	crashed := Result{ExitCode: -1, Signal: unix.SIGSEGV}
	overBoth := Result{ExitCode: -1, Signal: unix.SIGKILL, CPUTime: cpu + 1, WallTime: wall + 1}
	for _, c := range []struct {
		name   string
		result Result
		ending ending
		want   Status
	}{
		{"a clean exit", Result{}, ending{}, OK},
		{"exactly at both limits", Result{CPUTime: cpu, WallTime: wall}, ending{}, OK},
		{"exit(137)", Result{ExitCode: 137}, ending{}, NonzeroExit},
		{"a crash", crashed, ending{}, Signaled},
		{"its own SIGKILL", killed, ending{}, Signaled},

		{"only a child ran out of memory", Result{}, ending{oomKilled: true}, MemoryLimit},
		{"memory before all else", overBoth, ending{
			oomKilled: true, stoppedFor: ForbiddenSyscall, killedByCLI: true, overflowed: true, waitedOut: true, outputLost: true, contextEnded: true,
		}, MemoryLimit},

		{"a forbidden call, then an exit", Result{}, ending{stoppedFor: ForbiddenSyscall}, ForbiddenSyscall},
		{"stopped for CPU time as it exited", Result{}, ending{stoppedFor: CPUTimeLimit, overflowed: true}, CPUTimeLimit},
		{"the watchdog's reason before later ones", overBoth, ending{stoppedFor: WallTimeLimit, killedByCLI: true, overflowed: true}, WallTimeLimit},
		{"killed for its output", overBoth, ending{stoppedFor: OutputLimit, overflowed: true}, OutputLimit},
		{"killed by the context", overBoth, ending{stoppedFor: Canceled}, Canceled},
		{"an exit just before a cancel", Result{}, ending{stoppedFor: Canceled, contextEnded: true}, OK},
		{"a crash just before the deadline", crashed, ending{stoppedFor: WallTimeLimit}, Signaled},

		{"jail kill before the limits", overBoth, ending{killedByCLI: true, overflowed: true}, Canceled},
		{"output before time", overBoth, ending{overflowed: true}, OutputLimit},
		{"too much output, then an exit", Result{}, ending{overflowed: true}, OutputLimit},
		{"CPU time before wall time", overBoth, ending{}, CPUTimeLimit},
		{"an exit past the CPU time", Result{CPUTime: cpu + 1}, ending{}, CPUTimeLimit},
		{"an exit past the wall time", Result{ExitCode: 1, WallTime: wall + 1}, ending{outputLost: true, contextEnded: true}, WallTimeLimit},

		{"late only by waiting", Result{WallTime: 2 * wall, CPUWait: wall}, ending{}, OK},
		{"late even without waiting", Result{WallTime: 2*wall + 1, CPUWait: wall}, ending{waitedOut: true}, WallTimeLimit},
		{"killed by the init at the hard deadline", killed, ending{waitedOut: true}, overloaded},
		{"a crash at the hard deadline", crashed, ending{stoppedFor: overloaded, waitedOut: true}, Signaled},
		{"a writer blocked until the hard deadline", Result{}, ending{outputLost: true, waitedOut: true}, overloaded},

		{"a blocked writer", crashed, ending{outputLost: true}, WallTimeLimit},
		{"a blocked writer and a cancel", crashed, ending{outputLost: true, contextEnded: true}, Canceled},
	} {
		if got := verdict(c.result, limits, c.ending); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
	unlimited := Limits{CPUTime: Unlimited, WallTime: Unlimited}
	if got := verdict(Result{CPUTime: time.Hour, WallTime: time.Hour}, unlimited, ending{}); got != OK {
		t.Errorf("without limits: got %s", got)
	}
}
