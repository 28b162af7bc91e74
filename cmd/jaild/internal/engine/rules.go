package engine

import (
	"cmp"
	"time"

	"github.com/jail/jail/internal/defaults"
	"github.com/jail/jail/internal/sandbox/egress"
	"github.com/jail/jail/nsjail"
)

// Limits are named after the flags of `jail run`, with their units. Zero is the default.
type Limits struct {
	TimeoutMS   int64 `json:"timeout_ms,omitempty"`
	CPUTimeMS   int64 `json:"cpu_time_ms,omitempty"`
	MemoryBytes int64 `json:"memory_bytes,omitempty"`
	StackBytes  int64 `json:"stack_bytes,omitempty"`
	OutputBytes int64 `json:"output_bytes,omitempty"`
	Pids        int64 `json:"pids,omitempty"`
}

// The default limits. [Rules.Resolve] lowers them to the operator's.
var (
	executeDefaults = Limits{TimeoutMS: 10_000, MemoryBytes: 256 << 20, OutputBytes: 1 << 20, Pids: 128}
	callDefaults    = Limits{TimeoutMS: 5_000, MemoryBytes: 128 << 20, OutputBytes: 1 << 20, Pids: 128}
)

// MinMemory is the least that a sandbox can have, and MinStack the least with
// which a program starts.
const (
	MinMemory = 1 << 20
	MinStack  = 128 << 10
)

// Rules are what the operator allows a request.
type Rules struct {
	// Max holds the highest limits. Every field is required.
	Max Limits
	// MaxCPUWait is every run's [nsjail.Limits.CPUWait]. Zero is the usual allowance
	// for the run's wall time.
	MaxCPUWait time.Duration
	// MaxTests bounds a [Judge] request. It is required.
	MaxTests int
	// AllowHosts is what a program that asks for the network may reach. Nil refuses it.
	AllowHosts []string
	// Relay is [nsjail.Config.Relay] for such a program.
	Relay bool
	// CallbackHosts are the hosts that a result may be sent to. Nil refuses callbacks.
	CallbackHosts egress.Grants
	// DeleteSubmissions lets Judge0's clients delete a submission that has ended.
	DeleteSubmissions bool
}

// Resolve refuses limits that are out of range, and fills in those that are zero
// from usual, lowered to the operator's maximum.
func (rules Rules) Resolve(l, usual Limits) (Limits, error) {
	for _, f := range []struct {
		name                string
		value               *int64
		byDefault, min, max int64
	}{
		{"timeout_ms", &l.TimeoutMS, usual.TimeoutMS, 1, rules.Max.TimeoutMS},
		{"cpu_time_ms", &l.CPUTimeMS, usual.CPUTimeMS, 1, rules.Max.CPUTimeMS},
		{"memory_bytes", &l.MemoryBytes, usual.MemoryBytes, MinMemory, rules.Max.MemoryBytes},
		{"stack_bytes", &l.StackBytes, usual.StackBytes, MinStack, rules.Max.StackBytes},
		{"output_bytes", &l.OutputBytes, usual.OutputBytes, 1, rules.Max.OutputBytes},
		{"pids", &l.Pids, usual.Pids, 1, rules.Max.Pids},
	} {
		if *f.value != 0 && (*f.value < f.min || *f.value > f.max) {
			return l, Invalidf("limits.%s is %d, and must be between %d and %d", f.name, *f.value, f.min, f.max)
		}
		*f.value = cmp.Or(*f.value, min(f.byDefault, f.max))
	}
	return l, nil
}

func (rules Rules) checkNetwork(wanted bool) error {
	if wanted && len(rules.AllowHosts) == 0 {
		return Invalid("the network is refused: the operator has granted no hosts")
	}
	return nil
}

// Sandbox converts resolved limits to those of a sandbox, in which waiting for a CPU
// does not count as wall time.
func (rules Rules) Sandbox(l Limits) nsjail.Limits {
	wallTime := time.Duration(l.TimeoutMS) * time.Millisecond
	return nsjail.Limits{
		WallTime: wallTime, CPUWait: cmp.Or(rules.MaxCPUWait, defaults.CPUWait(wallTime)), CPUTime: time.Duration(l.CPUTimeMS) * time.Millisecond,
		Memory: l.MemoryBytes, Stack: l.StackBytes, Output: l.OutputBytes, Pids: int(l.Pids),
	}
}

// withWallTimeFor raises a default timeout, so that a request which sets only its
// CPU time can use all of it.
func (l Limits) withWallTimeFor(cpuTimeMS int64) Limits {
	l.TimeoutMS = max(l.TimeoutMS, 2*cpuTimeMS+1000)
	return l
}
