package judge

import (
	"bytes"
	"strings"
	"time"

	"github.com/jail/jail/internal/ending"
	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/internal/units"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

const maxMessage = 500

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// outcome judges how a solution ended. Accepted means only that it exited with 0:
// its output is yet to be checked.
func outcome(solution *runner.Program, run nsjail.Result, limits nsjail.Limits) TestResult {
	r := TestResult{CPUTimeMS: milliseconds(run.CPUTime), WallTimeMS: milliseconds(run.WallTime), PeakMemoryBytes: run.PeakMemory}
	r.countedWallTime = run.WallTime - run.CPUWait
	switch run.Status {
	case nsjail.OK:
		r.Verdict = Accepted
		return r
	case nsjail.CPUTimeLimit, nsjail.WallTimeLimit:
		r.Verdict = TimeLimit
	case nsjail.MemoryLimit:
		r.Verdict = MemoryLimit
	case nsjail.OutputLimit:
		r.Verdict = OutputLimit
	default:
		r.Verdict = RuntimeError
	}
	r.Message = ending.Describe(run, limits)
	if r.Verdict == RuntimeError {
		cause := lastLine(solution, run.Stderr)
		if run.Status != nsjail.ForbiddenSyscall && solution.MeansOutOfMemory(cause) {
			// The runtime ran out of memory before it reached the cgroup's limit.
			r.Verdict, r.Message = MemoryLimit, "out of memory"
			if limits.Memory > 0 {
				r.Message += " with a limit of " + units.FormatSize(limits.Memory)
			}
		}
		r.Message = withDetail(r.Message, cause)
		if note := ending.CutNote(run, limits); note != "" {
			r.Message += "; " + note
		}
	}
	return r
}

func withDetail(message, detail string) string {
	if detail == "" {
		return message
	}
	return message + ": " + detail
}

// lastLine returns the last line of a program's stderr above any stack trace,
// which is where runtimes name an exception.
func lastLine(of program, stderr []byte) string {
	return brief(toolchain.LastLine(toolchain.ProfileOf(of), stderr))
}

// brief shortens a program's output to fit in a message.
func brief(text []byte) string {
	text = bytes.TrimSpace(text)
	if len(text) > maxMessage {
		return strings.ToValidUTF8(string(text[:maxMessage]), "") + "..."
	}
	return string(text)
}
