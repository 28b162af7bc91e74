package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
)

// A bar is one contender's median, in milliseconds.
type bar struct {
	name  string
	value float64
	ours  bool
}

// drawChart writes the bars as an SVG file, shortest first.
func drawChart(file, title string, bars []bar) {
	const width, left, longest, top, row = 660, 170, 400, 44, 30
	slices.SortFunc(bars, func(a, b bar) int { return int(1000 * (a.value - b.value)) })
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="14">
<rect width="100%%" height="100%%" fill="white"/>
<text x="12" y="24" font-weight="bold">%s</text>
`, width, top+row*len(bars)+6, title)
	for i, b := range bars {
		y, length, colour := top+row*i, longest*b.value/bars[len(bars)-1].value, "#aab"
		if b.ours {
			colour = "#17c"
		}
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`, left-10, y+15, b.name)
		fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%.0f" height="20" fill="%s"/>`, left, y, length, colour)
		fmt.Fprintf(&svg, `<text x="%.0f" y="%d">%.1f ms</text>`+"\n", left+length+8, y+15, b.value)
	}
	check(os.WriteFile(file, []byte(svg.String()+"</svg>\n"), 0o644))
}
