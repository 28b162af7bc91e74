package nsjail

import (
	"cmp"
	"encoding/json"
	"strconv"
	"syscall"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"
)

// A Status says how a run ended.
type Status string

// The ways in which a run ends.
const (
	OK               Status = "ok"                // the program exited with 0
	NonzeroExit      Status = "nonzero_exit"      // it exited with another code
	Signaled         Status = "signaled"          // a signal ended it, and no limit did
	WallTimeLimit    Status = "wall_time_limit"   // it ran past Limits.WallTime
	CPUTimeLimit     Status = "cpu_time_limit"    // it used more than Limits.CPUTime
	MemoryLimit      Status = "memory_limit"      // the kernel killed it, or a child, at Limits.Memory
	OutputLimit      Status = "output_limit"      // it wrote more than Limits.Output to a stream
	ForbiddenSyscall Status = "forbidden_syscall" // it made a call that the filter forbids
	Canceled         Status = "canceled"          // by the context, by Close or by `jail kill`
)

// A Result says how a program ended and what it used. It marshals to JSON as its [Report].
type Result struct {
	// Status is empty only beside an error.
	Status Status
	// ExitCode is the program's, so zero for success, or -1 if a signal ended it.
	ExitCode int
	// Signal is zero if the program exited.
	Signal syscall.Signal
	// Syscall names the call with ForbiddenSyscall, and is empty otherwise. It is
	// also empty on a host that leaves jail no seccomp listener, such as some WSL2.
	Syscall string
	// Stream is "stdout" or "stderr" with OutputLimit, for the one that passed the limit.
	// It is empty otherwise, and where both go to one writer or to a terminal.
	Stream string

	// CPUTime, WallTime and PeakMemory (in bytes) are the program's own, with all
	// its threads and children. They are zero only beside an error.
	CPUTime, WallTime time.Duration
	PeakMemory        int64
	// CPUWait estimates how much of WallTime did not count toward its limit. It is
	// zero without [Limits.CPUWait].
	CPUWait time.Duration
	// PidsLimitHit is false unless a fork or a thread was refused.
	PidsLimitHit bool

	// Stdout and Stderr are what was captured, and nil for a stream with a writer.
	Stdout, Stderr []byte
	// Files holds the files of [Cmd.Out] that have no Host, and then those of
	// [Cmd.Collect]. It is nil if there are none. It can be another command's In.
	Files []File
	// OmittedFiles names what [Cmd.Collect] chose and Files lacks: links, special and
	// unreadable files, and whatever is past its bounds. The list has the same bounds
	// on its names. Nil means none.
	OmittedFiles []string
	// RefusedHosts lists the first 100 HOST:PORT pairs that the proxy of
	// [Config.AllowHosts] refused. Nil means none.
	RefusedHosts []string
	// Unenforced names the limits that [Config.BestEffort] went without: memory,
	// swap, cpus, cpuset, pids, cpu_time. Nil means that all held.
	Unenforced []string
	// Explain lists up to 50 denials with [Config.Explain], the likeliest cause of a
	// failure first. Nil means none.
	Explain []Denial
	// Changes lists how the copy-on-write grants differ from the host after this command.
	// It is nil only if there is no such grant, or beside an error.
	Changes []Change
}

// A Report is the result object, as `jail run --json` prints it, and the type to
// decode that into. A field with no comment is zero when the [Result]'s is.
type Report struct {
	Status          Status   `json:"status"`
	ExitCode        *int     `json:"exit_code"` // nil if a signal ended the program
	Signal          *string  `json:"signal"`    // nil if it exited
	Syscall         string   `json:"syscall,omitempty"`
	CPUTimeMS       float64  `json:"cpu_time_ms"`
	WallTimeMS      float64  `json:"wall_time_ms"`
	PeakMemoryBytes int64    `json:"peak_memory_bytes"`
	Stdout          string   `json:"stdout"`
	StdoutBase64    []byte   `json:"stdout_base64,omitempty"` // nil if Stdout is UTF-8
	Stderr          string   `json:"stderr"`
	StderrBase64    []byte   `json:"stderr_base64,omitempty"` // nil if Stderr is UTF-8
	PidsLimitHit    bool     `json:"pids_limit_hit"`
	RefusedHosts    []string `json:"refused_hosts,omitempty"`
	Unenforced      []string `json:"unenforced,omitempty"`
	Explain         []Denial `json:"explain,omitempty"`
	Changes         []Change `json:"changes,omitzero"`
}

// Report returns the result object.
func (r Result) Report() Report {
	report := Report{
		Status: r.Status, Syscall: r.Syscall, PidsLimitHit: r.PidsLimitHit, RefusedHosts: r.RefusedHosts, Unenforced: r.Unenforced,
		CPUTimeMS: milliseconds(r.CPUTime), WallTimeMS: milliseconds(r.WallTime), PeakMemoryBytes: r.PeakMemory,
		Stdout: string(r.Stdout), StdoutBase64: unlessText(r.Stdout),
		Stderr: string(r.Stderr), StderrBase64: unlessText(r.Stderr),
		Explain: r.Explain, Changes: r.Changes,
	}
	if r.Signal == 0 {
		report.ExitCode = &r.ExitCode
	} else {
		report.Signal = new(cmp.Or(unix.SignalName(r.Signal), "SIG"+strconv.Itoa(int(r.Signal))))
	}
	return report
}

// MarshalJSON encodes the result object.
func (r Result) MarshalJSON() ([]byte, error) { return json.Marshal(r.Report()) }

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

func unlessText(output []byte) []byte {
	if utf8.Valid(output) {
		return nil
	}
	return output
}

// Usage is what a running program has used so far.
type Usage struct {
	// CPUTime and WallTime count from zero at its start.
	CPUTime, WallTime time.Duration
	// CPUWait is as in a [Result].
	CPUWait time.Duration
	// Memory is what it holds now, in bytes, less the cache of files on disk. It
	// and CPUTime are zero where [Config.BestEffort] went without a cgroup.
	Memory int64
}
