package ruleset

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

const maxProbes = 1 << 20

// Probes returns arguments with which to check a translation of the rules for call: every
// combination of values on each side of its conditions.
func (p Policy) Probes(call string) ([]Args, error) {
	var byArg [len(Args{})][]Condition
	for _, r := range p.Rules {
		if r.Call == call {
			for _, c := range r.When {
				byArg[c.Arg] = append(byArg[c.Arg], c)
			}
		}
	}
	probes := []Args{{}}
	for arg, conditions := range byArg {
		// BPF compares an argument's halves separately, so they vary separately.
		highs, lows := halves(conditions, 32), halves(conditions, 0)
		if len(probes)*len(highs)*len(lows) > maxProbes {
			return nil, fmt.Errorf("the rules for %s are too intricate to verify: use fewer args", call)
		}
		var product []Args
		for _, probe := range probes {
			for _, high := range highs {
				for _, low := range lows {
					probe[arg] = uint64(high)<<32 | uint64(low)
					product = append(product, probe)
				}
			}
		}
		probes = product
	}
	return probes, nil
}

// halves returns values for one half of an argument, no two of which compare alike with all conditions.
func halves(conditions []Condition, shift int) []uint32 {
	candidates := []uint32{0}
	for _, c := range conditions {
		value, mask := uint32(c.Value>>shift), uint32(c.Mask>>shift)
		candidates = append(candidates, value, value+1, value-1, value^mask, value|^mask)
	}
	distinct := map[string]uint32{}
	for _, half := range candidates {
		var outcomes []byte
		for _, c := range conditions {
			tested := half
			if c.Op == MaskedEqual {
				tested &= uint32(c.Mask >> shift)
			}
			outcomes = append(outcomes, byte(cmp.Compare(tested, uint32(c.Value>>shift))))
		}
		distinct[string(outcomes)] = half
	}
	return slices.Sorted(maps.Values(distinct))
}
