package scoreboard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/jail/jail/judge"
)

// maxFailures is how many failed tests of a solution the page explains.
const maxFailures = 20

// A Class collects what the summary, the CSV file and the page show of many solutions.
type Class struct {
	Header
	// Problem is the page's title.
	Problem string
	// KeepTests keeps a little of every test, which only the page needs.
	KeepTests bool

	members   []member
	testNames []string // only with KeepTests
	groups    []string // the names of those that any solution has a score for
	// scoredTests is how many tests a solution with a score has run. It is zero while none has one.
	scoredTests int
}

// A member is one solution of a class.
type member struct {
	// Result has no Tests, and only the start of the compiler's output.
	judge.Result
	run, passed int
	slowestMS   float64
	peakMemory  int64
	// The first failed test that has the solution's verdict, and the reason for that verdict.
	failedTest, reason string

	// These are nil without KeepTests.
	marks    []mark
	failures []judge.TestResult
}

// A mark is what the grid and the plot show of a test.
type mark struct {
	verdict judge.Verdict
	ms      float64
}

// Add appends a solution.
func (c *Class) Add(r judge.Result) {
	m := member{Result: r, run: len(r.Tests)}
	m.Tests = nil
	m.CompileOutput = firstLines(r.CompileOutput)
	m.failedTest, m.reason = causeOf(r)
	for _, t := range r.Tests {
		if t.Verdict == judge.Accepted {
			m.passed++
		}
		m.slowestMS = max(m.slowestMS, t.CPUTimeMS)
		m.peakMemory = max(m.peakMemory, t.PeakMemoryBytes)
	}
	if c.KeepTests {
		c.keepTests(&m, r.Tests)
	}
	if r.Score != nil {
		for _, g := range r.Score.Groups {
			if !slices.Contains(c.groups, g.Name) {
				c.groups = append(c.groups, g.Name)
			}
		}
	}
	c.members = append(c.members, m)
	toScore := c.members[len(c.members)-1:]
	if r.Score != nil && c.scoredTests == 0 {
		c.scoredTests = m.run
		toScore = c.members
	}
	for i := range toScore {
		c.scoreByTests(&toScore[i])
	}
}

// scoreByTests is for a problem that only its checker makes a scored one, with a point for
// each test. A solution whose tests were all plainly right or wrong comes with no score,
// and would seem to have earned less than one that is partly correct.
func (c *Class) scoreByTests(m *member) {
	if c.isScored() && m.Score == nil && m.run == c.scoredTests && m.Verdict != judge.JudgeError {
		m.Score = &judge.Score{Points: float64(m.passed), Max: float64(m.run)}
	}
}

func (c *Class) keepTests(m *member, tests []judge.TestResult) {
	m.marks = make([]mark, len(tests))
	for i, t := range tests {
		m.marks[i] = mark{t.Verdict, t.CPUTimeMS}
		if i == len(c.testNames) {
			c.testNames = append(c.testNames, t.Name)
		}
		if t.Verdict != judge.Accepted && len(m.failures) < maxFailures {
			m.failures = append(m.failures, t)
		}
	}
}

// causeOf says in one line why a solution was not accepted, and on which test if on any.
func causeOf(r judge.Result) (test, reason string) {
	i := slices.IndexFunc(r.Tests, func(t judge.TestResult) bool { return t.Verdict == r.Verdict })
	switch {
	case r.Verdict == judge.Accepted:
		return "", r.Message
	case i >= 0:
		return r.Tests[i].Name, cmp.Or(r.Message, noteOf(r.Tests[i]))
	case r.Verdict == judge.CompileError:
		return "", cmp.Or(r.Message, firstError(r.CompileOutput), "it does not compile")
	}
	return "", r.Message
}

// firstError picks the line of a compiler's output that most likely names the fault.
func firstError(output string) string {
	output = strings.TrimSpace(output)
	chosen, _, _ := strings.Cut(output, "\n")
	for line := range strings.Lines(output) {
		lower := strings.ToLower(line)
		if strings.Contains(lower, "error:") || strings.Contains(lower, "error[") || strings.Contains(lower, "undefined reference") {
			chosen = line
			break
		}
	}
	return strings.Clone(clip(strings.TrimSpace(chosen), maxCompileColumns))
}

// firstLines returns as much of a compiler's output as a person will read, in memory of its own.
func firstLines(output string) string {
	var kept strings.Builder
	count := 0
	for line := range strings.Lines(output) {
		count++
		if count <= maxCompileLines {
			kept.WriteString(clip(strings.TrimRight(line, "\n"), maxCompileColumns) + "\n")
		}
	}
	if count > maxCompileLines {
		fmt.Fprintf(&kept, "and %d more lines, which --json has\n", count-maxCompileLines)
	}
	return kept.String()
}

// A tally is how many solutions have a verdict.
type tally struct {
	verdict judge.Verdict
	count   int
}

// tallies lists AC first, and then the commoner verdicts.
func (c *Class) tallies() []tally {
	all := []tally{{verdict: judge.Accepted}}
	for _, m := range c.members {
		i := slices.IndexFunc(all, func(t tally) bool { return t.verdict == m.Verdict })
		if i < 0 {
			i = len(all)
			all = append(all, tally{verdict: m.Verdict})
		}
		all[i].count++
	}
	slices.SortStableFunc(all[1:], func(a, b tally) int { return b.count - a.count })
	return all
}

func (c *Class) isScored() bool { return c.scoredTests > 0 }

// passedText is empty if no test was run.
func (m member) passedText() string {
	if m.run == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d", m.passed, m.run)
}

// slowestText is empty if no test was run.
func (m member) slowestText() string {
	if m.run == 0 {
		return ""
	}
	return fmt.Sprintf("%.0f ms", m.slowestMS)
}

// scoreText is empty if there is no score.
func (m member) scoreText() string {
	if m.Score == nil {
		return ""
	}
	return points(*m.Score)
}

// cause is the reason for the verdict, after the name of the test that gave it.
func (m member) cause() string {
	if m.failedTest == "" {
		return m.reason
	}
	return "test " + m.failedTest + ": " + m.reason
}
