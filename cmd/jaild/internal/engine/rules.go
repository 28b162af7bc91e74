package engine

import (
	"cmp"
	"time"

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

// The defaults, where the operator's limits are no lower.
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

// A Policy is what the operator allows a request.
type Policy struct {
	// Max holds the highest limits. Every field is required.
	Max Limits
	// MaxTests bounds a [Judge] request. It is required.
	MaxTests int
	// AllowHosts is what a program that asks for the network may reach. Nil refuses it.
	AllowHosts []string
}

// Resolve checks limits and fills in those that are zero.
func (p Policy) Resolve(l, defaults Limits) (Limits, error) {
	for _, f := range []struct {
		name               string
		value              *int64
		usual, least, most int64
	}{
		{"timeout_ms", &l.TimeoutMS, defaults.TimeoutMS, 1, p.Max.TimeoutMS},
		{"cpu_time_ms", &l.CPUTimeMS, defaults.CPUTimeMS, 1, p.Max.CPUTimeMS},
		{"memory_bytes", &l.MemoryBytes, defaults.MemoryBytes, MinMemory, p.Max.MemoryBytes},
		{"stack_bytes", &l.StackBytes, defaults.StackBytes, MinStack, p.Max.StackBytes},
		{"output_bytes", &l.OutputBytes, defaults.OutputBytes, 1, p.Max.OutputBytes},
		{"pids", &l.Pids, defaults.Pids, 1, p.Max.Pids},
	} {
		if *f.value != 0 && (*f.value < f.least || *f.value > f.most) {
			return l, invalid("limits.%s is %d, and must be between %d and %d", f.name, *f.value, f.least, f.most)
		}
		*f.value = cmp.Or(*f.value, min(f.usual, f.most))
	}
	return l, nil
}

// Sandbox converts resolved limits.
func (l Limits) Sandbox() nsjail.Limits {
	return nsjail.Limits{
		WallTime: time.Duration(l.TimeoutMS) * time.Millisecond, CPUTime: time.Duration(l.CPUTimeMS) * time.Millisecond,
		Memory: l.MemoryBytes, Stack: l.StackBytes, Output: l.OutputBytes, Pids: int(l.Pids),
	}
}

// withTimeFor gives limits that name only CPU time enough wall time to use it.
func (l Limits) withTimeFor(cpuTimeMS int64) Limits {
	l.TimeoutMS = max(l.TimeoutMS, 2*cpuTimeMS+1000)
	return l
}
