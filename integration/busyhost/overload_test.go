package busyhost_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/judge"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

const (
	endless    = "while :; do :; done"
	overloaded = "the host is overloaded"
)

func TestV9TheHardBoundIsAnErrorAndNoVerdict(t *testing.T) {
	tight := nsjail.Limits{WallTime: limit, CPUWait: work / 2, CPUSet: harness.Crowd(t, crowd)}
	plain := load(t, problemWith(t, nil))
	built := load(t, problemWith(t, map[string]string{"problem.yaml": "validation: custom", "output_validators/v/build": endless}))
	for name, c := range map[string]struct {
		problem  *judge.Problem
		options  judge.Options
		solution string
	}{
		"a solution":                             {plain, judge.Options{Limits: tight}, endless},
		"a checker":                              {plain, judge.Options{Checker: bash(endless), CheckerLimits: tight}, ":"},
		"an interactor":                          {plain, judge.Options{Interactor: bash(endless), CheckerLimits: tight}, ":"},
		"a build script":                         {built, judge.Options{CheckerCompileLimits: tight}, ":"},
		"a solution whose interactor then fails": {plain, judge.Options{Interactor: bash("cat; exit 3"), Limits: tight}, endless},
	} {
		if result, err := judgeOnce(t, c.problem, c.options, c.solution); !errors.Is(err, nsjail.ErrOverloaded) || result.Verdict != "" {
			t.Errorf("%s: got %+v and %v", name, result, err)
		}
	}
}

func TestV9ReviewGoesOnPastTheHardBound(t *testing.T) {
	harness.SkipInVM(t)
	problem := load(t, problemWith(t, map[string]string{"submissions/accepted/a.sh": endless, "submissions/accepted/b.sh": "echo ok"}))
	r := runner.New(runner.Options{})
	defer r.Close()
	limits := nsjail.Limits{CPUTime: time.Minute, WallTime: 2 * limit, CPUWait: work, CPUSet: harness.Crowd(t, crowd)}
	j, err := judge.New(t.Context(), r, problem, judge.Options{Limits: limits})
	harness.NoError(t, err)
	defer j.Close()
	var all []judge.Result
	err = j.Review(t.Context(), func(result judge.Result) error {
		all = append(all, result)
		return nil
	})
	if !errors.Is(err, nsjail.ErrOverloaded) || len(all) != 2 {
		t.Fatalf("got %+v and %v", all, err)
	}
	want(t, all[0], judge.JudgeError, overloaded)
	want(t, all[1], judge.Accepted, "")
}

func TestV9JailJudgeGivesJEAtTheHardBoundAndGoesOn(t *testing.T) {
	harness.SkipInVM(t)
	tight := []string{"judge", "--cpuset", harness.Crowd(t, crowd), "--timeout", (2 * limit).String(), "--cpu-wait", work.String()}
	problem := problemWith(t, map[string]string{"submissions/accepted/a.sh": endless, "submissions/accepted/b.sh": "echo ok"})
	slow, quick := script(t, endless), script(t, "echo ok")

	all, status := results(t, harness.Command(t, append(tight, "--json", "--cpu-time=60", problem, slow, quick)...))
	if status != 125 || len(all) != 2 {
		t.Fatalf("got status %d and %+v", status, all)
	}
	want(t, all[0], judge.JudgeError, overloaded)
	want(t, all[1], judge.Accepted, "")

	grid := harness.Jail(t, append(tight, "--cpu-time=60", problem)...)
	if grid.Exit != 125 || !strings.Contains(grid.Stdout, overloaded) || !strings.Contains(grid.Stdout, "1 as expected, 1 not") {
		t.Errorf("the problem's own solutions: %+v", grid)
	}

	// No time limit can be derived, so no solution can be judged.
	tables := harness.Jail(t, append(tight, problem, quick, quick)...)
	rows, _, _ := strings.Cut(tables.Stdout, "\nSolution ") // The summary repeats the reasons.
	if tables.Exit != 125 || strings.Count(rows, "\nJE ") != 2 || strings.Count(rows, overloaded) != 2 {
		t.Errorf("with a trial run: %+v", tables)
	}
}
