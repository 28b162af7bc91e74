package scoreboard

import (
	"slices"

	"github.com/jail/jail/internal/units"
	"github.com/jail/jail/judge"
	"github.com/jail/jail/nsjail"
)

// The plot's measures, in pixels. Its labels lie left of the bars and beneath them.
const (
	plotLeft, plotTop     = 80.0, 10.0
	plotWidth, plotHeight = 800.0, 80.0
	plotFoot              = 20.0
	widestBar, lowestBar  = 40.0, 1.5
)

// limitMS is not positive if the CPU time is unlimited or not known.
func limitMS(limits nsjail.Limits) float64 { return float64(limits.CPUTime.Microseconds()) / 1000 }

// plot draws a bar for each test's CPU time, and a line at the limit.
func (p page) plot(m member) {
	limit, names := limitMS(m.Limits), p.columnNames()
	highest := max(limit, m.slowestMS, 1)
	step := min(plotWidth/float64(len(names)), widestBar)
	right, bottom := plotLeft+plotWidth, plotTop+plotHeight
	heightOf := func(ms float64) float64 { return max(plotHeight*ms/highest, lowestBar) }

	p.printf(`<svg viewBox="0 0 %g %g" role="img" aria-label="The CPU time of each test">`, right, bottom+plotFoot)
	// One path for each verdict keeps a page of 30,000 bars light.
	columns := p.columnsOf(m)
	for _, verdict := range verdictsOf(columns) {
		p.printf(`<path class="%s" d="`, verdict)
		for i, column := range columns {
			if column.verdict == verdict {
				p.printf("M%.1f %gv-%.1fh%.1fV%gz", plotLeft+step*float64(i), bottom, heightOf(column.ms), step*0.8, bottom)
			}
		}
		p.printf(`"/>`)
	}
	level := func(class string, y float64, label string) {
		p.printf(`<path class="%s" d="M%g %.1fH%.1f"/>`, class, plotLeft, y, right)
		p.printf(`<text class="end" x="%g" y="%.1f">%s</text>`, plotLeft-6, y+4, label)
	}
	level("axis", bottom+0.5, "0")
	if limit > 0 {
		level("limit", bottom-heightOf(limit), "limit "+units.FormatLimit(m.Limits.CPUTime))
	} else {
		level("axis", bottom-heightOf(highest), m.slowestText())
	}
	p.printf("<text x=\"%g\" y=\"%g\">CPU time by test: %s</text></svg>\n", plotLeft, bottom+15, spanOf(p.testNames))
}

// verdictsOf returns each verdict among the marks once.
func verdictsOf(marks []mark) (verdicts []judge.Verdict) {
	for _, m := range marks {
		if !slices.Contains(verdicts, m.verdict) {
			verdicts = append(verdicts, m.verdict)
		}
	}
	return verdicts
}
