package judging_test

import (
	"os"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/judge"
)

// wantAdvice wants the status, and one line on stderr with all the parts.
func wantAdvice(t *testing.T, status int, args []string, parts ...string) {
	t.Helper()
	o := harness.Jail(t, args...)
	for _, part := range parts {
		if o.Exit != status || !strings.Contains(o.Stderr, part) || strings.Count(o.Stderr, "\n") != 1 {
			t.Errorf("%q: want %d and %q, got %+v", args, status, part, o)
		}
	}
}

func TestPassedOverFilesAreNamed(t *testing.T) {
	files, solution := cases("", "").with(tree{"README.md": "", "gen2.py": ""}), shell(t, "echo ok")
	problem := files.dir(t)
	harness.NoError(t, os.WriteFile(problem+"/sol2", nil, 0o755))
	if o := harness.Jail(t, "judge", longTimeout, problem, solution); o.Exit != 0 || o.Stderr != "" {
		t.Errorf("%+v", o)
	}
	problem = files.with(tree{"3.inn": "", "3.\x1bot": ""}).zip(t)
	wantAdvice(t, 0, []string{"judge", longTimeout, problem, solution}, `passed over "3.\x1bot", "3.inn":`)
}

func TestCompilerFlagsSuitAMixedBatch(t *testing.T) {
	harness.Need(t, "g++")
	harness.Need(t, "javac")
	const own = "submissions/accepted/"
	problem := cases("", "").with(tree{
		own + "a.cpp":  "#include <cstdio>\nint main() {\n#if defined ONLINE_JUDGE && defined TWO\nputs(\"ok\");\n#endif\n}",
		own + "b.sh":   "echo ok",
		own + "C.java": `class C { public static void main(String[] a) { System.out.println("ok"); } }`,
	}).dir(t)
	args := []string{"--cpu-time=30s", "--compiler-flag", "-DONLINE_JUDGE", "--compiler-flag=-D", "--compiler-flag=TWO", problem}
	cpp, java := problem+"/"+own+"a.cpp", problem+"/"+own+"C.java"
	for _, r := range append(judged(t, 0, args...), judged(t, 0, append(args, cpp, shell(t, "echo ok"))...)...) {
		expect(t, r, "AC")
	}
	expect(t, judged(t, 1, "--cpu-time=30s", problem, cpp)[0], "WA")
	if r := judged(t, 1, "--cpu-time=30s", "--compiler-flag=-nonsense", problem, java)[0]; !strings.Contains(r.CompileOutput, "-nonsense") {
		t.Errorf("javac did not get the flag: %+v", r)
	}
}

func TestUnusableSolutionIsACompileError(t *testing.T) {
	problem, good := cases("", "").dir(t), shell(t, "echo ok")
	for reason, bad := range map[string]string{
		"UTF-16":   shell(t, "\xff\xfee\x00"),
		"no files": t.TempDir(),
	} {
		r := judged(t, 1, problem, bad, good)
		if len(r) != 2 || r[0].Solution != bad || r[0].Verdict != judge.CompileError || r[1].Verdict != judge.Accepted {
			t.Fatalf("%s: %+v", reason, r)
		}
		expect(t, r[0], "", reason)
	}
	dangling := t.TempDir() + "/a.sh"
	harness.NoError(t, os.Symlink("nowhere", dangling))
	notJudged(t, "does not exist", problem, dangling)
	notJudged(t, "neither a file nor a folder", problem, os.DevNull)
}

func TestUnclearSourceNamesTheFlags(t *testing.T) {
	harness.Need(t, "gcc")
	problem, odd := cases("", "").dir(t), source(t, "a.zzz", "")
	two, mixed := tree{"a.sh": "", "b.sh": ""}.dir(t), tree{"a b/a.sh": "", "a b/b.c": ""}.dir(t)+"/a b"
	wantAdvice(t, 125, []string{"judge", problem, two + "/"}, "--entry", two+"/*")
	wantAdvice(t, 125, []string{"judge", problem, mixed}, "--entry", "--lang", "'"+mixed+"'/*")
	wantAdvice(t, 125, []string{"judge", problem, odd}, "--lang")
	wantAdvice(t, 125, []string{"exec", two}, "--entry")
	wantAdvice(t, 125, []string{"exec", mixed}, "--entry", "--lang")
	wantAdvice(t, 125, []string{"exec", odd}, "--lang")
	mains := tree{"a.c": "int main() {}", "b.c": "int main() {}"}.dir(t)
	wantAdvice(t, 1, []string{"judge", problem, mains}, mains+"/*")
}

func TestMistakenProblemGetsAHint(t *testing.T) {
	pairs := cases("", "")
	refused(t, "the problem comes first", shell(t, ""), pairs.dir(t))
	refused(t, "the problem comes first", tree{"main.sh": ""}.dir(t), pairs.zip(t))
	for _, settings := range []string{"time_limit: 1", "name: Sum"} {
		wantAdvice(t, 125, []string{"judge", pairs.with(tree{"problem.yaml": settings}).dir(t), shell(t, "")}, "--cpu-time", ".timelimit")
	}
}

func TestHeaderShowsAWallLimitThatWasSet(t *testing.T) {
	problem := cases("", "").with(tree{"submissions/accepted/a.sh": "echo ok"}).dir(t)
	for want, args := range map[string][]string{
		"CPU time 30s, memory":                 {shell(t, "echo ok")},
		"CPU time 30s, wall time 50s, memory":  {"--timeout=50", shell(t, "echo ok")},
		"CPU time 30s, wall time 2m0s, memory": {longTimeout},
	} {
		if o := harness.Jail(t, append([]string{"judge", "--cpu-time=30s", problem}, args...)...); !strings.Contains(o.Stdout, want) {
			t.Errorf("want %q, got %+v", want, o)
		}
	}
}
