package toolchain

import "testing"

// unrelated returns languages to which the built-in patterns must apply all the
// same: none, one that extends nothing, and one that empties the keys.
func unrelated(t *testing.T) []*Profile {
	ownDir(t)
	return []*Profile{
		nil,
		loadOwn(t, "kotlin", ownLanguage("'.kt'")),
		loadOwn(t, "java", "extends = 'java'\nsource = { stack_trace = [], crash = [] }"),
	}
}

func TestBuiltInStackTracesAreCutInEveryLanguage(t *testing.T) {
	for _, language := range unrelated(t) {
		for _, trace := range []string{
			"", "\n    at f (a.js:1)", "\n----- Native stack trace -----", "\n 1: 0xb7a940", "\n(Use `node --trace-uncaught ...`)",
			"\n\tat A.main\n\tat B.main", "\n\ngoroutine 1 [running]:", "\n\nruntime stack:\nf()\n\ngoroutine 1", "\nnote: run with `RUST_BACKTRACE=1`",
		} {
			equal(t, string(CutStackTrace(language, []byte("log\n\xff the cause"+trace))), "log\n\xff the cause")
		}
	}
}

func TestBuiltInCrashesAreKnownInEveryLanguage(t *testing.T) {
	for _, language := range unrelated(t) {
		for _, c := range []struct {
			code   int
			stderr string
			want   bool
		}{
			{1, "Traceback (most recent call last):\n", true},
			{1, `  File "/box/a.py", line 1`, true},
			{1, `Exception in thread "main"`, true},
			{2, "panic: oops", true},
			{1, "Error: oops\n\nNode.js v20.1.0\n", true},
			{2, "/box/a.sh: line 1: oops\n/box/a.sh: line 2: syntax error near", true},
			{1, "/box/a.rb:1:in `<main>': oops (RuntimeError)\n", true},
			{1, "<internal:/usr/lib/ruby/kernel_require.rb>:85:in `require': cannot load such file", true},
			{1, "/box/a.rb:1: syntax error, unexpected end-of-input", true},
			{1, "/box/a.rb:1: warning: unused\nwrong answer", false},
			{0, "panic: oops", false},
			{1, "", false},
			// A checker may quote the solution's output.
			{1, "wrong answer: found\npanic: oops", false},
			{1, "found /box/a.rb:1:in `<main>': oops", false},
			{1, "found\nNode.js v20.1.0\nexpected 3", false},
			{1, "/box/a.sh: line 1: 1 2: syntax error in expression", false},
		} {
			if Crashed(language, c.code, []byte(c.stderr)) != c.want {
				t.Errorf("code %d, %q: want %v", c.code, c.stderr, c.want)
			}
		}
	}
}

func TestOwnPatternsApplyToTheirLanguageAlone(t *testing.T) {
	ownDir(t)
	squirrel := loadOwn(t, "squirrel", ownLanguage("'.nut'")+`source.stack_trace = ['\nCALLSTACK']
source.crash = ['^sq: ']
source.crash_exit_code = 1`)
	stderr := []byte("sq: oops\nCALLSTACK\n\t[C]: in ?")
	equal(t, string(CutStackTrace(squirrel, stderr)), "sq: oops")
	equal(t, []bool{Crashed(squirrel, 1, stderr), Crashed(squirrel, 2, stderr)}, []bool{true, false})
	bash := load(t, "bash")
	equal(t, CutStackTrace(bash, stderr), stderr)
	equal(t, Crashed(bash, 1, stderr), false)
}

func TestSeveralMains(t *testing.T) {
	ownDir(t)
	loadOwn(t, "c", ownLanguage("'.c'"))
	loadOwn(t, "cpp", ownLanguage("'.cpp'"))
	loadOwn(t, "listed", "compile.several_mains = ['two mains']")
	named := write(t, t.TempDir()+"/named.toml", "compile.several_mains = ['second main']")
	for _, output := range []string{"b.c:1: multiple definition of `main'; a.o", "./b.go:2:6: main redeclared in this block", "two mains"} {
		equal(t, SeveralMains("", output), true)
	}
	equal(t, SeveralMains("", "multiple definition of `f'"), false)
	equal(t, []bool{SeveralMains(named, "second main"), SeveralMains("", "second main")}, []bool{true, false})
}
