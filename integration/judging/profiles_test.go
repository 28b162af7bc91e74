package judging_test

import "testing"

// In this language the compiler keeps its flags, and a program is a shell script.
const flagKeeper = `compile = { command = ["sh", "-c", 'cp "$0" script; echo "$@" >flags', "{entry}", "{compiler_flags}"], out = ["script", "flags"] }
source.run = ["sh", "script"]
`

func TestAProfileWithoutKeysIsJudgedAsItsExtensionSays(t *testing.T) {
	profile := source(t, "own.toml", flagKeeper+"source.extensions = ['.java']")
	solution := source(t, "A.java", `printf '%s\n\tat A.main\n' "given $(cat flags)." >&2; exit 1`)
	r := judged(t, 1, "--lang", profile, "--compiler-flag=-DA", "--compiler-flag=-g", cases("", "").dir(t), solution)[0]
	expect(t, r, "RE", "given -g.")
}

func TestAProfileDescribesItsRuntimeAndCompiler(t *testing.T) {
	t.Setenv("XDG_CONFIG_HOME", tree{"jail/profiles/own.toml": `[source]
extensions = [".own"]
run = ["sh", "script"]
stack_trace = ['\ncalled from']
crash = ['^oops']
[compile]
command = ["sh", "-c", '[ ! -e b.own ] || { echo two starts; exit 1; }; cp "$0" script; echo "$@" >flags', "{entry}", "{compiler_flags}"]
out = ["script", "flags"]
include_flags = ["--headers=."]
several_mains = ["two starts"]`}.dir(t))
	problem, good := cases("", "").dir(t), shell(t, "echo ok")
	crasher := source(t, "a.own", `printf 'oops, the cause\ncalled from main\n' >&2; exit 1`)
	expect(t, judged(t, 1, problem, crasher)[0], "RE", "the cause")
	expect(t, judged(t, 125, "--checker", crasher, problem, good)[0], "JE", "the cause")

	checker := tree{"check.own": "cat flags testlib.h | xargs >&2; exit 1", "testlib.h": "the header"}.dir(t) + "/check.own"
	expect(t, judged(t, 1, "--checker", checker, problem, good)[0], "WA", "--headers=. the header")

	mains := tree{"main.own": "", "b.own": ""}.dir(t)
	wantAdvice(t, 1, []string{"judge", problem, mains}, mains+"/*")
}
