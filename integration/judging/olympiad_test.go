package judging_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/judge"
)

func TestNamedFiles(t *testing.T) {
	problem := cases("",
		"echo ok >a[1].out", "echo no >a[1].out", "echo ok", "true", "echo ok >a[1].out; exit 1", "ln -s /etc/passwd a[1].out",
		"head -c 2M /dev/zero >a[1].out", "truncate -s 1T a[1].out", "mkdir a[1].out; echo ok >a[1].out/x", "{ cat; echo ok; } >a[1].out; echo debug",
	).dir(t)
	// The solution's own copy of the input gives way to the test's, and its old output is dropped.
	solution := tree{"main.sh": `eval "$(cat a.in)"`, "a.in": "exit 9", "a[1].out": "ok"}.dir(t)
	r := judged(t, 1, "--input-file=a.in", "--output-file=a[1].out", "--output=1m", problem, solution)[0]
	expect(t, r, "AC WA WA WA RE OLE OLE OLE WA AC", `got "no"`, "must go to the file a[1].out", "wrote no file", "no regular file")

	checked := judged(t, 1, "--output-file=o", "--checker", shell(t, `grep -q yes "$2"`), cases("", "echo yes >o", "echo yes; touch o").dir(t), shell(t, evalInput))
	expect(t, checked[0], "AC WA")
	refused(t, "plain name", "--input-file=../a", problem, solution)
	refused(t, "an interactive problem can have no named", "--output-file=o", "--interactor", shell(t, ""), problem, solution)
}

func TestGraders(t *testing.T) {
	harness.Need(t, "gcc")
	harness.Need(t, "python3")
	dir := tree{
		"grader.c": "#include <stdio.h>\n#include \"word.h\"\nint main(void) { puts(word()); }", "word.h": "const char *word(void);",
		"grader.py": "import solution\nprint(solution.word())",
	}.dir(t)
	problem := cases("", "").dir(t)
	results := judged(t, 1, "--grader", dir+"/grader.c", "--grader", dir+"/grader.py", problem,
		source(t, "one.c", "#include \"word.h\"\n"+`const char *word(void) { return "ok"; }`),
		source(t, "two.py", `def word(): return "ok"`), source(t, "grader.py", `def word(): return "no"`), shell(t, "echo ok"))
	for i, want := range []string{"AC", "AC", "WA", ""} {
		expect(t, results[i], want)
	}
	if !strings.Contains(results[3].CompileOutput, "no grader for bash, only for c and python") {
		t.Errorf("%+v", results[3])
	}
	kit := tree{"word.c": `const char *word(void) { return "ok"; }`, "sample_grader.c": "int main(void) { return 1; }"}.dir(t)
	expect(t, judged(t, 0, "--grader", dir+"/grader.c", problem, kit)[0], "AC")
	broken := source(t, "grader.py", "import solution\nprint(")
	expect(t, judged(t, 125, "--grader", broken, problem, source(t, "a.py", ""))[0], "", "own grader.py has a syntax error")

	together := cases("lib/tests/", "").dir(t)
	refused(t, "holds tests or the checker", "--grader", together+"/lib", together, shell(t, ""))
	loaded, err := judge.Load(together)
	harness.NoError(t, err)
	defer loaded.Close()
	if _, err := loaded.Files("./lib/"); err == nil || !strings.Contains(err.Error(), "holds tests") {
		t.Errorf("got %v", err)
	}
	refused(t, "no such file", "--grader", dir+"/absent.c", problem, shell(t, ""))
}

func TestPartialPoints(t *testing.T) {
	gives := func(points string) string { return "\necho debug >&2; echo points " + points + " why >&2; exit 7" }
	checker, solution := shell(t, evalChecker), shell(t, "")
	r := judged(t, 1, "--checker", checker, cases("", gives("0.5"), gives("1"), "\nexit 0", "\necho 'partially correct (25)' >&2; exit 25").dir(t), solution)[0]
	expect(t, r, "PC AC AC PC", "0.5 why")
	expectScore(t, r, 2.75, 4)
	if r.Verdict != judge.PartlyCorrect || *r.Tests[0].Points != 0.5 || r.Tests[2].Points != nil {
		t.Errorf("%+v", r)
	}
	r = judged(t, 1, "--checker", checker, "--checker-points=20", cases("", gives("5"), gives("0")).dir(t), solution)[0]
	expectScore(t, r, 0.25, 2)
	if r.Verdict != judge.WrongAnswer {
		t.Errorf("%+v", r)
	}
	// A wrong answer's message may quote an output that looks like points.
	problem := cases("", gives("-1"), gives("many"), "\necho points 1 >&2; exit 1", "\necho 'partially correct (1)' >&2; exit 1").dir(t)
	expect(t, judged(t, 125, "--checker", checker, problem, solution)[0], "JE JE WA WA", "outside 0 to 1", "gave no number")
}

func TestPointsForFolders(t *testing.T) {
	const ok, wrong, half = "\nexit 0", "\nexit 1", "\necho points 0.5 >&2; exit 7"
	problem := cases("sample/", wrong).with(cases("sub1/", ok, ok)).with(cases("sub2/", ok, wrong)).with(cases("sub3/deep/", ok, half)).dir(t)
	checker, solution := "--checker="+shell(t, evalChecker), shell(t, "")
	r := judged(t, 1, checker, "--points=sub1/=10", "--points=./sub2=20", "--points", "sub3 = 70", problem, solution)[0]
	expectScore(t, r, 45, 100)
	if groups := r.Score.Groups; len(groups) != 3 || groups[2].Name != "sub3" || groups[2].Points != 35 {
		t.Errorf("%+v", groups)
	}
	expectScore(t, judged(t, 1, checker, "--points=sub*=10", problem, solution)[0], 15, 30)
	expectScore(t, judged(t, 1, checker, "--points=sub2/*=2.5", problem, solution)[0], 2.5, 5)
	refused(t, `"sub4", which is neither a test nor a folder`, "--points=sub4=1", problem, solution)
	refused(t, "has points from both", "--points=sub3=1", "--points=sub3/deep=1", problem, solution)
	refused(t, "from 0 up", "--points=sub1=-1", problem, solution)
	refused(t, "such as small=30", "--points=30", problem, solution)
	refused(t, "points of its own", "--points=secret=1", examples+"factors", solution)
}

func TestWhereTestlibHMayLie(t *testing.T) {
	harness.Need(t, "gcc")
	problem, solution := cases("", "").dir(t), shell(t, "echo ok")
	for header, include := range map[string]string{"testlib.h": `"testlib.h"`, "a/files/testlib.h": "<testlib.h>", "lib/testlib.h": `"../lib/testlib.h"`} {
		dir := tree{header: "#define WRONG 1\n", "a/check.c": "#include " + include + "\nint main(void) { return WRONG; }\n"}.dir(t)
		expect(t, judged(t, 1, "--checker", dir+"/a/check.c", problem, solution)[0], "WA")
	}
}

func TestACheckerThatIsAlreadyBuilt(t *testing.T) {
	code := source(t, "check.c", "int main(int n, char **a) { return n == 4 && a[1][0] ? 1 : 3; }")
	binary := strings.TrimSuffix(code, ".c")
	harness.NoError(t, exec.Command(harness.Need(t, "gcc"), "-o", binary, code).Run())
	problem, solution := cases("", "").dir(t), shell(t, "echo ok")
	expect(t, judged(t, 1, "--checker", binary, problem, solution)[0], "WA")
	refused(t, "nor is it a program that Linux can run", "--checker", source(t, "check.exe", "MZ"), problem, solution)
	if r := judged(t, 125, problem, binary)[0]; len(r.Tests) > 0 {
		t.Errorf("a contestant's binary was run: %+v", r)
	}
}

func TestTimeFactor(t *testing.T) {
	harness.Need(t, "python3")
	problem := cases("", "").dir(t)
	results := judged(t, 1, "--cpu-time=100ms", "--time-factor=python=3", problem, source(t, "a.py", "while 1: pass"), shell(t, "while :; do :; done"))
	expect(t, results[0], "TLE", "300ms")
	expect(t, results[1], "TLE", "100ms")
	if results[0].Tests[0].CPUTimeMS < 300 {
		t.Errorf("%+v", results[0])
	}
	refused(t, `the nearest is "python"`, "--time-factor=pyton=3", problem, shell(t, ""))
	refused(t, "must be from 0.01 to 100", "--time-factor=python=0", problem, shell(t, ""))
}

func TestOutputsAsTheSolution(t *testing.T) {
	problem := tree{"input1.txt": "", "output1.txt": "1", "input2.txt": "", "output2.txt": "2", "input10.txt": "", "output10.txt": "10"}.dir(t)
	outputs := tree{"mine/01.out": "\uFEFF1\r\n", "mine/Output_2.TXT": "3", "mine/input10.txt": "10", "mine/10.py": "10"}
	for _, solution := range []string{outputs.dir(t), outputs.zip(t)} {
		expect(t, judged(t, 1, "--output-only", problem, solution)[0], "AC WA WA", `expected "2", got "3"`, "no file is named")
	}
	twice := tree{"1.out": "1", "1.ans": "1", "2.out": strings.Repeat("2", 2000), "10": "10"}.dir(t)
	expect(t, judged(t, 1, "--output-only", "--output=1k", problem, twice)[0], "WA OLE AC", "send one")

	alike := tree{"1.in": "", "1.ans": "a", "01.in": "", "01.ans": "b"}.dir(t)
	expect(t, judged(t, 0, "--output-only", alike, tree{"1.out": "a", "01.out": "b"}.dir(t))[0], "AC AC")
	grouped := cases("easy/", "").with(cases("hard/", "")).dir(t)
	expect(t, judged(t, 1, "--output-only", grouped, tree{"easy/a.out": "ok"}.dir(t))[0], "AC WA")
	expect(t, judged(t, 0, "--output-only", "--checker", shell(t, `grep -q fine "$2"`), cases("", "").dir(t), source(t, "mine.txt", "fine"))[0], "AC")

	// Neither the problem nor a link to its answers is a solution.
	cheat := t.TempDir()
	link(t, cheat, "1.out", problem+"/output1.txt")
	for _, solution := range []string{problem, cheat, cheat + "/1.out"} {
		if o := harness.Jail(t, "judge", "--json", "--output-only", problem, solution); o.Exit == 0 || strings.Contains(o.Stdout, `"AC"`) {
			t.Errorf("%s: %+v", solution, o)
		}
	}
}
