package judging_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/judge"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

func inMemory(code string) runner.Source {
	return runner.Source{Language: "bash", Files: []nsjail.File{{Data: []byte(code)}}}
}

func openFiles(t *testing.T) int {
	entries, err := os.ReadDir("/proc/self/fd")
	harness.NoError(t, err)
	return len(entries)
}

// With one sandbox for all solutions, an interactor that took it would deadlock.
func TestConcurrentJudgingOnOneSandboxLeavesNothing(t *testing.T) {
	problem := judge.NewProblem([]judge.Test{{Input: []byte("1 2\n"), Answer: []byte("3.001")}, {Input: []byte("2 2\n"), Answer: []byte("5")}})
	limits := nsjail.Limits{WallTime: 2 * time.Minute}
	round := func() {
		r := runner.New(runner.Options{})
		var callers sync.WaitGroup
		for verdicts, options := range map[string]judge.Options{
			"AC WA": {Limits: limits, Tolerance: 0.01, Jobs: 2},
			"WA AC": {Limits: limits, Interactor: inMemory(`cat "$1"; read x; [ "$x" = 4 ]`), Jobs: 2},
		} {
			j, err := judge.New(t.Context(), r, problem, options)
			harness.NoError(t, err)
			defer func() { harness.NoError(t, j.Close()) }()
			for range 3 {
				callers.Go(func() {
					result, err := j.Run(t.Context(), "", inMemory(adder))
					expect(t, result, verdicts)
					if err != nil {
						t.Error(err)
					}
				})
			}
		}
		callers.Wait()
		harness.NoError(t, r.Close())
	}
	round() // the runtime opens a few of its own
	before := openFiles(t)
	round()
	harness.Eventually(t, "the descriptors are closed", func() bool { return openFiles(t) <= before })
}

func TestACheckersLimits(t *testing.T) {
	r := runner.New(runner.Options{})
	defer r.Close()
	inC := runner.Source{Language: "c", Files: []nsjail.File{{Data: []byte("int main(void) {}")}}}
	for _, c := range []struct {
		options judge.Options
		verdict judge.Verdict
		says    string
	}{
		{judge.Options{Checker: inMemory("while :; do :; done"), CheckerLimits: nsjail.Limits{CPUTime: 50 * time.Millisecond, WallTime: time.Minute}}, "JE", "CPU time limit of 50ms"},
		{judge.Options{Checker: inMemory("head -c 64M /dev/zero >big"), CheckerLimits: nsjail.Limits{Memory: 16 << 20}}, "JE", "memory limit of 16 MiB"},
		{judge.Options{Interactor: inMemory("sleep 1000"), CheckerLimits: nsjail.Limits{WallTime: 50 * time.Millisecond}}, "JE", "still running 50ms after"},
		{judge.Options{Interactor: inMemory("cat; sleep 0.1"), CheckerLimits: nsjail.Limits{WallTime: nsjail.Unlimited}}, "AC", ""},
		{judge.Options{Checker: inC, CheckerCompileLimits: nsjail.Limits{WallTime: time.Millisecond}}, "JE", "wall time limit of 1ms"},
	} {
		c.options.Limits.CPUTime = time.Minute
		j, err := judge.New(t.Context(), r, judge.NewProblem([]judge.Test{{}}), c.options)
		harness.NoError(t, err)
		result, err := j.Run(t.Context(), "", inMemory(":"))
		harness.NoError(t, errors.Join(err, j.Close()))
		if result.Verdict != c.verdict || !strings.Contains(fmt.Sprint(result), c.says) {
			t.Errorf("want %s and %q, got %+v", c.verdict, c.says, result)
		}
	}
}

func TestCancelIsAnErrorAndNoVerdict(t *testing.T) {
	r := runner.New(runner.Options{Concurrency: 2})
	defer r.Close()
	problem := judge.NewProblem([]judge.Test{{Input: []byte("true\n")}, {Input: []byte("sleep 1000\n")}})
	for _, interactor := range []runner.Source{{}, inMemory(`cat "$1"; cat`)} {
		ctx, cancel := context.WithCancel(t.Context())
		j, err := judge.New(ctx, r, problem, judge.Options{
			Jobs: 2, Interactor: interactor, Limits: nsjail.Limits{WallTime: time.Hour},
			Progress: func(judge.Progress) { cancel() },
		})
		harness.NoError(t, err)
		if result, err := j.Run(ctx, "", inMemory(evalInput)); !errors.Is(err, context.Canceled) || result.Verdict != "" {
			t.Errorf("%+v, %v", result, err)
		}
		harness.NoError(t, j.Close())
	}
}
