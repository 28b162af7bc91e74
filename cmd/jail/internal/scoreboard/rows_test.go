package scoreboard

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/jail/jail/judge"
	"github.com/jail/jail/nsjail"
)

func varied(count int) (r judge.Result, rows *Rows) {
	r = judge.Result{Solution: `"tests":[`, Verdict: judge.WrongAnswer, Tests: []judge.TestResult{}, Score: &judge.Score{Points: 1}}
	rows = new(Rows)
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
		rows.Add(t)
	}
	return r, rows
}

func TestJSONIsTheResultsOwn(t *testing.T) {
	for _, count := range []int{0, 1, 5000} {
		r, rows := varied(count)
		var got, want bytes.Buffer
		encoder := json.NewEncoder(&want)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(r); err != nil {
			t.Fatal(err)
		}
		if err := New(&got, 0).JSON(r, rows); err != nil || got.String() != want.String() {
			t.Errorf("%d tests: %v\ngot  %.500s\nwant %.500s", count, err, &got, &want)
		}
	}
}

func TestATerminalGetsTheFirstFailuresAndAPipeEveryRow(t *testing.T) {
	r, rows := varied(700)
	for columns, want := range map[int]int{0: 700, 80: maxRows/2 + 1} {
		var out strings.Builder
		if err := New(&out, columns).Table(r, rows, nsjail.Limits{}); err != nil {
			t.Fatal(err)
		}
		text := out.String()
		if got := strings.Count(text, "secret/"); got != want || strings.Count(text, "token") != maxExcerpts ||
			!strings.Contains(text, "600 of 700 passed, slowest 100 ms") || columns > 0 && !strings.Contains(text, "and 679 more") {
			t.Errorf("%d columns: %d rows in %.3000s", columns, got, text)
		}
	}
}
