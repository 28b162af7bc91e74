package main

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/jail/jail/internal/jsonenc"
	"github.com/jail/jail/judge"
)

func TestJudgedJSONIsTheResultsOwn(t *testing.T) {
	var tests []judge.TestResult
	for i := range 5000 {
		test := judge.TestResult{
			Name: fmt.Sprint("secret/é", i), Verdict: judge.Accepted,
			CPUTimeMS: float64(i*i%100_003) / 1000, WallTimeMS: float64(i) / 1000, PeakMemoryBytes: int64(i) << 25,
		}
		if i%7 == 6 {
			test.Verdict, test.Message = judge.WrongAnswer, "<\xff\n"+strings.Repeat("x", i%600)
			test.Expected, test.Got = &judge.Excerpt{Token: "token"}, &judge.Excerpt{}
		}
		tests = append(tests, test)
	}
	for _, result := range []judge.Result{
		{Solution: `"tests":[`, Verdict: judge.WrongAnswer, Score: &judge.Score{Points: 1}},
		{Message: "<a>", CompileOutput: "b\n", Score: &judge.Score{}, Unexpected: "c"},
		{},
	} {
		for _, count := range []int{0, 1, len(tests)} {
			result.Tests = tests[:count]
			var got, want bytes.Buffer
			if err := jsonenc.Write(&want, result); err != nil {
				t.Fatal(err)
			}
			if err := writeJudged(&got, result); err != nil || got.String() != want.String() {
				t.Errorf("%d tests: %v\ngot  %.500s\nwant %.500s", count, err, &got, &want)
			}
		}
	}
}
