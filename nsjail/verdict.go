package nsjail

import (
	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/overrun"
)

// overloaded is the status of a run that reached its hard deadline because it had
// to wait. Callers get an [ErrOverloaded] instead.
const overloaded Status = "overloaded"

// An ending is what is known about the end of a run, beyond its Result's figures.
type ending struct {
	oomKilled    bool   // it ran out of memory under its own limit
	stoppedFor   Status // why the watchdog sent SIGKILL; empty if it did not
	killedByCLI  bool   // `jail kill` ended it
	overflowed   bool   // an output passed its limit
	waitedOut    bool   // it had an allowance for waiting, and reached its hard deadline
	outputLost   bool   // the caller's writers did not take all the output in time
	contextEnded bool   // the caller's context ended, or the Sandbox or Pool was closed
}

// verdict chooses the status of a run. The cases are in order of precedence.
func verdict(r Result, limits Limits, e ending) Status {
	switch {
	case e.oomKilled:
		return MemoryLimit
	case e.stoppedFor == ForbiddenSyscall || e.stoppedFor == CPUTimeLimit:
		return e.stoppedFor
	case e.stoppedFor != "" && r.Signal == unix.SIGKILL:
		return e.stoppedFor
	case e.killedByCLI:
		return Canceled
	case e.overflowed:
		return OutputLimit
	case overrun.Passed(r.CPUTime, limits.CPUTime):
		return CPUTimeLimit
	case overrun.Passed(r.WallTime-r.CPUWait, limits.WallTime):
		return WallTimeLimit
	case e.outputLost && e.contextEnded:
		return Canceled
	case e.waitedOut && (e.outputLost || r.Signal == unix.SIGKILL):
		return overloaded
	case e.outputLost:
		return WallTimeLimit
	case r.Signal != 0:
		return Signaled
	case r.ExitCode != 0:
		return NonzeroExit
	}
	return OK
}
