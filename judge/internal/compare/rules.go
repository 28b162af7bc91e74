package compare

import (
	"bytes"
	"fmt"
	"math"

	"github.com/jail/jail/internal/units"
)

// Rules say what counts as equal. The zero value is the Kattis default: tokens
// are text, and ASCII case is ignored.
type Rules struct {
	CaseSensitive, SpaceSensitive bool
	// Numeric compares as numbers wherever the answer has one. Meeting either
	// tolerance is enough.
	Numeric            bool
	Absolute, Relative float64
}

// ParseFlags reads the arguments of the Kattis default validator.
func ParseFlags(flags []string) (r Rules, err error) {
	for i := 0; i < len(flags); i++ {
		switch flag := flags[i]; flag {
		case "case_sensitive":
			r.CaseSensitive = true
		case "space_change_sensitive":
			r.SpaceSensitive = true
		case "float_tolerance", "float_absolute_tolerance", "float_relative_tolerance":
			i++
			if i == len(flags) {
				return r, fmt.Errorf("%s needs a number after it", flag)
			}
			tolerance, ok := units.Decimal([]byte(flags[i]))
			if !ok || tolerance < 0 {
				return r, fmt.Errorf("%s needs a number such as 1e-6, not %q", flag, flags[i])
			}
			r.Numeric = true
			if flag != "float_relative_tolerance" {
				r.Absolute = tolerance
			}
			if flag != "float_absolute_tolerance" {
				r.Relative = tolerance
			}
		default:
			return r, fmt.Errorf("the default validator has no flag %q", flag)
		}
	}
	return r, nil
}

func (r Rules) equal(want, got *splitter) bool {
	if want.continued != got.continued {
		return false
	} else if bytes.Equal(want.piece, got.piece) {
		return true
	}
	if r.Numeric && want.whole() {
		if a, isNumber := units.Decimal(want.piece); isNumber {
			b, ok := units.Decimal(got.piece)
			return ok && got.whole() && math.Abs(b-a) <= max(r.Absolute, r.Relative*math.Abs(a))
		}
	}
	if r.CaseSensitive || len(want.piece) != len(got.piece) {
		return false
	}
	for i, c := range want.piece {
		if lower(c) != lower(got.piece[i]) {
			return false
		}
	}
	return true
}

func lower(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c | 0x20
	}
	return c
}
