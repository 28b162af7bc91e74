package scoreboard

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jail/jail/judge"
)

func varied(count int) judge.Result {
	r := judge.Result{Solution: `"tests":[`, Verdict: judge.WrongAnswer, Tests: []judge.TestResult{}, Score: &judge.Score{Points: 1}}
	for i := range count {
		t := judge.TestResult{
			Name: fmt.Sprint("secret/é", i), Verdict: judge.Accepted,
			CPUTimeMS: float64(i*i%100_003) / 1000, WallTimeMS: float64(i) / 1000, PeakMemoryBytes: int64(i) << 25,
		}
		if i%7 == 6 {
			t.Verdict, t.Message = judge.WrongAnswer, "<\xff\n"+strings.Repeat("x", i%600)
			t.Expected, t.Got = &judge.Excerpt{Token: fmt.Sprint("token", i)}, &judge.Excerpt{}
		}
		r.Tests = append(r.Tests, t)
	}
	return r
}

func TestATerminalGetsTheFirstFailuresAndAPipeEveryRow(t *testing.T) {
	r := varied(700)
	for columns, want := range map[int]int{0: 700, 80: maxRows/2 + 1} {
		var out strings.Builder
		if err := New(&out, columns).Table(r); err != nil {
			t.Fatal(err)
		}
		text := out.String()
		if got := strings.Count(text, "secret/"); got != want || strings.Count(text, "token") != maxExcerpts ||
			!strings.Contains(text, "600 of 700 passed, slowest 100 ms") || columns > 0 && !strings.Contains(text, "and 679 more") {
			t.Errorf("%d columns: %d rows in %.3000s", columns, got, text)
		}
	}
}
