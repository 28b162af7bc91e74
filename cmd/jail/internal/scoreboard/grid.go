package scoreboard

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jail/jail/judge"
	"github.com/jail/jail/nsjail"
)

// A grid's cells are verdicts where those fit on a line, and otherwise letters.
type grid struct {
	*Board
	limits                   nsjail.Limits
	names                    []string
	nameWidth, cell, perLine int
}

// Grid shows solutions by tests, and marks those that are not as expected.
func (b *Board) Grid(results []judge.Result, limits nsjail.Limits) error {
	b.Clear()
	g := grid{Board: b, limits: limits, cell: 4}
	for _, r := range results {
		g.nameWidth = max(g.nameWidth, min(utf8.RuneCountInString(escape(r.Solution)), 48))
		for _, t := range r.Tests[min(len(g.names), len(r.Tests)):] {
			g.names = append(g.names, escape(t.Name))
		}
	}
	const fixed = 18 // the mark, the verdict and the time
	room := max(b.width-g.nameWidth-fixed, 10)
	g.perLine = len(g.names)
	if g.cell*len(g.names) > room {
		g.cell = 1
		g.perLine = min(room, len(g.names))
	}
	b.line("%s", b.paint(faint, b.describeLimits(limits)))
	if g.cell > 1 && len(g.names) > 0 {
		var numbers strings.Builder
		for i, name := range g.names {
			if !g.namesFitCells() {
				name = strconv.Itoa(i + 1)
			}
			fmt.Fprintf(&numbers, "%-4s", name)
		}
		b.line("%*s%s", g.nameWidth+fixed-1, "", b.paint(faint, strings.TrimSpace(numbers.String())))
	}
	differ, skipped := 0, 0
	for _, r := range results {
		g.row(r)
		if differs(r) {
			differ++
		} else if r.Verdict == judge.Skipped {
			skipped++
		}
	}
	g.legend()
	total := b.paint(bold+";"+green, fmt.Sprintf("%d as expected", len(results)-differ-skipped))
	if differ > 0 {
		total += ", " + b.paint(bold+";"+red, fmt.Sprintf("%d not", differ))
	}
	if skipped > 0 {
		total += fmt.Sprintf(", %d skipped", skipped)
	}
	b.line("%s", total)
	return b.out.Flush()
}

// differs reports whether a solution did not fare as expected.
func differs(r judge.Result) bool { return r.Unexpected != "" || r.Verdict == judge.JudgeError }

func (g grid) row(r judge.Result) {
	mark := " "
	if differs(r) {
		mark = g.paint(bold+";"+red, "!")
	}
	head := fmt.Sprintf("%s %-*s %s", mark, g.nameWidth, escape(r.Solution), g.verdict(r.Verdict, 3))
	if len(r.Tests) == 0 {
		g.line("%s", head)
	} else {
		head += fmt.Sprintf("%6.0f ms  ", r.Tests[slowestOf(r.Tests)].CPUTimeMS)
	}
	for tests := range slices.Chunk(r.Tests, max(g.perLine, 1)) {
		var cells strings.Builder
		for _, t := range tests {
			text := string(t.Verdict)
			if g.cell == 1 {
				text = strings.Replace(text[:1], "A", ".", 1)
			}
			cells.WriteString(g.paint(colourOf(t.Verdict), text) + strings.Repeat(" ", g.cell-len(text)))
		}
		g.line("%s%s", head, cells.String())
		head = strings.Repeat(" ", g.nameWidth+17)
	}
	notes := []string{r.Unexpected, r.Message}
	if i := slices.IndexFunc(r.Tests, func(t judge.TestResult) bool { return t.Verdict == r.Verdict }); differs(r) && i >= 0 && r.Verdict != judge.Accepted {
		notes = append(notes, r.Tests[i].Name+": "+r.Tests[i].Message)
	}
	if r.Score != nil {
		notes = append(notes, "score "+points(*r.Score))
	}
	if len(r.Tests) > 0 && r.Limits.CPUTime != g.limits.CPUTime {
		notes = append(notes, "its limits: "+g.describeLimits(r.Limits))
	}
	for _, note := range notes {
		if note != "" {
			g.line("    %s", escape(note))
		}
	}
	if differs(r) && len(r.Tests) == 0 && r.CompileOutput != "" {
		g.compileOutput(r.CompileOutput)
	}
}

// namesFitCells reports whether the tests' own names can head the columns.
func (g grid) namesFitCells() bool {
	return !slices.ContainsFunc(g.names, func(name string) bool { return len(name) >= g.cell })
}

func (g grid) legend() {
	g.line("")
	if g.cell > 1 && g.namesFitCells() {
		return
	} else if g.cell == 1 {
		g.line("%s", g.paint(faint, fmt.Sprintf("%d tests, %s to %s. A dot is AC, and a letter is a verdict's first.", len(g.names), g.names[0], g.names[len(g.names)-1])))
		return
	}
	line := ""
	for i, name := range g.names {
		item := fmt.Sprintf("%d %s", i+1, name)
		if line != "" && len(line)+len(item)+2 >= g.width {
			g.line("%s", g.paint(faint, line))
			line = ""
		}
		line = strings.TrimLeft(line+"  "+item, " ")
	}
	g.line("%s", g.paint(faint, line))
}
