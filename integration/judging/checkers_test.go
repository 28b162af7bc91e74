package judging_test

import (
	"testing"

	"github.com/jail/jail/integration/harness"
)

// evalChecker is a checker that runs the second line of the input.
const evalChecker = "eval \"$(sed -n 2p \"$1\")\"\n"

func TestKattisValidator(t *testing.T) {
	problem := cases("data/secret/",
		"echo hi\n"+`echo "$(cat) $(cat "$2") $4 $5" >"$3"judgemessage.txt; exit 42`,
		"true\n"+`echo for the team >"$3"teammessage.txt; exit 43`,
		"exit 1\nexit 42",
		"true\nexit 0",
		"true\nkill -ABRT $$",
		"true\nhead -c 200M /dev/zero | tail",
		"true\n"+`touch "$3"nextpass.in; exit 42`,
		"true\ntouch /usr/escaped || exit 42",
	).with(tree{
		"problem.yaml":               "validation: custom\nvalidator_flags: one\nlimits: {validation_memory: 16}",
		"data/secret/testdata.yaml":  "output_validator_flags: two",
		"output_validators/v/any.sh": evalChecker,
	}).dir(t)
	r := judged(t, 125, problem, shell(t, evalInput))[0]
	expect(t, r, "AC WA RE JE JE JE JE AC", "hi ok one two", "for the team", "exit code 0, not 42 or 43", "SIGABRT", "memory limit of 16 MiB", "multi-pass")
	if r.Verdict != "JE" {
		t.Errorf("the contestant is blamed: %+v", r)
	}
}

func TestValidatorWithScripts(t *testing.T) {
	files := cases("data/secret/", "echo ok", "echo no").with(tree{"problem.yaml": format2025})
	built := files.with(tree{"output_validator/build": "#!/bin/sh\r\ncp text run\r\nchmod +x run\r\n", "output_validator/text": "grep -q ok && exit 42; exit 43"})
	expect(t, judged(t, 1, built.zip(t), shell(t, evalInput))[0], "AC WA")
	broken := files.with(tree{"output_validator/build": "echo no luck; exit 1"})
	if r := judged(t, 125, broken.dir(t), shell(t, evalInput))[0]; r.Verdict != "JE" || r.CompileOutput != "no luck\n" {
		t.Errorf("%+v", r)
	}
}

func TestValidatorScores(t *testing.T) {
	scoring := func(inputs ...string) string {
		return cases("data/secret/", inputs...).with(tree{"problem.yaml": format2025 + "type: scoring", "output_validator/v.sh": evalChecker}).dir(t)
	}
	r := judged(t, 1, scoring("true\nexit 42", "true\nexit 43", "true\necho 0.5 >$3/score_multiplier.txt; exit 42", "true\necho 2 >$3/score.txt; exit 42"), shell(t, evalInput))[0]
	if r.Score == nil || r.Score.Points != 25+12.5+2 || r.Score.Max != 100 {
		t.Errorf("%+v", r.Score)
	}
	r = judged(t, 125, scoring("true\necho 51 >$3/score.txt; exit 42", "true\necho many >$3/score.txt; exit 42"), shell(t, evalInput))[0]
	expect(t, r, "JE JE", "outside 0 to 50", "no number")
}

func TestTestlibChecker(t *testing.T) {
	problem := cases("",
		"echo hi\n"+`echo "ok $(cat "$2") $(cat "$3")" >&2`, "true\necho wrong answer >&2; exit 1", "true\nexit 2",
		"true\necho FAIL bad jury >&2; exit 3", "true\necho points 5 >&2; exit 7", "true\necho 'partially correct (0)' >&2", "true\nexit 42",
	).dir(t)
	expect(t, judged(t, 125, "--checker", shell(t, evalChecker), problem, shell(t, evalInput))[0],
		"AC WA WA JE JE WA JE", "ok hi ok", "wrong answer", "FAIL bad jury", "5 points, outside 0 to 1")
}

func TestTheHeaderBesideACheckerIsFoundByEitherSpelling(t *testing.T) {
	for _, header := range []string{`"testlib.h"`, "<testlib.h>"} {
		dir := tree{"testlib.h": "#define WRONG 1\n", "check.cpp": "#include " + header + "\nint main() { return WRONG; }\n"}.dir(t)
		expect(t, judged(t, 1, "--checker", dir+"/check.cpp", cases("", "").dir(t), shell(t, "echo ok"))[0], "WA")
	}
}

func TestBrokenCheckerIsNeverTheContestantsFault(t *testing.T) {
	harness.Need(t, "python3")
	harness.Need(t, "gcc")
	problem, solution := cases("", "echo ok").dir(t), shell(t, evalInput)
	expect(t, judged(t, 125, "--checker", source(t, "c.py", "1/0"), problem, solution)[0], "JE", "ZeroDivisionError")
	expect(t, judged(t, 125, "--checker", source(t, "c.py", "if"), problem, solution)[0], "JE", "SyntaxError")
	expect(t, judged(t, 125, "--checker", source(t, "c.c", "nonsense"), problem, solution)[0], "", "the checker does not compile")
	withHeader := tree{"c.c": "#include \"testlib.h\"\nint main(void) { return CODE; }", "testlib.h": "#define CODE 0"}.dir(t)
	expect(t, judged(t, 0, "--checker", withHeader+"/c.c", problem, solution)[0], "AC")
}

// interactiveProblem makes an interactive problem. Each case has two lines of shell:
// the first is sent to the solution to run, and the interactor runs the second.
func interactiveProblem(t *testing.T, limits string, parts ...string) string {
	return cases("data/secret/", parts...).with(tree{
		"problem.yaml": format2025 + "type: interactive\nlimits: {" + limits + "}", "output_validator/v.sh": "head -1 \"$1\"\n" + evalChecker,
	}).dir(t)
}

func TestWhoEndedFirstDecides(t *testing.T) {
	const rejectAtEOF = "cat >/dev/null; exit 43"
	problem := interactiveProblem(t, "time_limit: 1",
		"echo hi; read x; [ $x = ho ]\nread x; echo ho; exit 42",
		// The interactor ends first.
		"read x || exit 1\nexit 43",
		"while :; do echo x; done\nexit 43",
		"sleep 1000\nexit 43",
		"cat; head -c 1M /dev/zero\nexit 42",
		"cat; exit 1\nexit 42",
		"read x || exit 1\nexit 1",
		// The solution ends first.
		"exit 1\n"+rejectAtEOF,
		"while :; do :; done\n"+rejectAtEOF,
		"true\n"+rejectAtEOF,
		"true\ncat; head -c 1M /dev/zero && exit 42",
		"exit 1\ncat; head -c 1M /dev/zero && exit 43",
	)
	for _, jobs := range []string{"--jobs=1", "--jobs=4"} {
		expect(t, judged(t, 125, jobs, problem, shell(t, evalInput))[0], "AC WA WA WA AC RE JE RE TLE WA AC RE")
	}
}

func TestDeadlockEndsAtTheWallLimit(t *testing.T) {
	expect(t, judged(t, 1, "--timeout=300ms", interactiveProblem(t, "", "read x\nread x; exit 43"), shell(t, evalInput))[0], "TLE", "wall time limit of 300ms")
	expect(t, judged(t, 125, interactiveProblem(t, "validation_time: 1", "true\nsleep 1000"), shell(t, evalInput))[0], "JE", "still running")
}

func TestTestlibInteractor(t *testing.T) {
	interactor := shell(t, `cat "$1"; read x || exit 2; echo "$x" >"$2"`)
	unanswered := tree{"01": "echo ok", "02": "true"}.dir(t)
	expect(t, judged(t, 1, "--interactor", interactor, unanswered, shell(t, evalInput))[0], "AC WA")
	checker := shell(t, `cmp "$2" "$3" >&2`)
	expect(t, judged(t, 1, "--interactor", interactor, "--checker", checker, cases("", "echo ok", "echo no").dir(t), shell(t, evalInput))[0], "AC WA", "differ")
}

func TestARubyCheckersCrashIsAJudgeError(t *testing.T) {
	harness.Need(t, "ruby")
	problem, solution := cases("", "").dir(t), shell(t, "echo ok")
	for _, code := range []string{`raise "bug"`, `require "json"; JSON.parse("{")`, `require "absent"`, "def ("} {
		expect(t, judged(t, 125, "--checker", source(t, "a.rb", code), problem, solution)[0], "JE", "the checker failed")
	}
	expect(t, judged(t, 1, "--checker", source(t, "a.rb", `abort "no"`), problem, solution)[0], "WA", "no")
}

func TestScriptedCheckersCrashIsAJudgeError(t *testing.T) {
	harness.Need(t, "node")
	problem, solution := cases("", "").dir(t), shell(t, "echo ok")
	for name, code := range map[string]string{"a.js": `throw new Error("bug")`, "b.js": `JSON.parse("{")`, "c.sh": "if then"} {
		expect(t, judged(t, 125, "--checker", source(t, name, code), problem, solution)[0], "JE", "the checker failed")
	}
	expect(t, judged(t, 1, "--checker", source(t, "d.js", `console.error("no"); process.exit(1)`), problem, solution)[0], "WA", "no")
}
