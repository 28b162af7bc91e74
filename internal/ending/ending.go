// Package ending has the words for how a run ended, so that a program, a compiler
// and a checker are spoken of alike.
package ending

import (
	"cmp"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/units"
	"github.com/jail/jail/nsjail"
)

// Limit names the limit that ended a run, as in "memory limit of 64 MiB". It is empty
// if none did.
func Limit(run nsjail.Result, limits nsjail.Limits) string {
	switch run.Status {
	case nsjail.WallTimeLimit:
		return fmt.Sprint("wall time limit of ", limits.WallTime)
	case nsjail.CPUTimeLimit:
		return fmt.Sprint("CPU time limit of ", limits.CPUTime)
	case nsjail.MemoryLimit:
		return "memory limit of " + units.FormatSize(limits.Memory)
	case nsjail.OutputLimit:
		limit := "output limit of " + units.FormatSize(limits.Output)
		if run.Stream != "" {
			limit += " on " + run.Stream
		}
		return limit
	}
	return ""
}

// Describe says in a few words how a program ended.
func Describe(run nsjail.Result, limits nsjail.Limits) string {
	if limit := Limit(run, limits); limit != "" {
		return "over the " + limit
	}
	switch run.Status {
	case nsjail.ForbiddenSyscall:
		return strings.TrimSpace("forbidden system call " + run.Syscall)
	case nsjail.Signaled:
		return cmp.Or(unix.SignalName(run.Signal), fmt.Sprintf("signal %d", run.Signal))
	}
	return fmt.Sprint("exit code ", run.ExitCode)
}
