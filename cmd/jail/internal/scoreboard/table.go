package scoreboard

import (
	"cmp"
	"fmt"
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/jail/jail/internal/units"
	"github.com/jail/jail/judge"
	"github.com/jail/jail/nsjail"
)

const (
	// A terminal is shown no more rows than this, and then the failures and the
	// slowest test come first.
	maxRows     = 40
	maxExcerpts = 3
)

// Table shows one solution, whose tests are rows.
func (b *Board) Table(r judge.Result, rows *Rows, limits nsjail.Limits) error {
	b.Clear()
	b.line("%s\n  %s", b.paint(bold, escape(r.Solution)), b.paint(faint, b.describeLimits(limits)))
	if rows.count == 0 && r.CompileOutput != "" {
		b.text(r.CompileOutput)
	}
	nameWidth, hidden := 0, rows.count
	for t := range b.shown(rows) {
		nameWidth, hidden = max(nameWidth, min(utf8.RuneCountInString(escape(t.Name)), 40)), hidden-1
	}
	for t := range b.shown(rows) {
		if b.row(t, nameWidth, limits); t.Expected != nil {
			b.excerpt("expected", t.Expected, green)
			b.excerpt("got", t.Got, red)
		}
	}
	if hidden > 0 {
		b.line("  %s", b.paint(faint, fmt.Sprintf("and %d more tests, which --json or a pipe gets", hidden)))
	}
	if r.Score != nil {
		for _, g := range r.Score.Groups {
			b.line("  %-*s  score %s", nameWidth, escape(g.Name), points(g))
		}
	}
	b.line("%s  %s\n", b.verdict(r.Verdict, 0), summary(r, rows))
	return b.out.Flush()
}

func (b *Board) shown(rows *Rows) iter.Seq[judge.TestResult] {
	return func(yield func(judge.TestResult) bool) {
		count := 0
		for i, t := range rows.All() {
			if b.fancy && rows.count > maxRows {
				if i != rows.slowest && (t.Verdict == judge.Accepted || count >= maxRows/2) {
					continue
				}
				t.Message = cmp.Or(t.Message, "the slowest")
			}
			if count++; !yield(t) {
				return
			}
		}
	}
}

func (b *Board) row(t judge.TestResult, nameWidth int, limits nsjail.Limits) {
	figures := fmt.Sprintf("%7.0f ms %s%9s", t.CPUTimeMS, b.timeBar(t.CPUTimeMS, limits), units.FormatSize(t.PeakMemoryBytes))
	row := fmt.Sprintf("  %-*s  %s%s", nameWidth, escape(t.Name), b.verdict(t.Verdict, 3), figures)
	message := escape(strings.ReplaceAll(t.Message, "\n", "; "))
	const fixed = 40 // the row's other columns
	if room := b.width - nameWidth - fixed; !b.fancy || utf8.RuneCountInString(message) <= room {
		b.line("%s  %s", row, message)
	} else if t.Verdict == judge.Accepted {
		b.line("%s  %s", row, clip(message, room))
	} else {
		b.line("%s\n      %s", row, message)
	}
}

func (b *Board) excerpt(label string, e *judge.Excerpt, colour string) {
	token := escape(e.Token)
	if token == "" {
		token = "(the end)"
	}
	b.line("      %s %s%s%s", b.paint(faint, fmt.Sprintf("%-9s", label+":")), escape(e.Before), b.paint(bold+";"+colour, token), escape(e.After))
}

func summary(r judge.Result, rows *Rows) string {
	var parts []string
	if r.Message != "" {
		parts = append(parts, escape(r.Message))
	} else if r.Verdict == judge.CompileError {
		parts = append(parts, "it does not compile")
	}
	if rows.count > 0 {
		parts = append(parts, fmt.Sprintf("%d of %d passed, slowest %.0f ms", rows.passed, rows.count, rows.slowestMS))
	}
	if r.Score != nil {
		parts = append(parts, "score "+points(*r.Score))
	}
	return strings.Join(parts, ", ")
}
