package e2b

import (
	"cmp"
	"fmt"
	"math"

	"github.com/jail/jail/internal/units"
)

// An outputMeter counts what one request gets of each stream of a command or a cell.
type outputMeter[Stream comparable] struct {
	limit int64
	taken map[Stream]int64
	err   error // set once a stream has passed the limit
}

// newOutputMeter takes zero for no limit.
func newOutputMeter[Stream comparable](limit int64) *outputMeter[Stream] {
	return &outputMeter[Stream]{limit: cmp.Or(limit, math.MaxInt64), taken: map[Stream]int64{}}
}

// take returns how many of size bytes are within the limit.
func (m *outputMeter[Stream]) take(stream Stream, size int) int {
	allowed := min(int64(size), m.limit-m.taken[stream])
	m.taken[stream] += allowed
	if allowed < int64(size) {
		m.err = fmt.Errorf("the output passed the operator's limit of %s", units.FormatSize(m.limit))
	}
	return int(allowed)
}
