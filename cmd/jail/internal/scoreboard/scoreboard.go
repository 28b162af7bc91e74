// Package scoreboard shows verdicts to people: on a terminal, in a spreadsheet and on a
// web page. Nothing that a program or a problem chose reaches any of them unescaped.
package scoreboard

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jail/jail/judge"
	"github.com/jail/jail/nsjail"
)

// The parameters of the terminal's SGR sequence.
const (
	bold    = "1"
	faint   = "2"
	red     = "31"
	green   = "32"
	yellow  = "33"
	magenta = "35"
	cyan    = "36"
)

const (
	plainWidth        = 100
	redrawEvery       = 50 * time.Millisecond
	maxCompileLines   = 30
	maxCompileColumns = 400
	eraseLine         = "\r\x1b[K"
)

// A Board writes to one stream.
type Board struct {
	Header

	out      *bufio.Writer
	terminal bool
	width    int

	drawn  time.Time // when the progress line was last drawn; zero if there is none
	failed int
}

// New returns a Board for a terminal with so many columns. Zero gives plain text.
func New(w io.Writer, columns int) *Board {
	b := &Board{out: bufio.NewWriter(w), terminal: columns > 0, width: columns}
	if !b.terminal {
		b.width = plainWidth
	}
	return b
}

// Status puts text on the progress line.
func (b *Board) Status(text string) {
	if b.terminal {
		b.draw(clip(escape(text), b.width-1))
	}
}

// Progress draws the progress line. It suits [judge.Options] Progress.
func (b *Board) Progress(p judge.Progress) {
	solution, done, total := p.Solution, p.Done, p.Total
	if done == 1 {
		b.failed = 0
	}
	if p.Test.Verdict != judge.Accepted {
		b.failed++
	}
	if !b.terminal || done > 1 && time.Since(b.drawn) < redrawEvery {
		return
	}
	count, colour := fmt.Sprintf(" %d/%d ", done, total), green
	if b.failed > 0 {
		count, colour = count+fmt.Sprintf("(%d failed) ", b.failed), red
	}
	// A line that wraps could not be erased. Half the room allows for wide characters.
	cells := min(20, b.width/4)
	b.draw(b.bar(float64(done)/float64(total), cells, colour) + clip(count+escape(solution), max(len(count), (b.width-cells+len(count))/2-1)))
}

func (b *Board) draw(line string) {
	b.out.WriteString(eraseLine + line)
	b.out.Flush()
	b.drawn = time.Now()
}

// Clear removes the progress line.
func (b *Board) Clear() {
	if !b.drawn.IsZero() {
		b.draw("")
		b.drawn = time.Time{}
	}
}

func (b *Board) line(format string, args ...any) {
	b.out.WriteString(strings.TrimRight(fmt.Sprintf(format, args...), " ") + "\n")
}

func (b *Board) paint(style, text string) string {
	if !b.terminal || text == "" {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}

func colourOf(v judge.Verdict) string {
	switch v {
	case judge.Accepted:
		return green
	case judge.WrongAnswer:
		return red
	case judge.RuntimeError, judge.CompileError:
		return magenta
	case judge.JudgeError:
		return cyan
	case judge.Skipped:
		return faint
	}
	return yellow
}

func (b *Board) verdict(v judge.Verdict, width int) string {
	return b.paint(bold+";"+colourOf(v), string(v)) + strings.Repeat(" ", max(width-len(v), 0))
}

func (b *Board) bar(share float64, cells int, colour string) string {
	full := min(max(int(share*float64(cells)+0.5), 0), cells)
	return b.paint(colour, strings.Repeat("━", full)) + b.paint(faint, strings.Repeat("─", cells-full))
}

// timeBar shows CPU time against the limit. It is empty in plain text.
func (b *Board) timeBar(ms float64, limits nsjail.Limits) string {
	if !b.terminal || limits.CPUTime <= 0 {
		return ""
	}
	share, colour := ms/1000/limits.CPUTime.Seconds(), green
	if share >= 1 {
		colour = red
	} else if share >= 0.5 {
		colour = yellow
	}
	return b.bar(share, 10, colour) + " "
}

// compileOutput prints the first lines of a compiler's output, indented.
func (b *Board) compileOutput(text string) {
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	for _, line := range lines[:min(len(lines), maxCompileLines)] {
		b.line("    %s", clip(escape(strings.ReplaceAll(line, "\t", "    ")), maxCompileColumns))
	}
	if more := len(lines) - maxCompileLines; more > 0 {
		b.line("    %s", b.paint(faint, fmt.Sprintf("and %d more lines, which --json has", more)))
	}
}

func points(s judge.Score) string {
	if s.Max == 0 {
		return strconv.FormatFloat(s.Points, 'g', 8, 64)
	}
	return fmt.Sprintf("%.8g/%.8g", s.Points, s.Max)
}

// oneLine joins the lines of a message.
func oneLine(text string) string { return strings.ReplaceAll(text, "\n", "; ") }

// escape spells out whatever a terminal might act on.
func escape(text string) string { return escapeUnless(strconv.IsPrint, text) }

// readable is escape for a file. It also keeps the wide spaces and the joiners with which
// names are written in some scripts.
func readable(text string) string {
	return escapeUnless(func(r rune) bool { return strconv.IsGraphic(r) || r == '\u200c' || r == '\u200d' }, text)
}

func escapeUnless(keep func(rune) bool, text string) string {
	var out strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if keep(r) && (r != utf8.RuneError || size > 1) {
			out.WriteString(text[:size])
		} else {
			out.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		}
		text = text[size:]
	}
	return out.String()
}

func clip(text string, width int) string {
	if utf8.RuneCountInString(text) <= width {
		return text
	}
	return string([]rune(text)[:max(width-3, 0)]) + "..."
}
