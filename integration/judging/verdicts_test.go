package judging_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
)

func TestVerdictsAreTheSameWithAnyJobs(t *testing.T) {
	problem := cases("", "sleep 0.2; echo ok", "sleep 0.1; echo OK", "echo ok; kill -SEGV $$", "echo oops >&2; exit 3",
		"while :; do :; done", "yes", "head -c 200M /dev/zero | tail", "printf '\\n ok'").dir(t)
	args := []string{"--cpu-time=1s", "--memory=16m", "--output=1m", problem, shell(t, evalInput)}
	for _, jobs := range []string{"--jobs=1", "--jobs=5"} {
		r := judged(t, 1, append(args, jobs)...)[0]
		expect(t, r, "AC WA RE RE TLE OLE MLE AC", `line 1: expected "ok", got "OK"`, "SIGSEGV", "exit code 3: oops",
			"CPU time limit of 1s", "output limit of 1 MiB", "memory limit of 16 MiB")
		if r.Verdict != "WA" || r.Tests[0].WallTimeMS < 200 || r.Tests[4].CPUTimeMS < 1000 || r.Tests[6].PeakMemoryBytes < 8<<20 {
			t.Errorf("%+v", r)
		}
		expect(t, judged(t, 1, append(args, jobs, "--fail-fast")...)[0], "AC WA")
	}
}

func TestJSONHasTheDocumentedKeys(t *testing.T) {
	harness.Need(t, "gcc")
	o := harness.Jail(t, "judge", cases("", "echo ok").dir(t), shell(t, evalInput), source(t, "bad.c", "nonsense"), "--json", longTimeout)
	first, second, _ := strings.Cut(o.Stdout, "\n")
	var top map[string]json.RawMessage
	var tests []map[string]any
	harness.NoError(t, json.Unmarshal([]byte(first), &top))
	harness.NoError(t, json.Unmarshal(top["tests"], &tests))
	keys := fmt.Sprint(slices.Sorted(maps.Keys(top)), slices.Sorted(maps.Keys(tests[0])))
	if keys != "[compile_output solution tests verdict] [cpu_time_ms message name peak_memory_bytes verdict wall_time_ms]" {
		t.Error(keys)
	}
	if o.Exit != 1 || !strings.Contains(second, `"verdict":"CE","compile_output":"bad.c:`) || !strings.Contains(second, `"tests":[]`) {
		t.Errorf("%+v", o)
	}
}

func TestLimits(t *testing.T) {
	solution, tests := shell(t, evalInput), cases("data/secret/", "echo ok")
	slow := "while read -r _ _ _ _ _ _ _ _ _ _ _ _ _ user system _ </proc/$$/stat; ((user + system < 30)); do :; done; echo ok\n"
	for _, c := range []struct {
		want  string
		files tree
		flags []string
	}{
		{"CPU time 2s, wall time 2m0s, memory 256 MiB", cases("", "echo ok"), nil},
		{"CPU time 1.5s, wall time 2m0s, memory 64 MiB", tests.with(tree{"problem.yaml": format2025 + "limits: {time_limit: 1.5, memory: 64}"}), nil},
		{"CPU time 3s, wall time 2m0s, memory 32 MiB", tests.with(tree{"problem.yaml": format2025 + "limits: {time_limit: 1.5, memory: 64}"}), []string{"--cpu-time=3", "--memory=32m"}},
		// The example takes 0.3 s.
		{"CPU time 2s,", tests.with(tree{"problem.yaml": "limits: {time_multiplier: 4}", "submissions/accepted/a.sh": slow}), nil},
		{"CPU time 1s,", tests.with(tree{"problem.yaml": format2025 + "limits: {time_resolution: 0.5}", "submissions/accepted/a.sh": slow}), nil},
	} {
		if o := harness.Jail(t, append([]string{"judge", longTimeout, c.files.dir(t), solution}, c.flags...)...); o.Exit != 0 || !strings.Contains(o.Stdout, c.want) {
			t.Errorf("want %q, got %+v", c.want, o)
		}
	}
	small := tests.with(tree{"problem.yaml": "limits: {code: 1}"}).dir(t)
	expect(t, judged(t, 1, small, shell(t, strings.Repeat("#", 1025)))[0], "", "limit of 1 KiB")
}

func TestStackMayUseTheMemoryLimit(t *testing.T) {
	harness.Need(t, "gcc")
	deep := source(t, "deep.c", `#include <stdio.h>
int down(int n) { volatile char frame[4096]; frame[0] = 1; return n ? down(n - 1) + frame[0] : 0; }
int main(void) { int n; if (scanf("%d", &n) == 1 && down(n) == n) puts("ok"); }`)
	expect(t, judged(t, 0, "--memory=64m", cases("", "12000").dir(t), deep)[0], "AC")
}

func TestTolerance(t *testing.T) {
	problem, solution := tree{"1.in": "echo 0.3334", "1.out": "0.333333"}.dir(t), shell(t, evalInput)
	expect(t, judged(t, 0, "--tolerance=1e-4", problem, solution)[0], "AC")
	expect(t, judged(t, 1, "--tolerance=1e-5", problem, solution)[0], "WA")
}

func TestLargeInputAndOutputAreStreamed(t *testing.T) {
	text := strings.Repeat(strings.Repeat("x", 1023)+"\n", 65<<10)
	problem := tree{"1.in": text + "a", "1.out": text + "b"}.dir(t)
	expect(t, judged(t, 1, "--cpu-time=1m", problem, shell(t, "cat"))[0], "WA", `line 66561: expected "b", got "a"`)
}

func TestSolutionSeesNoSecrets(t *testing.T) {
	// The second search shows that the first would find something.
	const search = `grep -rlsE 'cana[r]y' . /tmp /dev/shm /proc/*/cwd/ "$PROBLEM" | head -1`
	files := tree{
		"problem.yaml": format2025, "output_validator/v.sh": "# canary\ntouch /tmp/canary; cat >\"$3judgemessage.txt\"; exit 42",
		"data/secret/1.ans": "canary", "data/secret/2.ans": "canary", "data/secret/2.files/given": "canary",
	}
	problem := files.dir(t)
	for _, name := range []string{"1.in", "2.in"} {
		harness.NoError(t, os.WriteFile(filepath.Join(problem, "data/secret", name), []byte("PROBLEM="+problem+"; "+search), 0o644))
	}
	if r := judged(t, 0, "--cpu-time=1m", problem, shell(t, evalInput))[0]; r.Tests[0].Message != "" || r.Tests[1].Message != "./given" {
		t.Errorf("%+v", r)
	}

	together := tree{"tests/1.in": "1 2", "tests/1.out": "3", "main.sh": adder, "own/main.sh": adder, "own/check.sh": "exit 0"}.dir(t)
	notJudged(t, "holds tests", together+"/tests", together)
	notJudged(t, "holds tests", together, together+"/tests")
	notJudged(t, "or the checker", "--checker", together+"/own/check.sh", together, together+"/own")
	expect(t, judged(t, 0, together, together+"/main.sh")[0], "AC")
	refused(t, "which solutions can read", "--checker", "/usr/bin/env", together, together+"/main.sh")
}

func TestProblemInALanguagesGrantIsRefused(t *testing.T) {
	harness.Need(t, "gcc")
	harness.Need(t, "/usr/bin/python3")
	dir := tree{
		"venv/pyvenv.cfg": "", "venv/bin/.keep": "", "venv/lib/p/1.in": "", "venv/lib/p/1.out": "3", "venv/p/1.in": "", "venv/p/1.out": "3",
		"python.toml": "extends = 'python'\ntools.python = ['venv/bin/python3']", "c.toml": "extends = 'c'\nro = ['link:/data']",
	}.dir(t)
	harness.NoError(t, os.Symlink("/usr/bin/python3", dir+"/venv/bin/python3"))
	harness.NoError(t, os.Symlink("venv/lib", dir+"/link"))
	python := source(t, "three.py", "print(3)")
	notJudged(t, "can read", "--lang", dir+"/python.toml", dir+"/venv/lib/p", python)
	expect(t, judged(t, 0, "--lang", dir+"/python.toml", dir+"/venv/p", python)[0], "AC")
	part := cases("p/secret/", "").with(tree{"bash.toml": "extends = 'bash'\nro = ['p/secret:/data']"}).dir(t)
	notJudged(t, "p/secret, which programs in bash can read", "--lang", part+"/bash.toml", part+"/p", shell(t, "cat /data/a.ans"))
	// The compiler's messages would quote the answer.
	notJudged(t, "can read", "--lang", dir+"/c.toml", dir+"/venv/lib/p", source(t, "peek.c", `#include "/data/p/1.out"`))
}

func TestCrashIsExplainedByItsCauseAndNotItsTrace(t *testing.T) {
	for _, program := range []string{"node", "python3", "go", "javac"} {
		harness.Need(t, program)
	}
	problem := cases("", "").dir(t)
	for name, code := range map[string]string{
		"a.js":   `throw Object.assign(new Error("the cause"), {code: 1})`,
		"a.py":   `raise ValueError("the cause")`,
		"a.go":   "package main\nfunc main() { panic(\"the cause\") }",
		"a.sh":   "printf 'the cause\\nnote: run with `RUST_BACKTRACE=1`' >&2; exit 101", // as Rust ends
		"A.java": `class A { public static void main(String[] a) { throw new Error(new Error("the cause")); } }`,
	} {
		expect(t, judged(t, 1, problem, source(t, name, code))[0], "RE", "the cause")
	}
}

func TestLanguageGivenByItsExtensionIsNamed(t *testing.T) {
	for given, meant := range map[string]string{"py": "python", "js": "javascript", "C++": "cpp"} {
		refused(t, `is called "`+meant, "--lang", given, cases("", "").dir(t), shell(t, ""))
	}
}

func TestSolutionMayBeAFolder(t *testing.T) {
	harness.Need(t, "python3")
	solution := tree{"main.py": "import word\nprint(word.WORD)", "word.py": "WORD = 'ok'"}.dir(t)
	expect(t, judged(t, 0, cases("", "").dir(t), solution)[0], "AC")

	problem, several := cases("", "").dir(t), tree{"a.sh": "echo no", "b.sh": "echo ok"}.dir(t)
	expect(t, judged(t, 1, "--entry=a.sh", problem, several)[0], "WA")
	expect(t, judged(t, 0, "--entry", several+"/b.sh", problem, several, shell(t, "echo ok"))[0], "AC")
}

func TestReviewMarksWhatDiffers(t *testing.T) {
	files := cases("data/secret/", "1", "2").with(tree{
		"problem.yaml":                  format2025,
		"submissions/accepted/a.sh":     "echo ok",
		"submissions/accepted/b.zzz":    "?",
		"submissions/wrong_answer/c.sh": "echo no",
	})
	results := judged(t, 0, files.dir(t))
	if len(results) != 3 || results[1].Verdict != "skipped" || results[1].Message == "" {
		t.Fatalf("%+v", results)
	}
	problem := files.with(tree{
		"submissions/accepted/a.sh":     "grep -q 1 && echo ok || echo no",
		"submissions/wrong_answer/c.sh": "echo ok",
		"submissions/mixed/d.sh":        "grep -q 1 && echo ok",
		"submissions/misc/e.sh":         "echo ok",
		"submissions/submissions.yaml":  "mixed/{d,f}.sh:\n  secret/a: {permitted: [AC]}\n  secret/b: {required: [RTE]}",
	}).dir(t)
	results = judged(t, 1, problem)
	var got []string
	for _, r := range results {
		got = append(got, r.Unexpected)
	}
	if want := []string{"secret/b is WA, and should be AC", "", "its folder or tag names no verdict", "", "no test is WA"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	grid := strings.Join(strings.Fields(harness.Jail(t, "judge", longTimeout, problem).Stdout), " ")
	for _, want := range []string{"! accepted/a.sh WA", "ms AC WA", "b.zzz skipped", "verdict mixed/d.sh RE", "1 as expected, 3 not, 1 skipped"} {
		if !strings.Contains(grid, want) {
			t.Errorf("%q is not in %q", want, grid)
		}
	}
}

func TestAnUnusableExampleStopsNobodyElse(t *testing.T) {
	problem := cases("", "1").with(tree{
		"submissions/accepted/a.sh": "echo ok", "submissions/accepted/b/x.sh": "", "submissions/accepted/b/y.sh": "",
	}).dir(t)
	expect(t, judged(t, 0, problem, shell(t, "echo ok"))[0], "AC")
	if results := judged(t, 1, problem); len(results) != 2 || results[1].Verdict != "CE" || !strings.Contains(results[1].Message, "no main.sh") {
		t.Errorf("%+v", results)
	}
}

func TestSlowExampleMustMissByTheMargin(t *testing.T) {
	problem := cases("data/secret/", "").with(tree{
		"problem.yaml":                         format2025 + "limits: {time_limit: 0.1, time_multipliers: {time_limit_to_tle: 50}}",
		"submissions/time_limit_exceeded/a.sh": "while read -r _ _ _ _ _ _ _ _ _ _ _ _ _ user system _ </proc/$$/stat; ((user + system < 20)); do :; done; echo ok",
	}).dir(t)
	expect(t, judged(t, 1, problem)[0], "TLE", "too close to the time limit")
}

func TestInterruptGivesNoVerdict(t *testing.T) {
	cmd := harness.Command(t, "judge", "--json", "--timeout=1h", cases("", "").dir(t), shell(t, "echo ok"), shell(t, "sleep 1000"))
	stdout, err := cmd.StdoutPipe()
	harness.NoError(t, err)
	harness.NoError(t, cmd.Start())
	lines := bufio.NewScanner(stdout)
	if !lines.Scan() {
		t.Fatal("the first solution got no verdict")
	}
	harness.NoError(t, cmd.Process.Signal(os.Interrupt))
	if lines.Scan() {
		t.Errorf("the second got %s", lines.Text())
	}
	err = cmd.Wait()
	if cmd.ProcessState.ExitCode() != 130 {
		t.Error(err)
	}
}
