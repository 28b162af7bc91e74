package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jail/jail/cmd/internal/callresult"
	"github.com/jail/jail/internal/execresult"
	"github.com/jail/jail/internal/jsonenc"
	"github.com/jail/jail/judge"
	"github.com/jail/jail/nsjail"
)

func TestWriteResultMatchesTheEncoder(t *testing.T) {
	objects := map[string]objectFunc{
		"run":         func(r nsjail.Result) any { return r.Report() },
		"exec":        func(r nsjail.Result) any { return execresult.New(r, []byte("<warning>\xff")) },
		"call":        func(r nsjail.Result) any { return callresult.New(r, json.RawMessage(`{"stdout": ""}`), nil) },
		"failed call": func(r nsjail.Result) any { return callresult.New(r, nil, errors.New("<failure>")) },
	}
	results := []nsjail.Result{
		{RefusedHosts: []string{}},
		{
			Status: nsjail.ForbiddenSyscall, Signal: syscall.SIGKILL, Syscall: "bpf", CPUTime: time.Microsecond, WallTime: time.Hour,
			PeakMemory: 1, PidsLimitHit: true, RefusedHosts: []string{"a:1"}, Unenforced: []string{"swap"},
		},
	}
	for _, output := range []string{
		"", `"stderr":""`, "<a>\x00\n", "\xff\xfe",
		strings.Repeat("€", 40_000), "x" + strings.Repeat("😀", 40_000), strings.Repeat("\x80", 100_000),
	} {
		results = append(results, nsjail.Result{Status: nsjail.OK, Stdout: []byte(output), Stderr: []byte(output + "!")})
	}
	for name, object := range objects {
		for _, result := range results {
			var got, want bytes.Buffer
			if err := jsonenc.Write(&want, object(result)); err != nil {
				t.Fatal(err)
			}
			if err := writeResult(&got, result, object); err != nil || got.String() != want.String() {
				t.Errorf("%s, for %.20q: got %.400s, %v; want %.400s", name, result.Stdout, &got, err, &want)
			}
		}
	}
}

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
			if err := writeObject(&got, result, nil); err != nil || got.String() != want.String() {
				t.Errorf("%d tests: %v\ngot  %.500s\nwant %.500s", count, err, &got, &want)
			}
		}
	}
}
