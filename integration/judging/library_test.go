package judging_test

import (
	"context"
	"errors"
	"os"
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
	noError(t, err)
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
			noError(t, err)
			defer func() { noError(t, j.Close()) }()
			for range 3 {
				callers.Go(func() {
					result, err := j.Run(t.Context(), "", inMemory(adder))
					if expect(t, result, verdicts); err != nil {
						t.Error(err)
					}
				})
			}
		}
		callers.Wait()
		noError(t, r.Close())
	}
	round() // the runtime opens a few of its own
	before := openFiles(t)
	round()
	harness.Eventually(t, "the descriptors are closed", func() bool { return openFiles(t) <= before })
}

func TestCancelIsAnErrorAndNoVerdict(t *testing.T) {
	r := runner.New(runner.Options{Concurrency: 2})
	defer r.Close()
	problem := judge.NewProblem([]judge.Test{{Input: []byte("true\n")}, {Input: []byte("sleep 1000\n")}})
	for _, interactor := range []runner.Source{{}, inMemory(`cat "$1"; cat`)} {
		ctx, cancel := context.WithCancel(t.Context())
		j, err := judge.New(ctx, r, problem, judge.Options{
			Jobs: 2, Interactor: interactor, Limits: nsjail.Limits{WallTime: time.Hour},
			Progress: func(string, int, int, judge.TestResult) { cancel() },
		})
		noError(t, err)
		if result, err := j.Run(ctx, "", inMemory(obey)); !errors.Is(err, context.Canceled) || result.Verdict != "" {
			t.Errorf("%+v, %v", result, err)
		}
		noError(t, j.Close())
	}
}
