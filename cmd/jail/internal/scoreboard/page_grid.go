package scoreboard

import (
	"slices"

	"github.com/jail/jail/judge"
)

// maxColumns bounds the tests of the page's grid and the bars of its plots.
const maxColumns = 200

// columnsOf returns a solution's marks, one for each column. Where tests share a column,
// it has the first failure and the longest time among them.
func (p page) columnsOf(m member) (columns []mark) {
	for marks := range slices.Chunk(m.marks, p.testsPerColumn) {
		column := mark{verdict: judge.Accepted}
		for _, test := range marks {
			if column.verdict == judge.Accepted {
				column.verdict = test.verdict
			}
			column.ms = max(column.ms, test.ms)
		}
		columns = append(columns, column)
	}
	return columns
}

func (p page) columnNames() (names []string) {
	for tests := range slices.Chunk(p.testNames, p.testsPerColumn) {
		names = append(names, spanOf(tests))
	}
	return names
}

// spanOf names the first and the last of some tests.
func spanOf(tests []string) string {
	if len(tests) == 1 {
		return tests[0]
	}
	return tests[0] + " to " + tests[len(tests)-1]
}

// grid shows solutions by tests, and beneath each test how many solutions failed it.
func (p page) grid() {
	names, scored := p.columnNames(), p.isScored()
	p.printf(`<div class="grid"><table><thead><tr><th>Solution<th>Verdict<th>Passed`)
	if scored {
		p.printf("<th>Score")
	}
	p.printf("<th>Slowest")
	for _, name := range names {
		p.printf(`<th class="test" title="%s"><span><bdi>%s</bdi></span>`, name, name)
	}
	p.printf("<th>Reason\n<tbody>\n")
	failed := make([]int, len(names))
	for place, m := range p.members {
		p.rowHead(place, m, scored)
		columns := p.columnsOf(m)
		for i, column := range columns {
			p.cell(column)
			if column.verdict != judge.Accepted {
				failed[i]++
			}
		}
		// The reason also takes the room of the tests that were not run.
		p.printf("<td class=\"cause\" colspan=\"%d\"><span>%s</span>\n", len(names)-len(columns)+1, oneLine(m.cause()))
	}
	p.gridFoot(failed, scored)
}

func (p page) rowHead(place int, m member, scored bool) {
	p.printf(`<tr id="r%d"><th><a href="#s%d" title="%s"><bdi>%s</bdi></a><td>`, place+1, place+1, m.Solution, m.Solution)
	p.badge(m.Verdict)
	if m.Unexpected != "" {
		p.printf(` <b class="unexpected" title="%s">!</b>`, m.Unexpected)
	}
	p.printf(`<td class="figure">%s`, m.passedText())
	if scored {
		p.printf(`<td class="figure">%s`, m.scoreText())
	}
	p.printf(`<td class="figure">%s`, m.slowestText())
}

// cell gives a failure a letter as well as a colour, for print and for the colour-blind.
func (p page) cell(column mark) {
	letter := column.verdict[:1]
	if column.verdict == judge.Accepted {
		letter = ""
	}
	p.printf(`<td class="%s" title="%s, %.0f ms">%s`, column.verdict, column.verdict, column.ms, letter)
}

func (p page) gridFoot(failed []int, scored bool) {
	p.printf("<tfoot><tr><th>Failed by<td><td><td>")
	if scored {
		p.printf("<td>")
	}
	for _, count := range failed {
		p.printf("<td><span>%d</span>", count)
	}
	p.printf("<td>\n</table></div>\n<p class=\"faint\">A plain cell is AC, and a letter is a verdict's first. A name leads to its details.")
	if p.testsPerColumn > 1 {
		p.printf(" Each column and each bar stands for %d tests, with their first failure and their longest time.", p.testsPerColumn)
	}
	p.printf("</p>\n")
}
