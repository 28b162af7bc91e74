package scoreboard

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/jail/jail/internal/units"
	"github.com/jail/jail/judge"
	"github.com/jail/jail/nsjail"
)

const (
	// With more tests than this, a terminal is shown only the first failures and the
	// slowest test.
	maxRows     = 40
	maxExcerpts = 3
)

// Table shows one solution, with a row for each test.
func (b *Board) Table(r judge.Result) error {
	b.Clear()
	b.line("%s", b.paint(bold, escape(r.Solution)))
	if len(r.Tests) > 0 {
		b.line("  %s", b.paint(faint, b.describeLimits(r.Limits)))
	}
	if len(r.Tests) == 0 && r.CompileOutput != "" {
		b.compileOutput(r.CompileOutput)
	}
	shown := r.Tests
	if b.terminal && len(shown) > maxRows {
		shown = highlights(r.Tests)
	}
	nameWidth := 0
	for _, t := range shown {
		nameWidth = max(nameWidth, min(utf8.RuneCountInString(escape(t.Name)), 40))
	}
	excerpts := 0
	for _, t := range shown {
		b.row(t, nameWidth, r.Limits)
		if t.Expected != nil && excerpts < maxExcerpts {
			b.excerpt("expected", t.Expected, green)
			b.excerpt("got", t.Got, red)
			excerpts++
		}
	}
	if hidden := len(r.Tests) - len(shown); hidden > 0 {
		b.line("  %s", b.paint(faint, fmt.Sprintf("and %d more tests, which --json or a pipe gets", hidden)))
	}
	if r.Score != nil {
		for _, g := range r.Score.Groups {
			b.line("  %-*s  score %s", nameWidth, escape(g.Name), points(g))
		}
	}
	b.line("%s  %s\n", b.verdict(r.Verdict, 0), summary(r))
	return b.out.Flush()
}

// highlights returns the first failures and the slowest test, in their order.
func highlights(tests []judge.TestResult) (chosen []judge.TestResult) {
	slowest := slowestOf(tests)
	for i, t := range tests {
		if i == slowest || t.Verdict != judge.Accepted && len(chosen) < maxRows/2 {
			t.Message = cmp.Or(t.Message, "the slowest")
			chosen = append(chosen, t)
		}
	}
	return chosen
}

// slowestOf returns the index of the first test that took the most CPU time.
func slowestOf(tests []judge.TestResult) (slowest int) {
	for i, t := range tests {
		if t.CPUTimeMS > tests[slowest].CPUTimeMS {
			slowest = i
		}
	}
	return slowest
}

func (b *Board) row(t judge.TestResult, nameWidth int, limits nsjail.Limits) {
	figures := fmt.Sprintf("%7.0f ms %s%9s", t.CPUTimeMS, b.timeBar(t.CPUTimeMS, limits), units.FormatSize(t.PeakMemoryBytes))
	row := fmt.Sprintf("  %-*s  %s%s", nameWidth, escape(t.Name), b.verdict(t.Verdict, 3), figures)
	message := escape(noteOf(t))
	const fixed = 40 // the row's other columns
	if room := b.width - nameWidth - fixed; !b.terminal || utf8.RuneCountInString(message) <= room {
		b.line("%s  %s", row, message)
	} else if t.Verdict == judge.Accepted {
		b.line("%s  %s", row, clip(message, room))
	} else {
		b.line("%s\n      %s", row, message)
	}
}

// noteOf returns a test's message on one line, after any points that its checker gave.
func noteOf(t judge.TestResult) string {
	if t.Points == nil {
		return oneLine(t.Message)
	}
	score := "score " + points(judge.Score{Points: *t.Points})
	if t.Message == "" {
		return score
	}
	return score + ", " + oneLine(t.Message)
}

func (b *Board) excerpt(label string, e *judge.Excerpt, colour string) {
	token := escape(tokenOf(e))
	b.line("      %s %s%s%s", b.paint(faint, fmt.Sprintf("%-9s", label+":")), escape(e.Before), b.paint(bold+";"+colour, token), escape(e.After))
}

func tokenOf(e *judge.Excerpt) string { return cmp.Or(e.Token, "(the end)") }

func summary(r judge.Result) string {
	var parts []string
	if r.Message != "" {
		parts = append(parts, escape(r.Message))
	} else if r.Verdict == judge.CompileError {
		parts = append(parts, "it does not compile")
	}
	if len(r.Tests) > 0 {
		passed := 0
		for _, t := range r.Tests {
			if t.Verdict == judge.Accepted {
				passed++
			}
		}
		parts = append(parts, fmt.Sprintf("%d of %d passed, slowest %.0f ms", passed, len(r.Tests), r.Tests[slowestOf(r.Tests)].CPUTimeMS))
	}
	if r.Score != nil {
		parts = append(parts, "score "+points(*r.Score))
	}
	return strings.Join(parts, ", ")
}
