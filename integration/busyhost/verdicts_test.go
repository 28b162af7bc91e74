package busyhost_test

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/judge"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

// longWait is for runs that a crowded, emulated CPU can delay past the usual allowance.
const longWait = "10m"

func TestV9FiveJudgesShareOneCPU(t *testing.T) {
	cpu, problem, solution := harness.Crowd(t, 3), problemWith(t, nil), script(t, spin(work)+"echo ok")
	for _, result := range atOnce(t, 5, func(int) *exec.Cmd {
		return pinned(t, cpu, "--json", "--timeout", limit.String(), "--cpu-wait", longWait, problem, solution)
	}) {
		want(t, result, judge.Accepted, "")
		wantDelayed(t, wallTime(result.Tests[0]), limit)
	}
}

func TestV9FiveCompilersShareOneCPU(t *testing.T) {
	harness.SkipInVM(t)
	harness.Need(t, "g++")
	problem := problemWith(t, nil)
	solution := harness.WriteFile(t, t.TempDir(), "ok.cpp", "#include <cstdio>\n#include <vector>\nint main() { std::puts(\"ok\"); }\n")
	alone := harness.Command(t, "judge", "--json", problem, solution)
	all, _ := results(t, alone)
	want(t, all[0], judge.Accepted, "")
	// This includes the compiler's CPU time, which a busy machine changes little.
	timeout := 3 * (alone.ProcessState.UserTime() + alone.ProcessState.SystemTime())

	cpu := harness.Crowd(t, 3)
	began := time.Now()
	for _, result := range atOnce(t, 5, func(int) *exec.Cmd {
		return pinned(t, cpu, "--json", "--compile-timeout", timeout.String(), problem, solution)
	}) {
		want(t, result, judge.Accepted, "")
	}
	wantDelayed(t, time.Since(began), timeout)
}

func TestV9CheckersMayWaitForACPU(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir()) // An earlier run has cached what the build script makes.
	crowded := nsjail.Limits{WallTime: limit, CPUSet: harness.Crowd(t, crowd)}
	plain := load(t, problemWith(t, nil))
	built := load(t, problemWith(t, map[string]string{
		"problem.yaml":              "validation: custom",
		"output_validators/v/build": "#!/bin/bash\n" + spin(work) + "echo exit 42 >run; chmod +x run",
	}))
	for name, c := range map[string]struct {
		problem  *judge.Problem
		options  judge.Options
		solution string
	}{
		"a checker":                              {plain, judge.Options{Checker: bash(spin(work)), CheckerLimits: crowded}, ":"},
		"a build script":                         {built, judge.Options{CheckerCompileLimits: crowded}, ":"},
		"an interactor after the solution's end": {plain, judge.Options{Interactor: bash("cat\n" + spin(work)), CheckerLimits: crowded}, ":"},
		"an interactor for which the solution waits": {
			plain, judge.Options{Interactor: bash(spin(work) + "echo"), CheckerLimits: crowded, Limits: nsjail.Limits{WallTime: limit}}, "read",
		},
	} {
		t.Run(name, func(t *testing.T) {
			began := time.Now()
			result, err := judgeOnce(t, c.problem, c.options, c.solution)
			harness.NoError(t, err)
			want(t, result, judge.Accepted, "")
			wantDelayed(t, time.Since(began), limit)
		})
	}
}

func TestV9ASolutionMayWaitForItsOutputToBeCompared(t *testing.T) {
	size := 4 << 20
	if harness.InVM() {
		size = 256 << 10
	}
	text := strings.Repeat("1\n", size/2)
	problem := problemWith(t, map[string]string{"data/secret/1.in": text, "data/secret/1.ans": strings.ReplaceAll(text, "\n", " ")})
	all, _ := results(t, pinned(t, harness.Crowd(t, crowd), "--json", "--timeout", limit.String(), "--cpu-wait", longWait, problem, script(t, "exec cat")))
	want(t, all[0], judge.Accepted, "")
	wantDelayed(t, wallTime(all[0].Tests[0]), limit)
}

func TestV9SleepersAndDeadlocksEndPromptlyUnderLoad(t *testing.T) {
	cpu, problem, reader := harness.Crowd(t, crowd), problemWith(t, nil), script(t, "read")
	for name, args := range map[string][]string{
		"a sleeper":  {problem, script(t, "sleep 1000")},
		"a deadlock": {"--interactor", reader, problem, reader},
	} {
		all, _ := results(t, pinned(t, cpu, append(args, "--json", "--timeout", limit.String())...))
		want(t, all[0], judge.TimeLimit, "wall time limit of "+limit.String())
		// The allowance for waiting is over a minute.
		if took := wallTime(all[0].Tests[0]); took < limit || took > 10*limit {
			t.Errorf("%s ended after %v, with a limit of %v", name, took, limit)
		}
	}
}

// The solution has crashed long before the interactor, which is kept waiting, reads its answer.
func TestV9AWrongAnswerBeforeACrashIsWrongUnderLoad(t *testing.T) {
	harness.SkipInVM(t)
	options := judge.Options{Interactor: bash(spin(work) + "read answer || exit 0; exit 1"), CheckerLimits: nsjail.Limits{CPUSet: harness.Crowd(t, crowd)}}
	for solution, verdict := range map[string]judge.Verdict{"echo wrong; exit 3": judge.WrongAnswer, "exit 3": judge.RuntimeError} {
		result, err := judgeOnce(t, load(t, problemWith(t, nil)), options, solution)
		harness.NoError(t, err)
		want(t, result, verdict, "")
	}
}

func TestV9TrialRunsMayWaitForACPUAndAreUsedAgain(t *testing.T) {
	harness.SkipInVM(t)
	problem := load(t, problemWith(t, map[string]string{"submissions/accepted/a.sh": spin(work) + "echo ok"}))
	r := runner.New(runner.Options{})
	defer r.Close()
	runs := 0
	j, err := judge.New(t.Context(), r, problem, judge.Options{
		Limits:   nsjail.Limits{WallTime: limit, CPUSet: harness.Crowd(t, crowd)},
		Progress: func(judge.Progress) { runs++ },
	})
	harness.NoError(t, err)
	defer j.Close()
	harness.NoError(t, j.Review(t.Context(), func(result judge.Result) error {
		want(t, result, judge.Accepted, "")
		wantDelayed(t, wallTime(result.Tests[0]), limit)
		return nil
	}))
	if runs != 1 {
		t.Errorf("the one test was run %d times", runs)
	}
}
