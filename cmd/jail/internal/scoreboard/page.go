package scoreboard

import (
	"bufio"
	_ "embed"
	"fmt"
	"html"
	"io"
	"slices"
	"strings"

	"github.com/jail/jail/internal/units"
	"github.com/jail/jail/judge"
	"github.com/jail/jail/nsjail"
)

//go:embed page.css
var pageStyle string

// The policy forbids scripts and all loading, should any text ever get past the escaping.
const pageHead = `<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>%s</title>
<style>
%s</style>
`

// openFailures is how many of a solution's failed tests are shown without a click.
const openFailures = 3

// A page is a class on its way to HTML. Package html/template would do the escaping too,
// but its initialisers would slow down every start of jail.
type page struct {
	*Class
	out *bufio.Writer
	// testsPerColumn is above 1 if there are too many tests for each to have a column.
	testsPerColumn int
}

// markup is HTML that this package wrote, and that printf does not escape.
type markup string

// WriteHTML writes a page that needs no other file. The class must have had KeepTests.
func (c *Class) WriteHTML(to io.Writer) error {
	p := page{Class: c, out: bufio.NewWriter(to), testsPerColumn: max((len(c.testNames)+maxColumns-1)/maxColumns, 1)}
	p.printf(pageHead, c.Problem, markup(pageStyle))
	p.heading()
	p.grid()
	for i, m := range c.members {
		p.section(i, m)
	}
	return p.out.Flush()
}

// printf escapes every argument but numbers and markup, so that no caller can forget to.
func (p page) printf(format string, args ...any) {
	safe := slices.Clone(args)
	for i, arg := range args {
		switch arg.(type) {
		case int, float64, markup:
		default:
			safe[i] = html.EscapeString(readable(fmt.Sprint(arg)))
		}
	}
	fmt.Fprintf(p.out, format, safe...)
}

func (p page) heading() {
	p.printf("<h1>%s</h1>\n<p>%s, %s", p.Problem, counted(len(p.members), "solution"), counted(len(p.testNames), "test"))
	if limits, ok := p.commonLimits(); ok {
		p.printf(". %s", p.describeLimits(limits))
	}
	p.printf(".</p>\n<p>")
	for _, t := range p.tallies() {
		p.printf(`<span class="tally">%d `, t.count)
		p.badge(t.verdict)
		p.printf("</span> ")
	}
	p.printf("</p>\n")
}

// commonLimits returns the limits, if all solutions that were run had the same.
func (p page) commonLimits() (limits nsjail.Limits, ok bool) {
	for _, m := range p.members {
		if m.run == 0 {
			continue
		} else if ok && m.Limits != limits {
			return nsjail.Limits{}, false
		}
		limits, ok = m.Limits, true
	}
	return limits, ok
}

func counted(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprint(count, " ", noun)
}

func (p page) badge(v judge.Verdict) { p.printf(`<b class="badge %s">%s</b>`, v, v) }

// section shows one solution: its figures, its plot, and what went wrong.
func (p page) section(place int, m member) {
	p.printf("<section id=\"s%d\">\n<h2>", place+1)
	p.badge(m.Verdict)
	p.printf(" <bdi>%s</bdi> <a href=\"#r%d\">to the grid</a></h2>\n", m.Solution, place+1)
	if m.Unexpected != "" {
		p.printf("<p class=\"unexpected\">Not as expected: %s</p>\n", m.Unexpected)
	}
	if m.Message != "" {
		p.printf("<p>%s</p>\n", oneLine(m.Message))
	}
	if m.Score != nil {
		p.score(*m.Score)
	}
	if m.run > 0 {
		p.printf("<p>%d of %d passed, slowest %s, peak memory %s. ", m.passed, m.run, m.slowestText(), units.FormatSize(m.peakMemory))
		p.printf("<span class=\"faint\">Limits: %s.</span></p>\n", p.describeLimits(m.Limits))
		if m.slowestMS > 0 { // The outputs of an output-only problem take no time.
			p.plot(m)
		}
		p.failures(m)
	}
	p.compileOutput(m)
	p.printf("</section>\n")
}

func (p page) score(s judge.Score) {
	p.printf("<p>Score <b>%s</b>", points(s))
	for _, g := range s.Groups {
		p.printf(` <span class="group"><bdi>%s</bdi> %s</span>`, g.Name, points(g))
	}
	p.printf("</p>\n")
}

func (p page) failures(m member) {
	open := min(len(m.failures), openFailures)
	for _, t := range m.failures[:open] {
		p.failure(t)
	}
	failed := m.run - m.passed
	if failed == open {
		return
	}
	p.printf("<details><summary>%s</summary>\n", counted(failed-open, "more failed test"))
	for _, t := range m.failures[open:] {
		p.failure(t)
	}
	if unshown := failed - len(m.failures); unshown > 0 {
		p.printf("<p class=\"faint\">And %d more, which --json has.</p>\n", unshown)
	}
	p.printf("</details>\n")
}

func (p page) failure(t judge.TestResult) {
	p.printf(`<div class="failure">`)
	p.badge(t.Verdict)
	p.printf(" Test <b><bdi>%s</bdi></b>: %s", t.Name, noteOf(t))
	if t.Expected != nil && t.Got != nil {
		p.printf("<pre>")
		p.excerpt("expected", t.Expected)
		p.excerpt("got", t.Got)
		p.printf("</pre>")
	}
	p.printf("</div>\n")
}

func (p page) excerpt(label string, e *judge.Excerpt) {
	p.printf("<span class=\"faint\">%-9s</span>%s<mark class=\"%s\">%s</mark>%s\n", label, e.Before, label, tokenOf(e), e.After)
}

// compileOutput folds away the warnings of a solution that compiled.
func (p page) compileOutput(m member) {
	if m.CompileOutput == "" {
		return
	}
	state := markup("")
	if m.run == 0 {
		state = " open"
	}
	p.printf("<details%s><summary>The compiler's output</summary><pre>\n", state)
	for line := range strings.Lines(strings.ReplaceAll(m.CompileOutput, "\t", "    ")) {
		p.printf("%s\n", strings.TrimSuffix(line, "\n"))
	}
	p.printf("</pre></details>\n")
}
