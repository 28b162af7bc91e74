package nsjail

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestSwapMapMapsEveryIDOnce(t *testing.T) {
	const last = 1<<32 - 2
	ids := []int{0, 1, 2, 1000, firstProgramID, last - 1, last}
	for _, a := range ids {
		for _, b := range ids {
			var ranges [][3]int
			total := 0
			for line := range strings.Lines(swapMap(a, b)) {
				var r [3]int
				if _, err := fmt.Sscan(line, &r[0], &r[1], &r[2]); err != nil || r[2] < 1 {
					t.Fatalf("%d and %d: line %q: %v", a, b, line, err)
				}
				ranges, total = append(ranges, r), total+r[2]
			}
			for _, id := range ids {
				want, exchanged := map[int]int{a: b, b: a}[id]
				if !exchanged {
					want = id
				}
				i := slices.IndexFunc(ranges, func(r [3]int) bool { return id >= r[0] && id < r[0]+r[2] })
				if i < 0 || ranges[i][1]+id-ranges[i][0] != want || total != last+1 {
					t.Fatalf("%d and %d: %v does not map %d to %d alone", a, b, ranges, id, want)
				}
			}
		}
	}
}
