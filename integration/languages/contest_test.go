package languages_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jail/jail/judge"
)

// Each program in testdata/contest reads the number of a case and a size. The sizes here are
// what the runtime itself allows of recursion, and an array of about half the memory limit.
var contestLanguages = []struct {
	name, file   string
	depth, array int
	failure      string // in the message of a run that fails
}{
	{"kotlin", "cases.kt", 1_000_000, 16_000_000, "on purpose"},
	{"pypy", "cases.py", 100_000, 16_000_000, "on purpose"},
	{"csharp", "cases.cs", 1_000_000, 16_000_000, "on purpose"},
	{"haskell", "cases.hs", 1_000_000, 16_000_000, "on purpose"},
	{"pascal", "cases.pas", 1_000_000, 16_000_000, "on purpose"},
	{"lua", "cases.lua", 150_000, 8_000_000, "on purpose"},
	{"perl", "cases.pl", 300_000, 3_000_000, "on purpose"},
	{"r", "cases.R", 10_000, 16_000_000, "on purpose"},
	{"sqlite", "cases.sql", 1_000_000, 1_000_000, "malformed JSON"},
}

// judged returns the result of the one solution that `jail judge` is given.
func (d *workDir) judged(args ...string) (r judge.Result) {
	d.Helper()
	outcome := d.jail(append([]string{"judge", "--json", "--compile-timeout", "5m"}, args...)...)
	if err := json.Unmarshal([]byte(outcome.Stdout), &r); err != nil {
		d.Fatalf("jail judge %q printed no result: %+v", args, outcome)
	}
	return r
}

func (d *workDir) saveTest(name, input string, answer any) string {
	d.save(name+".in", input)
	d.save(name+".out", fmt.Sprintln(answer))
	return filepath.Dir(name)
}

func TestContestLanguagesPassTheSharedCases(t *testing.T) {
	needAll(t)
	for _, l := range contestLanguages {
		t.Run(l.name, func(t *testing.T) {
			t.Parallel()
			d := newWorkDir(t).withEmptyCache()
			program, err := filepath.Abs("testdata/contest/" + l.file)
			if err != nil {
				t.Fatal(err)
			}
			want := map[string]judge.Verdict{}
			for _, c := range []struct {
				name, input string
				answer      int
				verdict     judge.Verdict
			}{
				{"input", "1 200000\n" + strings.Repeat("1000000\n", 200_000), 200_000_000_000, judge.Accepted},
				{"recursion", fmt.Sprintln(2, l.depth), l.depth, judge.Accepted},
				{"array", fmt.Sprintln(3, l.array), l.array, judge.Accepted},
				{"wrong", "2 1\n", 2, judge.WrongAnswer},
				{"failure", "4 1\n", 0, judge.RuntimeError},
				{"memory", "6 100\n", 0, judge.MemoryLimit},
				{"output", "7 1000\n", 0, judge.OutputLimit},
			} {
				d.saveTest("cases/"+c.name, c.input, c.answer)
				want[c.name] = c.verdict
			}
			// The time is ample, so that only the endless loop below depends on it.
			flags := []string{"--lang", l.name, "--cache-solutions", "--memory", "256m", "--output", "16m"}
			r := d.judged(append(flags, "--cpu-time", "60", "cases", program)...)
			if len(r.Tests) != len(want) || r.CompileOutput != "" {
				t.Fatalf("got %+v", r)
			}
			for _, test := range r.Tests {
				if test.Verdict != want[test.Name] || test.Name == "failure" && !strings.Contains(test.Message, l.failure) {
					t.Errorf("want %s, got %+v", want[test.Name], test)
				}
			}
			loop := d.saveTest("loop/1", "5 1\n", 0)
			if r := d.judged(append(flags, "--cpu-time", "0.5", loop, program)...); r.Verdict != judge.TimeLimit {
				t.Errorf("want TLE, got %+v", r)
			}
			if r := d.judged(append(flags, "--cpu-time", "60", loop, d.save("broken"+filepath.Ext(program), ")(;\n"))...); r.Verdict != judge.CompileError || r.CompileOutput == "" {
				t.Errorf("want CE, got %+v", r)
			}
		})
	}
}

// The stand-in for each tool complains as a compiler does of a source.
func TestABrokenToolchainIsNoCompileError(t *testing.T) {
	needAll(t)
	for language, tool := range map[string]string{
		"kotlin": "kotlinc", "pypy": "python", "csharp": "mcs", "haskell": "ghc", "pascal": "fpc", "lua": "lua", "perl": "perl",
		"r": "rscript", "sqlite": "sqlite", "c": "cc", "cpp": "cc", "rust": "rustc", "typescript": "tsc", "ruby": "ruby", "php": "php",
	} {
		t.Run(language, func(t *testing.T) {
			d := newWorkDir(t).withoutCache()
			standIn := filepath.Join(d.dir, d.save("tools/broken", "#!/bin/sh\necho 'main:1: error: no library' >&2\nexit 1\n"))
			if err := os.Chmod(standIn, 0o755); err != nil {
				t.Fatal(err)
			}
			d.install(language, fmt.Sprintf("extends = %q\ntools.%s = [%q]", language, tool, standIn))
			r := d.judged("--cpu-time", "60", "--lang", language, d.saveTest("sum/1", "", 1), d.save("solution", "1\n"))
			if r.Verdict != judge.JudgeError || !strings.Contains(r.Message, "not installed properly") || !strings.Contains(r.Message, "no library") {
				t.Errorf("got %+v", r)
			}
		})
	}
}

func TestSecondaryLanguagesAreDataBesideOthers(t *testing.T) {
	d := newWorkDir(t)
	for _, name := range []string{"main.sql", "main.pl", "main.lua", "main.R", "Main.kt", "Main.cs", "main.hs", "main.pas"} {
		d.save("app/"+name, "data\n")
	}
	d.save("app/run.sh", "cat main.sql")
	d.prints("data\n", "app")

	d.save("sum.py", "print(open('table.sql').read())")
	if r := d.judged("--cpu-time", "60", "--grader", d.save("table.sql", "7"), d.saveTest("sum/1", "", 7), "sum.py"); r.Verdict != judge.Accepted {
		t.Errorf("with a data file as the grader, got %+v", r)
	}
}

func TestPrologIsNotTakenForPerl(t *testing.T) {
	needAll(t)
	d := newWorkDir(t)
	d.ends(125, "", "looks like another language", "exec", d.save("a.pl", "main :-\n  write(1), nl.\n"))
	d.prints("-1", d.save("b.pl", "print(0 ? abs(1) :-1);\n"))
}

func TestPyPyIsAKindOfPython(t *testing.T) {
	needAll(t)
	d := newWorkDir(t)
	program := d.save("which.py", "#!/usr/bin/env pypy3\nimport sys\nprint(sys.implementation.name)\n")
	d.prints("cpython\n", program)

	d.save("kattis/problem.yaml", "problem_format_version: 2025-09\nlanguages: [python3]\nlimits: {time_limit: 60}\n")
	d.saveTest("kattis/data/secret/1", "", "pypy")
	d.save("kattis/data/secret/1.ans", "pypy\n")
	if r := d.judged("--lang", "pypy", "kattis", program); r.Verdict != judge.Accepted {
		t.Errorf("where python3 is allowed, got %+v", r)
	}

	d.save("polygon/problem.xml", `<problem><judging><testset name="tests"><time-limit>60000</time-limit><test-count>1</test-count>
<input-path-pattern>tests/%02d</input-path-pattern><answer-path-pattern>tests/%02d.a</answer-path-pattern><tests><test/></tests></testset></judging>
<assets><solutions><solution tag="main"><source path="which.py" type="python.pypy3-64"/></solution></solutions></assets></problem>`)
	d.save("polygon/which.py", "import sys\nprint(sys.implementation.name)\n")
	d.save("polygon/tests/01", "\n")
	for _, implementation := range []string{"pypy", "cpython"} {
		d.save("polygon/tests/01.a", implementation+"\n")
		if r := d.judged("polygon"); r.Verdict != judge.Accepted {
			t.Errorf("want %s, got %+v", implementation, r)
		}
		d.install("pypy", "extends = 'pypy'\ntools.python = ['no-such-pypy']")
	}
}

func TestContestLanguagesTakeSeveralFiles(t *testing.T) {
	needAll(t)
	for language, files := range map[string]map[string]string{
		"kotlin":  {"a.kt": "package p\nval word = \"ok\"", "b.kt": "package p\nobject B { @JvmStatic fun main(a: Array<String>) = println(word) }"},
		"csharp":  {"a.cs": "#if ONLINE_JUDGE\nclass A { public const string Word = \"ok\"; }\n#endif", "b.cs": "class B { static void Main() => System.Console.WriteLine(A.Word); }"},
		"haskell": {"src/A.hs": "module A where\nword = \"ok\"", "src/b.hs": "import A\nmain = putStrLn word"},
		"pascal":  {"src/a.pp": "unit a; interface {$ifdef ONLINE_JUDGE} const W = 'ok'; {$endif} implementation end.", "src/b.pas": "uses a; begin writeln(W) end."},
		"lua":     {"a.lua": "return 'ok'", "b.lua": "print((require 'a'))"},
		"perl":    {"A.pm": "package A; sub word { 'ok' } 1;", "b.pl": "use A; print A::word();"},
		"r":       {"a.R": "word <- 'ok'", "b.R": "source('a.R')\ncat(word, commandArgs(TRUE))"},
		"sqlite":  {"a.sql": "CREATE TABLE t AS SELECT 'ok';", "b.sql": ".read a.sql\nSELECT * FROM t;"},
	} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			d := newWorkDir(t)
			for name, text := range files {
				d.save("app/"+name, text)
			}
			r := d.judged("--cpu-time", "60", "--compiler-flag", "-DONLINE_JUDGE", d.saveTest("ok/1", "", "ok"), "app")
			if r.Verdict != judge.Accepted {
				t.Errorf("got %+v", r)
			}
		})
	}
}
