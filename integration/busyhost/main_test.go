// Package busyhost_test checks that the judge's verdicts do not depend on the host's
// load. Its tests keep CPUs busy, so no other package's run beside them.
package busyhost_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/judge"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

func TestMain(m *testing.M) { harness.Main(m) }

// crowd is how many busy processes share a CPU with the program under test.
const crowd = 5

// A program that works for work keeps to limit on an idle CPU, and not in a crowd.
var work, limit = harness.Scaled(150), harness.Scaled(400)

// spin returns a line of Bash that ends once the shell has used this much CPU time.
func spin(cpuTime time.Duration) string {
	const tick = 10 * time.Millisecond
	return fmt.Sprintf("while read -ra stat </proc/$$/stat; ((stat[13] + stat[14] < %d)); do :; done\n", cpuTime/tick)
}

func bash(code string) runner.Source {
	return runner.Source{Language: "bash", Files: []nsjail.File{{Data: []byte(code)}}}
}

func script(t *testing.T, code string) string {
	return harness.WriteFile(t, t.TempDir(), "program.sh", code)
}

// problemWith writes a problem with one test, whose answer is "ok", and more files.
func problemWith(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	harness.WriteFile(t, dir, "data/secret/1.in", "\n")
	harness.WriteFile(t, dir, "data/secret/1.ans", "ok\n")
	for name, content := range files {
		harness.WriteFile(t, dir, name, content)
	}
	return dir
}

func load(t *testing.T, dir string) *judge.Problem {
	problem, err := judge.Load(dir)
	harness.NoError(t, err)
	t.Cleanup(func() { harness.NoError(t, problem.Close()) })
	return problem
}

// judgeOnce judges one solution through the library.
func judgeOnce(t *testing.T, problem *judge.Problem, options judge.Options, solution string) (judge.Result, error) {
	r := runner.New(runner.Options{})
	defer r.Close()
	options.Limits.CPUTime = time.Minute // An emulated CPU can need seconds for its first Bash.
	j, err := judge.New(t.Context(), r, problem, options)
	if err != nil {
		return judge.Result{}, err
	}
	result, err := j.Run(t.Context(), "", bash(solution))
	return result, errors.Join(err, j.Close())
}

// pinned returns a `jail judge` that has only one CPU, for itself and all that it runs.
func pinned(t *testing.T, cpu string, args ...string) *exec.Cmd {
	if _, err := os.Stat("/sys/fs/cgroup/cgroup.controllers"); err == nil {
		args = append(args, "--cpuset", cpu) // On v2, joining a cgroup can undo taskset.
	}
	return exec.CommandContext(t.Context(), "taskset", append([]string{"-c", cpu, harness.Binary(t, "jail"), "judge"}, args...)...)
}

// results runs a `jail judge --json`, and returns its exit status and at least one
// result. It may be called on any goroutine.
func results(t *testing.T, cmd *exec.Cmd) (all []judge.Result, status int) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if len(stdout) == 0 {
		t.Errorf("%q ended with %v: %s", cmd.Args, err, &stderr)
		return []judge.Result{{}}, cmd.ProcessState.ExitCode()
	}
	for line := range strings.Lines(string(stdout)) {
		var result judge.Result
		if err := json.Unmarshal([]byte(line), &result); err != nil {
			t.Error(err)
		}
		all = append(all, result)
	}
	return all, cmd.ProcessState.ExitCode()
}

// atOnce runs commands side by side, and returns the one result of each.
func atOnce(t *testing.T, count int, command func(i int) *exec.Cmd) []judge.Result {
	each := make([]judge.Result, count)
	var running sync.WaitGroup
	for i := range count {
		cmd := command(i)
		running.Go(func() {
			all, _ := results(t, cmd)
			each[i] = all[0]
		})
	}
	running.Wait()
	return each
}

// want checks a verdict, and that the result has the given words somewhere.
func want(t *testing.T, result judge.Result, verdict judge.Verdict, words string) {
	t.Helper()
	if result.Verdict != verdict || !strings.Contains(fmt.Sprint(result), words) {
		t.Fatalf("want %s and %q, got %+v", verdict, words, result)
	}
}

func wallTime(test judge.TestResult) time.Duration {
	return time.Duration(test.WallTimeMS * float64(time.Millisecond))
}

// wantDelayed is the control of a test: the load must have been enough to pass a limit.
func wantDelayed(t *testing.T, took, limit time.Duration) {
	t.Helper()
	if took <= limit {
		t.Errorf("control: it took %v, which is within the limit of %v anyway", took, limit)
	}
}
