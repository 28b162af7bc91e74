package scoreboard

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Summary shows a line for each solution of a class, and how many have each verdict.
func (b *Board) Summary(c *Class) error {
	b.Clear()
	const widestName, verdictWidth, leastRoom = 80, 3, 40
	nameWidth, passedWidth, scoreWidth := len("Solution"), len("Passed"), len("Score")
	for _, m := range c.members {
		nameWidth = max(nameWidth, min(utf8.RuneCountInString(escape(m.Solution)), widestName))
		passedWidth = max(passedWidth, len(m.passedText()))
		scoreWidth = max(scoreWidth, len(m.scoreText()))
	}
	scored := c.isScored()
	figures := func(passed, score, slowest string) string {
		if !scored {
			return fmt.Sprintf("%*s %9s", passedWidth, passed, slowest)
		}
		return fmt.Sprintf("%*s  %*s %9s", passedWidth, passed, scoreWidth, score, slowest)
	}
	heading := fmt.Sprintf("%-*s  %*s  %s  ", nameWidth, "Solution", verdictWidth, "", figures("Passed", "Score", "Slowest"))
	b.line("%s", b.paint(faint, heading+"Reason"))
	for _, m := range c.members {
		cause := clip(escape(oneLine(m.cause())), max(b.width-len(heading), leastRoom))
		b.line("%-*s  %s  %s  %s", nameWidth, escape(m.Solution), b.verdict(m.Verdict, verdictWidth), figures(m.passedText(), m.scoreText(), m.slowestText()), cause)
	}
	var counts []string
	for _, t := range c.tallies() {
		counts = append(counts, fmt.Sprintf("%d %s", t.count, b.verdict(t.verdict, 0)))
	}
	b.line("\n%d solutions: %s", len(c.members), strings.Join(counts, ", "))
	return b.out.Flush()
}
