package scoreboard

import (
	"encoding/csv"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jail/jail/judge"
	"github.com/jail/jail/nsjail"
)

var oneSecond = nsjail.Limits{CPUTime: time.Second, Memory: 256 << 20}

// saying returns a class in which every text that a user or a program chooses is the given one.
func saying(text string) *Class {
	excerpt := &judge.Excerpt{Before: text, Token: text, After: text}
	c := &Class{Problem: text, KeepTests: true}
	c.Add(judge.Result{
		Solution: text, Verdict: judge.WrongAnswer, CompileOutput: text, Unexpected: text,
		Tests:  []judge.TestResult{{Name: text, Verdict: judge.WrongAnswer, Message: text, Expected: excerpt, Got: excerpt}},
		Score:  &judge.Score{Groups: []judge.Score{{Name: text}}},
		Limits: oneSecond,
	})
	c.Add(judge.Result{Solution: text, Verdict: judge.CompileError, CompileOutput: text})
	c.Add(judge.Result{Solution: text, Verdict: judge.JudgeError, Message: text})
	return c
}

func csvOf(t *testing.T, c *Class) string {
	t.Helper()
	var out strings.Builder
	if err := c.WriteCSV(&out); err != nil {
		t.Fatal(err)
	}
	text, marked := strings.CutPrefix(out.String(), "\uFEFF")
	if !marked {
		t.Error("there is no byte order mark")
	}
	return text
}

func pageOf(t *testing.T, c *Class) string {
	t.Helper()
	var out strings.Builder
	if err := c.WriteHTML(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestCSVHasTheFiguresAndEachGroup(t *testing.T) {
	var c Class
	c.Add(judge.Result{Solution: "broken.c", Verdict: judge.CompileError, CompileOutput: "In main:\na.c:1: error: no\nmore\n"})
	tenth := 0.1
	c.Add(judge.Result{
		Solution: "山田　太郎, \"Zoë\"", Verdict: judge.TimeLimit,
		Score: &judge.Score{Points: tenth + 0.2, Max: 100, Groups: []judge.Score{{Name: "easy", Points: 1.3}, {Name: "hard", Points: -1}}},
		Tests: []judge.TestResult{
			{Name: "1", Verdict: judge.Accepted, CPUTimeMS: 2, PeakMemoryBytes: 1 << 33},
			{Name: "2", Verdict: judge.TimeLimit, CPUTimeMS: 1000.5, Message: "too\nslow"},
			{Name: "3", Verdict: judge.WrongAnswer},
		},
		Limits: oneSecond,
	})
	want := "solution,verdict,points,max_points,tests_passed,tests_run,slowest_cpu_ms,cpu_limit_ms,peak_memory_bytes," +
		"failed_test,message,unexpected,points easy,points hard\r\n" +
		"broken.c,CE,,,0,0,,,,,a.c:1: error: no,,,\r\n" +
		"\"山田　太郎, \"\"Zoë\"\"\",TLE,0.3,100,1,3,1000.5,1000,8589934592,2,too; slow,,1.3,-1\r\n"
	if got := csvOf(t, &c); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func FuzzNoCellIsAFormula(f *testing.F) {
	for _, text := range []string{"=1+1", "+1", "-1+1", "@SUM(1)", " =1", "\t=1", "\r=1", "a\n=1", "a;=1", `a;"=1`, `",=1`, "＝1", "\u3000=1", "\xff"} {
		f.Add(text)
	}
	formula := regexp.MustCompile(`(^|[;\t\r\n])[\s\p{Zs}"]*[-=+@＝]`)
	f.Fuzz(func(t *testing.T, text string) {
		rows, err := csv.NewReader(strings.NewReader(csvOf(t, saying(text)))).ReadAll()
		if err != nil || len(rows) != 4 || slices.ContainsFunc(slices.Concat(rows...), formula.MatchString) {
			t.Errorf("got %q, %v", rows, err)
		}
	})
}

func FuzzTextAddsNoMarkup(f *testing.F) {
	for _, text := range []string{`<script>alert(1)</script>`, `"><img src=x>`, `' onclick='x`, "</title></pre></svg>", "%s%d", "\x00\x1b\xff\u202e"} {
		f.Add(text)
	}
	markupOnly := func(page string) string {
		return regexp.MustCompile(`[^<>"'\x00\x1b\x{202e}\x{fffd}]`).ReplaceAllString(page, "")
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.ContainsRune(text, '\ufffd') {
			t.Skip("the pattern cannot tell this character from a stray byte")
		}
		if page := pageOf(t, saying("x"+text)); markupOnly(page) != markupOnly(pageOf(t, saying("x"))) {
			t.Errorf("got %s", page)
		}
	})
}

func TestThePageShowsTimesAndDifferences(t *testing.T) {
	c := &Class{Header: Header{Tolerance: 1e-6}, KeepTests: true}
	c.Add(judge.Result{Solution: "a", Verdict: judge.WrongAnswer, Tests: []judge.TestResult{
		{Name: "1", Verdict: judge.Accepted, CPUTimeMS: 500},
		{Name: "2", Verdict: judge.WrongAnswer, CPUTimeMS: 250, Expected: &judge.Excerpt{Token: "<6>"}, Got: &judge.Excerpt{}},
	}, Limits: oneSecond})
	page := pageOf(t, c)
	for _, want := range []string{
		"tolerance 1e-6", `<td class="WA" title="WA, 250 ms">W`, `<mark class="expected">&lt;6&gt;</mark>`, `<mark class="got">(the end)</mark>`,
		// The limit is 80 pixels above the axis.
		`class="limit" d="M80 10.0`, `class="AC" d="M80.0 90v-40.0`, `class="WA" d="M120.0 90v-20.0`,
	} {
		if !strings.Contains(page, want) {
			t.Errorf("no %s in %s", want, page)
		}
	}
	if outside := regexp.MustCompile(`src=|href="[^#]|url\(|@import|<script|<link|%!`).FindString(page); outside != "" {
		t.Errorf("the page has %s", outside)
	}
}

func TestThePageStaysSmall(t *testing.T) {
	for _, size := range []struct{ solutions, tests, bytes int }{{300, 100, 5 << 20}, {2, 50_000, 200 << 10}} {
		c, r := &Class{KeepTests: true}, varied(size.tests)
		r.CompileOutput = strings.Repeat("warning\n", 10_000)
		for range size.solutions {
			c.Add(r)
		}
		page := pageOf(t, c)
		if len(page) > size.bytes || strings.Count(page, "<svg") != size.solutions || !strings.Contains(page, fmt.Sprint("secret/é", size.tests-1)) {
			t.Errorf("%+v: the page has %d bytes", size, len(page))
		}
	}
}

func TestTheSummaryEscapesAndCounts(t *testing.T) {
	var out strings.Builder
	if err := New(&out, 0).Summary(saying("\x1b[2J")); err != nil {
		t.Fatal(err)
	}
	want := `Solution       Passed  Score   Slowest  Reason
\x1b[2J   WA      0/1      0      0 ms  test \x1b[2J: \x1b[2J
\x1b[2J   CE                            \x1b[2J
\x1b[2J   JE                            \x1b[2J

3 solutions: 0 AC, 1 WA, 1 CE, 1 JE
`
	if out.String() != want {
		t.Errorf("got\n%s", out.String())
	}
}
