package judging_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/judge"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

// batchJudge returns a judge whose solutions and compilers share the folder /shared.
// Its runner would allow far more at once than the judge's jobs.
func batchJudge(t *testing.T, p *judge.Problem, options judge.Options) *judge.Judge {
	t.Helper()
	r := runner.New(runner.Options{
		Config:        nsjail.Config{Binds: []nsjail.Bind{{Source: t.TempDir(), Target: "/shared", Writable: true}}},
		CompileLimits: nsjail.Limits{Memory: 32 << 20}, Concurrency: 20,
	})
	options.Limits = nsjail.Limits{CPUTime: 30 * time.Second, Memory: 32 << 20}
	j, err := judge.New(t.Context(), r, p, options)
	harness.NoError(t, err)
	t.Cleanup(func() { harness.NoError(t, errors.Join(j.Close(), r.Close())) })
	return j
}

func okTests(count int) *judge.Problem {
	return judge.NewProblem(slices.Repeat([]judge.Test{{Answer: []byte("ok")}}, count))
}

// meet is a script that ends only once another has started with the names swapped.
func meet(own, other string) string {
	return fmt.Sprintf("touch /shared/%s; until [ -e /shared/%s ]; do sleep 0.01; done", own, other)
}

func TestSolutionsCompileAndRunSideBySide(t *testing.T) {
	installStamped(t)
	code := map[string]string{
		"a": meet("compile-a", "compile-b") + "\n" + meet("a", "b") + "; echo ok",
		"b": meet("compile-b", "compile-a") + "\n" + meet("b", "a") + "; echo ok",
	}
	var got []string
	open := func(name string) (runner.Source, error) { return stampedSource(code[name]), nil }
	for r, err := range batchJudge(t, okTests(1), judge.Options{Jobs: 2}).RunAll(t.Context(), []string{"a", "b"}, open) {
		harness.NoError(t, err)
		expect(t, r, "AC")
		got = append(got, r.Solution)
	}
	if !slices.Equal(got, []string{"a", "b"}) {
		t.Errorf("got %q", got)
	}
}

func TestTheProblemsOwnSolutionsRunSideBySide(t *testing.T) {
	p, err := judge.Load(cases("", "").with(tree{
		"submissions/accepted/a.sh":     meet("a", "b") + "; echo ok",
		"submissions/wrong_answer/b.sh": meet("b", "a"),
	}).dir(t))
	harness.NoError(t, err)
	defer p.Close()
	got := ""
	harness.NoError(t, batchJudge(t, p, judge.Options{Jobs: 2}).Review(t.Context(), func(r judge.Result) error {
		got += fmt.Sprintf("%s %s %s;", r.Solution, r.Verdict, r.Unexpected)
		return nil
	}))
	if got != "accepted/a.sh AC ;wrong_answer/b.sh WA ;" {
		t.Errorf("got %s", got)
	}
}

func TestABatchKeepsItsOrderPastAnError(t *testing.T) {
	lost := errors.New("lost")
	code := map[string]string{"slow": "sleep 0.2; echo ok", "quick": "echo no"}
	open := func(name string) (runner.Source, error) {
		if name == "lost" {
			return runner.Source{}, lost
		}
		return inMemory(code[name]), nil
	}
	for _, jobs := range []int{1, 3} {
		var events []string // The race detector would notice a second goroutine here.
		progress := func(p judge.Progress) { events = append(events, fmt.Sprint(p.Solution, p.Done)) }
		j := batchJudge(t, okTests(2), judge.Options{Jobs: jobs, Progress: progress})
		for r, err := range j.RunAll(t.Context(), []string{"slow", "lost", "quick"}, open) {
			events = append(events, fmt.Sprintf("%s:%s:%v", r.Solution, r.Verdict, err))
		}
		if got := strings.Join(events, " "); got != "slow1 slow2 slow:AC:<nil> lost::lost quick1 quick2 quick:WA:<nil>" {
			t.Errorf("%d jobs: %s", jobs, got)
		}
	}
}

func TestABatchEndsWithItsLoopOrItsContext(t *testing.T) {
	names := append([]string{"echo ok"}, slices.Repeat([]string{"sleep 1000"}, 9)...)
	open := func(code string) (runner.Source, error) { return inMemory(code), nil }
	j := batchJudge(t, okTests(1), judge.Options{Jobs: 4})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var errs []error
	for r, err := range j.RunAll(ctx, names, open) {
		harness.NoError(t, err)
		expect(t, r, "AC")
		break
	}
	for _, err := range j.RunAll(ctx, names, open) {
		errs = append(errs, err)
		cancel()
	}
	if len(errs) != len(names) || errs[0] != nil || slices.ContainsFunc(errs[1:], func(err error) bool { return !errors.Is(err, context.Canceled) }) {
		t.Errorf("got %v", errs)
	}
}

// staysOfAClass judges five solutions on three tests, and returns when their compilers and tests ran.
func staysOfAClass(t *testing.T, options judge.Options) (compilers, tests []stay) {
	t.Helper()
	installStamped(t)
	const timed = `from=$(date +%s%N); sleep 0.03; echo $(` + printCPUs + `) $from $(date +%s%N) >&2`
	parse := func(text string) (s stay) {
		_, err := fmt.Sscan(text, &s.cpu, &s.from, &s.to)
		harness.NoError(t, err)
		return s
	}
	open := func(string) (runner.Source, error) { return stampedSource(timed + "\n" + timed + "; exit 1"), nil }
	for r, err := range batchJudge(t, okTests(3), options).RunAll(t.Context(), make([]string, 5), open) {
		harness.NoError(t, err)
		expect(t, r, "RE RE RE")
		compilers = append(compilers, parse(r.CompileOutput))
		for _, test := range r.Tests {
			_, lastLine, _ := strings.Cut(test.Message, ": ")
			tests = append(tests, parse(lastLine))
		}
	}
	return compilers, tests
}

func mostAtOnce(stays []stay) (most int) {
	for _, s := range stays {
		count := 0
		for _, other := range stays {
			if other.from <= s.from && s.from < other.to {
				count++
			}
		}
		most = max(most, count)
	}
	return most
}

func TestABatchRunsNoMoreProgramsThanJobs(t *testing.T) {
	compilers, tests := staysOfAClass(t, judge.Options{Jobs: 3})
	if most := mostAtOnce(append(compilers, tests...)); most > 3 {
		t.Errorf("%d ran at once", most)
	}
	compilers, _ = staysOfAClass(t, judge.Options{Jobs: 3, CompileInTurn: true})
	if most := mostAtOnce(compilers); most != 1 {
		t.Errorf("%d compiled at once", most)
	}
}

func TestNothingDisturbsATestThatHasItsOwnCPU(t *testing.T) {
	cpus, _ := twoCPUs(t)
	compilers, tests := staysOfAClass(t, judge.Options{JobCPUs: cpus})
	for i, s := range tests {
		sharesCPU := func(other stay) bool { return other.cpu == s.cpu && s.overlaps(other) }
		if slices.ContainsFunc(compilers, s.overlaps) || slices.ContainsFunc(tests[:i], sharesCPU) {
			t.Errorf("%v was disturbed by one of the compilers %v or the tests %v", s, compilers, tests)
		}
	}
}
