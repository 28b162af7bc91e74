package nsjail

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jail/jail/cgroup"
)

// Unlimited lifts a limit or a size. Nothing else does: zero is the default.
const Unlimited = -1

// Limits bound one command, with all its threads and children together. A zero
// field is the default, and [Unlimited] lifts it.
type Limits struct {
	// WallTime is the time on the clock. Zero means 60 seconds.
	WallTime time.Duration
	// CPUWait is how long the program may wait for a CPU, or for the caller to take
	// its output, without that counting toward WallTime. What counts is then its
	// CPU time and its sleep, so that the status does not depend on the host's load.
	// A run that lasts WallTime and CPUWait together ends with [ErrOverloaded].
	// Zero means that WallTime is a hard limit, as it also is without a cgroup.
	CPUWait time.Duration
	// CPUTime is the time on all CPUs. Zero means no limit but WallTime.
	CPUTime time.Duration
	// Memory is in bytes, at least 1 MiB, and includes the files that the program
	// writes to a tmpfs. There is no swap. Zero means 512 MiB.
	Memory int64
	// Stack is the main thread's, in bytes. Zero means Memory, up to 1 GiB.
	Stack int64
	// Output is in bytes, for each stream. Zero means 64 MiB.
	Output int64
	// CPUs is a rate, at least 0.01: the program is slowed, never killed. Zero means 1.
	CPUs float64
	// CPUSet pins the program to a list of CPUs such as "0-1,4". Empty does not.
	CPUSet string
	// Pids counts processes and threads. Zero means 128.
	Pids int
	// OpenFiles is for each process. Zero means 1024.
	OpenFiles int
}

const (
	minMemory = 1 << 20
	minStack  = 64 << 10
	maxTime   = 100 * 365 * 24 * time.Hour
	maxPids   = 4 << 20
)

// WithDefaults returns the limits that are in force when l is given. Stack and
// OpenFiles stay zero, since their defaults are capped by the caller's hard limits.
func (l Limits) WithDefaults() Limits {
	l.WallTime = cmp.Or(l.WallTime, time.Minute)
	l.CPUTime = cmp.Or(l.CPUTime, Unlimited)
	l.Memory = cmp.Or(l.Memory, 512<<20)
	l.Output = cmp.Or(l.Output, 64<<20)
	l.CPUs = cmp.Or(l.CPUs, 1)
	l.Pids = cmp.Or(l.Pids, 128)
	return l
}

func (l Limits) check() error {
	var cpuset error
	if l.CPUSet != "" && !isCPUList(l.CPUSet) {
		cpuset = fmt.Errorf("CPU set %q must be a list such as 0-1,4", l.CPUSet)
	}
	return cmp.Or(
		checkRange("wall time limit", l.WallTime, 1, maxTime),
		checkRange("allowance for CPU wait", l.CPUWait, 1, maxTime),
		checkRange("CPU time limit", l.CPUTime, 1, maxTime),
		checkRange("memory limit in bytes", l.Memory, minMemory, 1<<62),
		checkRange("stack limit in bytes", l.Stack, minStack, 1<<62),
		checkSize("output limit", l.Output),
		checkRange("CPU rate", l.CPUs, 0.01, 100_000),
		checkRange("task limit", l.Pids, 1, maxPids),
		checkRange("open file limit", l.OpenFiles, 4, 1<<30),
		cpuset,
	)
}

func checkSize(what string, size int64) error { return checkRange(what+" in bytes", size, 1, 1<<62) }

func checkRange[T ~int | ~int64 | ~float64](what string, value, least, most T) error {
	switch {
	case value == 0 || value == Unlimited || value >= least && value <= most:
		return nil
	case value > most:
		return fmt.Errorf("the %s is %v: it must be at most %v, or unlimited", what, value, most)
	}
	return fmt.Errorf("the %s is %v: it must be at least %v", what, value, least)
}

// enforceable returns those of l that a leaf in parent can hold, and the names
// of the others with the reason for the first.
func (l Limits) enforceable(parent *cgroup.Parent, parentErr error) (enforced cgroup.Limits, unenforced []string, why error) {
	can := func(name string, wanted bool) bool {
		if !wanted {
			return false
		}
		err := parentErr
		if parent != nil {
			err = parent.Lacks(name)
		}
		if err != nil {
			unenforced = append(unenforced, name)
			why = cmp.Or(why, err)
		}
		return err == nil
	}
	if can("memory", l.Memory > 0) {
		enforced.Memory = l.Memory
		can("swap", true)
	}
	if can("cpus", l.CPUs > 0) {
		enforced.CPUs = l.CPUs
	}
	if can("cpuset", l.CPUSet != "") {
		enforced.CPUSet = l.CPUSet
	}
	if can("pids", l.Pids > 0) {
		enforced.Pids = l.Pids
	}
	can("cpu_time", l.CPUTime > 0)
	return enforced, unenforced, why
}

// rlimit chooses a resource limit, which cannot exceed the init's hard limit. A
// default is lowered to that, and a higher value that was asked for is an error.
func rlimit(what string, asked, fallback int64, hard uint64) (uint64, error) {
	switch {
	case asked == 0:
		return min(uint64(fallback), hard), nil
	case asked == Unlimited:
		return hard, nil
	case uint64(asked) > hard:
		return 0, fmt.Errorf("the %s of %d is above this process's hard limit of %d: lower it, or raise that with ulimit", what, asked, hard)
	}
	return uint64(asked), nil
}

// isCPUList reports whether text names at least one CPU, in numbers and rising ranges.
func isCPUList(text string) bool {
	parts := strings.FieldsFunc(text, func(r rune) bool { return r == ',' })
	for _, part := range parts {
		from, to, isRange := strings.Cut(part, "-")
		first, errFirst := strconv.ParseUint(from, 10, 32)
		last, errLast := strconv.ParseUint(to, 10, 32)
		if errFirst != nil || isRange && (errLast != nil || last < first) {
			return false
		}
	}
	return len(parts) > 0
}
