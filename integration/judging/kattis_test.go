package judging_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/judge"
)

func expectScore(t *testing.T, r judge.Result, points, most float64) {
	t.Helper()
	if r.Score == nil || r.Score.Points != points || r.Score.Max != most {
		t.Errorf("want %v of %v, got %+v of %+v", points, most, r.Score, r)
	}
}

func link(t *testing.T, dir, name, target string) {
	t.Helper()
	name = filepath.Join(dir, name)
	harness.NoError(t, os.MkdirAll(filepath.Dir(name), 0o755))
	harness.NoError(t, os.Symlink(target, name))
}

func TestWhatJudgingDoesNotNeedCannotStopIt(t *testing.T) {
	solution := shell(t, "echo ok")
	kattis := cases("data/secret/", "").with(tree{
		"problem.yaml": "name: a\ndifficulty: 3\ntags: [dp]\ngrade: 9\nchecked_by: a", "data/notes/todo.md": "", "submissions/accepted/a.sh": "echo ok",
	})
	for _, files := range []tree{kattis, cases("", "")} {
		problem := files.dir(t)
		for _, name := range []string{"problem.pdf", "statement", "data/secret/a.png", "submissions/accepted/b.sh", "include/c/a.h", "venv/bin/python3"} {
			link(t, problem, name, "/etc/passwd")
		}
		expect(t, judged(t, 0, problem, solution)[0], "AC")
		link(t, problem, "data/secret/group2", "/tmp")
		refused(t, "group2 must be a file or folder within the problem", problem, solution)
	}
	if o := harness.Jail(t, "judge", longTimeout, kattis.dir(t), solution); !strings.Contains(o.Stderr, `the unknown key "difficulty" is ignored`) {
		t.Errorf("%+v", o)
	}
}

func TestAPackageThatStatesNoMemoryLimitGetsTheFormatsUsual(t *testing.T) {
	harness.Need(t, "gcc")
	hungry := source(t, "a.c", "#include <stdio.h>\n#include <stdlib.h>\nint main(void) { volatile char *p = malloc(300 << 20);\n"+
		`for (int i = 0; i < 300 << 20; i += 4096) p[i] = 1; puts("ok"); }`)
	tests := cases("data/secret/", "")
	expect(t, judged(t, 0, "--cpu-time=20s", tests.with(tree{"problem.yaml": ""}).dir(t), hungry)[0], "AC")
	expect(t, judged(t, 1, "--cpu-time=20s", tests.dir(t), hungry)[0], "MLE")
}

func TestIncludedFilesAndConstants(t *testing.T) {
	harness.Need(t, "gcc")
	problem := tree{
		"problem.yaml":      format2025 + "constants: {ratio: 2.0, code: {value: 007, word: seven}}",
		"data/secret/1.in":  "",
		"data/secret/1.ans": "2.0 007 seven",
		"include/c/main.c":  "#include <stdio.h>\nconst char *word(void);\n" + `int main(void) { printf("{{ratio}} {{code}} %s", word()); }`,
		"include/default/t": "{{ratio}} {{code.value}} {{code.word}}",
	}.dir(t)
	own := tree{"main.sh": "cat t", "t": "its own"}.dir(t)
	for _, r := range judged(t, 0, problem, source(t, "word.c", `const char *word(void) { return "seven"; }`), own) {
		expect(t, r, "AC")
	}
}

func TestLanguagesOfAPackage(t *testing.T) {
	harness.Need(t, "python3")
	problem := cases("data/secret/", "").with(tree{"problem.yaml": format2025 + "languages: [python3, cpp]"}).dir(t)
	python := source(t, "a.py", `print("ok")`)
	results := judged(t, 1, problem, python, shell(t, "echo ok"))
	expect(t, results[0], "AC")
	if r := results[1]; r.Verdict != judge.CompileError || !strings.Contains(r.CompileOutput, "only python, cpp, and not bash") {
		t.Errorf("%+v", r)
	}
	expect(t, judged(t, 0, "--lang", source(t, "mine.toml", `extends = "python"`), problem, python)[0], "AC")
}

// countDown asks for passes until the input is 0. It notes each input in the feedback directory.
const countDown = `n=$(cat "$1"); echo "saw $n" >>"$3"judgemessage.txt
if [ "$TALK" ]; then echo "$n"; fi
read -r reply; [ "$reply" = "$n" ] || exit 43
[ "$n" = 0 ] || echo $((n - 1)) >"$3"nextpass.in
exit 42`

func TestMultiPass(t *testing.T) {
	tests := tree{"data/secret/a.in": "0", "data/secret/b.in": "2", "data/secret/c.in": "3"}
	for settings, validator := range map[string]string{
		"validation: custom multi-pass":                countDown,
		format2025 + "type: [interactive, multi-pass]": "TALK=1\n" + countDown,
	} {
		problem := tests.with(tree{"problem.yaml": settings + "\nlimits: {validation_passes: 3}", "output_validator/v.sh": validator}).dir(t)
		// Nothing that a solution writes is there in its next pass.
		results := judged(t, 125, problem, shell(t, "[ -e seen ] && exit 9; touch seen; head -1"), shell(t, `read -r n; [ $n = 1 ] && exit 5; echo $n`))
		expect(t, results[0], "AC AC JE", "saw 2\nsaw 1\nsaw 0", "more passes than the 3")
		if !strings.Contains(settings, "interactive") {
			expect(t, results[1], "AC RE RE", "in pass 2: exit code 5", "in pass 3")
		}
	}
	rejecting := tests.with(tree{"problem.yaml": format2025 + "type: multi-pass", "output_validator/v.sh": `touch "$3"nextpass.in; exit 43`})
	expect(t, judged(t, 125, rejecting.dir(t), shell(t, ""))[0], "JE JE JE", "but rejected")
}

func TestSeveralValidators(t *testing.T) {
	wants := func(word string) string {
		return `grep -q "${4:-` + word + `}" && exit 42; echo no ` + word + ` >&2; exit 43`
	}
	tests := cases("data/secret/", "echo x y", "echo x", "echo y").with(cases("data/secret/named/", "echo x")).
		with(cases("data/secret/with/", "echo z", "echo x y")).with(tree{
		"problem.yaml":                    "validation: custom",
		"data/secret/named/testdata.yaml": "output_validator_flags: one",
		"data/secret/with/testdata.yaml":  "output_validator_flags: {name: two, flags: z}",
	})
	for _, validators := range []tree{
		{"output_validators/one/v.sh": wants("x"), "output_validators/two/run": wants("y"), "output_validators/README": ""},
		{"output_validators/one.sh": wants("x"), "output_validators/two.sh": wants("y")},
	} {
		expect(t, judged(t, 1, tests.with(validators).dir(t), shell(t, evalInput))[0], "AC WA WA AC AC WA", "no x", "no y")
	}
}

func TestCustomGrader(t *testing.T) {
	problem := func(grader string) string {
		return cases("data/secret/", "echo ok", "exit 1", "echo no").with(tree{
			"problem.yaml":              "type: scoring",
			"data/secret/testdata.yaml": "grading: custom\ngrader_flags: times 7\non_reject: continue\naccept_score: 2.5",
			"graders/g.sh":              grader,
		}).dir(t)
	}
	const checksInput = `[ "$1 $(tr '\n' ,)" = "times AC 2.5,RTE 0,WA 0," ] && echo AC $2`
	expectScore(t, judged(t, 1, problem(checksInput), shell(t, evalInput))[0], 7, 0)
	if r := judged(t, 1, problem("echo WA 9"), shell(t, "echo ok"))[0]; r.Verdict != judge.WrongAnswer || r.Score.Points != 0 {
		t.Errorf("%+v", r)
	}
	expect(t, judged(t, 125, problem("echo fine"), shell(t, "echo ok"))[0], "AC AC AC", `the custom grader printed "fine"`)
	expect(t, judged(t, 125, problem("echo AC 1; exit 3"), shell(t, "echo ok"))[0], "AC AC AC", "the custom grader failed: exit code 3")
}

func TestSubmitAnswer(t *testing.T) {
	problem := cases("data/sample/", "").with(cases("data/secret/", "", "")).with(tree{
		"problem.yaml":                      format2025 + "type: [scoring, submit-answer]",
		"submissions/accepted/all/a.ans":    "OK",
		"submissions/accepted/all/b.ans":    "ok",
		"submissions/wrong_answer/half/b.a": "ok",
	}).dir(t)
	results := judged(t, 0, problem)
	expect(t, results[0], "AC AC AC", "a sample needs no output")
	expect(t, results[1], "AC WA AC", "no file is named as its output")
	expectScore(t, results[1], 50, 100)
}

func TestAnExpectedMessageMayComeLate(t *testing.T) {
	problem := cases("data/secret/", "").with(tree{
		"problem.yaml":                 format2025,
		"output_validator/v.sh":        `printf '%2000s\n' . | tr ' ' x >"$3"judgemessage.txt; cat >>"$3"judgemessage.txt; exit 42`,
		"submissions/submissions.yaml": "accepted: {message: needle}\naccepted/c.sh: {permited: [AC]}",
		"submissions/accepted/c.sh":    "echo needle",
		"submissions/accepted/a.sh":    "echo needle",
		"submissions/accepted/b.sh":    "echo hay",
	}).dir(t)
	if results := judged(t, 1, problem); results[0].Unexpected != "" || !strings.Contains(results[1].Unexpected, "needle") ||
		!strings.Contains(results[2].Unexpected, `"permited" is neither`) {
		t.Errorf("%+v", results)
	}
}

func TestDOMjudgesLabels(t *testing.T) {
	const tag = "# @EXPECTED_RESULTS@: "
	asExpected := tree{
		"accepted/ignored.sh":       tag + "WRONG-ANSWER\necho ok",
		"accepted/two/a.sh":         "echo no",
		"accepted/two/b.sh":         "echo ok",
		"mixed/either.sh":           "# See the @EXPECTED_RESULTS@ tag.\n" + tag + "  RUN_TIME_ERROR , correct \r\nexit 1",
		"mixed/beside/main.sh":      "true",
		"mixed/beside/expected.txt": "@EXPECTED_SCORE@: NO-OUTPUT",
		"no_output/a.sh":            "true",
		"wrong_answer/crashes.sh":   "grep -q later && exit 1; :",
		"check_manually/a.sh":       "exit 1",
	}
	not := tree{"mixed/wrong.sh": tag + "TIMELIMIT,RUN-ERROR\necho ok", "mixed/untagged.sh": "echo ok", "compiler_error/a.sh": "echo ok"}
	files := cases("data/secret/", "", "later").with(tree{
		"problem.yaml": "", ".timelimit": "5", "submissions.json": `{"submissions/accepted/two/": {"entry_point": "b.sh"}}`,
	})
	for name, code := range asExpected.with(not) {
		files["submissions/"+name] = code
	}
	results := judged(t, 1, files.dir(t))
	for _, r := range results {
		if _, isWrong := not[r.Solution]; isWrong != (r.Unexpected != "") {
			t.Errorf("%+v", r)
		}
	}
	if len(results) != 10 {
		t.Errorf("%+v", results)
	}
}
