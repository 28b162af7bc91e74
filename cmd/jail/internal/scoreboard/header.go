package scoreboard

import (
	"strconv"
	"strings"

	"github.com/jail/jail/internal/units"
	"github.com/jail/jail/nsjail"
)

// A Header says what is shown above the verdicts, beside the CPU time and the memory.
type Header struct {
	// WallTime adds that limit. False leaves it out, for when it merely follows from
	// the CPU time.
	WallTime bool
	// Tolerance is left out if it is zero.
	Tolerance float64
}

func (h Header) describeLimits(l nsjail.Limits) string {
	text := "CPU time " + units.FormatLimit(l.CPUTime)
	if h.WallTime {
		text += ", wall time " + units.FormatLimit(l.WallTime)
	}
	text += ", memory " + units.FormatSize(l.Memory)
	if h.Tolerance != 0 {
		// People write 1e-6, and Go 1e-06.
		asWritten := strings.NewReplacer("e-0", "e-", "e+0", "e", "e+", "e")
		text += ", tolerance " + asWritten.Replace(strconv.FormatFloat(h.Tolerance, 'g', -1, 64))
	}
	return text
}
