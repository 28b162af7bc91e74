package ruleset

import "math"

// An Op compares all 64 bits of an argument, unsigned.
type Op int

// The comparisons that libseccomp offers.
const (
	Equal Op = iota
	NotEqual
	Less
	LessOrEqual
	Greater
	GreaterOrEqual
	MaskedEqual
)

// A Condition tests one argument. The zero value holds when the first argument is 0.
type Condition struct {
	Arg   uint
	Op    Op
	Value uint64
	Mask  uint64 // for MaskedEqual: the bits that must equal Value
}

func (c Condition) holds(arg uint64) bool {
	switch c.Op {
	case NotEqual:
		return arg != c.Value
	case Less:
		return arg < c.Value
	case Greater:
		return arg > c.Value
	case MaskedEqual:
		return arg&c.Mask == c.Value
	}
	low, high := c.bounds()
	return low <= arg && arg <= high
}

// bounds returns a range outside which c never holds.
func (c Condition) bounds() (low, high uint64) {
	switch c.Op {
	case Equal:
		return c.Value, c.Value
	case Less:
		return 0, c.Value - 1
	case LessOrEqual:
		return 0, c.Value
	case Greater:
		return c.Value + 1, math.MaxUint64
	case GreaterOrEqual:
		return c.Value, math.MaxUint64
	case MaskedEqual:
		return c.Value, c.Value | ^c.Mask
	}
	return 0, math.MaxUint64
}

// excludes reports whether c and d surely cannot hold together.
func (c Condition) excludes(d Condition) bool {
	if c.Arg != d.Arg {
		return false
	}
	if c.Op == MaskedEqual && d.Op == MaskedEqual {
		return (c.Value^d.Value)&c.Mask&d.Mask != 0
	}
	cLow, cHigh := c.bounds()
	dLow, dHigh := d.bounds()
	low, high := max(cLow, dLow), min(cHigh, dHigh)
	return low > high || low == high && (!c.holds(low) || !d.holds(low))
}

func mayOverlap(a, b []Condition) bool {
	for _, c := range a {
		for _, d := range b {
			if c.excludes(d) {
				return false
			}
		}
	}
	return true
}
