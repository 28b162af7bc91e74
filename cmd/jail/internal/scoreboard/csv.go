package scoreboard

import (
	"encoding/csv"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/jail/jail/judge"
)

// WriteCSV writes a row for each solution. The columns are the same for every problem,
// but for those of its groups, which come last.
func (c *Class) WriteCSV(to io.Writer) error {
	// Without a byte order mark, Excel reads the file in the computer's old code page.
	if _, err := io.WriteString(to, "\uFEFF"); err != nil {
		return err
	}
	heading := []string{
		"solution", "verdict", "points", "max_points", "tests_passed", "tests_run",
		"slowest_cpu_ms", "cpu_limit_ms", "peak_memory_bytes", "failed_test", "message", "unexpected",
	}
	for _, name := range c.groups {
		heading = append(heading, textCell("points "+name))
	}
	rows := [][]string{heading}
	for _, m := range c.members {
		rows = append(rows, m.csvRow(c.groups))
	}
	w := csv.NewWriter(to)
	w.UseCRLF = true
	return w.WriteAll(rows)
}

// csvRow leaves a figure empty if there is none, so that it counts in no average.
func (m member) csvRow(groups []string) []string {
	var score judge.Score
	if m.Score != nil {
		score = *m.Score
	}
	hasRun, limit := m.run > 0, limitMS(m.Limits)
	row := []string{
		textCell(m.Solution), string(m.Verdict),
		numberCell(score.Points, m.Score != nil), numberCell(score.Max, score.Max != 0),
		strconv.Itoa(m.passed), strconv.Itoa(m.run),
		numberCell(m.slowestMS, hasRun), numberCell(limit, limit > 0), numberCell(float64(m.peakMemory), hasRun),
		textCell(m.failedTest), textCell(m.reason), textCell(m.Unexpected),
	}
	for _, name := range groups {
		cell := ""
		if i := slices.IndexFunc(score.Groups, func(g judge.Score) bool { return g.Name == name }); i >= 0 {
			cell = numberCell(score.Groups[i].Points, true)
		}
		row = append(row, cell)
	}
	return row
}

func numberCell(value float64, known bool) string {
	if !known {
		return ""
	}
	// Twelve digits hide the error of a sum such as 0.1 + 0.2.
	return strconv.FormatFloat(value, 'g', 12, 64)
}

// textCell puts text on one line, with an apostrophe before whatever could start a formula.
// That is also after a semicolon, at which the spreadsheets of many countries split a
// line, quoted or not.
func textCell(text string) string {
	parts := strings.Split(readable(oneLine(text)), ";")
	for i, part := range parts {
		if startsFormula(part) {
			parts[i] = "'" + part
		}
	}
	return strings.Join(parts, ";")
}

func startsFormula(text string) bool {
	// An import may strip spaces and quotes, and East Asian spreadsheets take the wide signs too.
	text = strings.TrimLeftFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '"' })
	return strings.IndexAny(text, "=+-@＝＋－＠") == 0
}
