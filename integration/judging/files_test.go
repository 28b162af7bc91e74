package judging_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/jail/jail/integration/harness"
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := tree{
		"problem.yaml":      "validator_flags: case_sensitive\nlimits:\n  memory: 64\n",
		"data/secret/1.in":  "1 2\n",
		"data/secret/1.ans": "3\n",
		"data/secret/2.in":  "2 2\n",
		"data/secret/2.ans": "5\n",
	}
	changes := map[string]func(name, text string) (string, string){
		"CRLF":             func(n, s string) (string, string) { return n, strings.ReplaceAll(s, "\n", "\r\n") },
		"BOM":              func(n, s string) (string, string) { return n, "\uFEFF" + s },
		"trailing spaces":  func(n, s string) (string, string) { return n, strings.ReplaceAll(s, "\n", "  \n") },
		"no final newline": func(n, s string) (string, string) { return n, strings.TrimSuffix(s, "\n") },
		"upper case": func(n, s string) (string, string) {
			return strings.TrimSuffix(n, filepath.Ext(n)) + strings.ToUpper(filepath.Ext(n)), s
		},
	}
	solution := shell(t, "set -e; "+adder)
	for what, change := range changes {
		t.Run(what, func(t *testing.T) {
			saved, plain := tree{"data/secret/.DS_Store": "x", "data/secret/._1.in": "x"}, tree{}
			wrapped := tree{"__MACOSX/p/data/secret/._1.in": "x", ".DS_Store": "x"}
			for name, text := range clean {
				name, text = change(name, text)
				saved[name], wrapped["p/"+name] = text, text
				if strings.HasPrefix(name, "data/") {
					plain[filepath.Base(name)] = text
				}
			}
			for _, problem := range []string{saved.dir(t), wrapped.zip(t), plain.zip(t)} {
				expect(t, judged(t, 1, problem, solution)[0], "AC WA", `line 1: expected "5", got "4"`)
			}
		})
	}
}

func TestMisuseAndBadProblemsAreNamed(t *testing.T) {
	good, solution := tree{"1.in": "1 2", "1.out": "3"}, shell(t, adder)
	problem := good.dir(t)
	refused(t, "no problem to judge")
	refused(t, "nowhere: no such file", "nowhere", solution)
	notJudged(t, "nowhere.c: it does not exist", problem, "nowhere.c")
	refused(t, "neither a folder nor a usable zip", solution, solution)
	refused(t, "it has no tests", t.TempDir(), solution)
	refused(t, "the input 2.in has no answer", good.with(tree{"2.in": ""}).dir(t), solution)
	refused(t, "problem.yaml: line 1", tree{"problem.yaml": "name: [a"}.dir(t), solution)
	refused(t, "no output_validator folder", tree{"problem.yaml": format2025 + "type: multi-pass"}.dir(t), solution)
	refused(t, `"../2.in"`, good.with(tree{"../2.in": ""}).zip(t), solution)
	refused(t, "no solutions of its own", problem)
	refused(t, "did you mean --jobs", problem, solution, "--job", "2")
	refused(t, "needs an argument: --jobs", problem, solution, "--jobs")
	refused(t, "between 1 and", "--jobs=1001", problem, solution)
	refused(t, "above 0, such as 4", "--jobs=0", problem, solution)
	refused(t, "above 0, such as 4", "--jobs=unlimited", problem, solution)
	refused(t, "--entry is for solutions", "--entry=a.py", problem)
	refused(t, "such as 1e-6", "--tolerance=nan", problem, solution)
	refused(t, "does not apply", "--tolerance=1", "--checker", shell(t, ""), problem, solution)
	refused(t, "not the name of a language", good.with(tree{
		"submissions/accepted/a.sh": adder, "submissions/submissions.yaml": "accepted: {language: ./mine.toml}",
	}).dir(t))

	linked := good.with(tree{"2.out": "3"}).dir(t)
	harness.NoError(t, os.Symlink("1.in", linked+"/2.in"))
	expect(t, judged(t, 0, linked, solution)[0], "AC AC")
	harness.NoError(t, os.Symlink(problem+"/1.in", linked+"/3.in"))
	refused(t, "3.in must be a file or folder within the problem", linked, solution)
	harness.NoError(t, syscall.Mkfifo(problem+"/2.in", 0o644))
	refused(t, "2.in is neither", problem, solution)
}

func TestDamagedTestIsAJudgeError(t *testing.T) {
	name := tree{"1.in": "1 2\n", "1.out": "3 intact\n"}.zip(t)
	data, err := os.ReadFile(name)
	harness.NoError(t, err)
	harness.NoError(t, os.WriteFile(name, bytes.Replace(data, []byte("intact"), []byte("broken"), 1), 0o644))
	expect(t, judged(t, 125, name, shell(t, adder))[0], "JE", "1.out", "checksum")
}

func TestOnlyATerminalGetsColourAndNoneGetsAProgramsEscapes(t *testing.T) {
	script, jail := harness.Need(t, "script"), harness.Binary(t, "jail")
	problem := cases("\x1b]0;name\a", `printf '\033]0;out\a'`, `printf '\033]0;err\a\302\233' >&2; exit 1`, "echo ok").dir(t)
	solution := shell(t, evalInput)
	onTerminal := func(env string) string {
		cmd := harness.Command(t)
		cmd.Path, cmd.Args = script, []string{"script", "-qc", `"$JAIL" judge ` + longTimeout + ` "$PROBLEM" "$SOLUTION"`, "/dev/null"}
		cmd.Env = append(os.Environ(), "TERM=xterm", "SHELL=/bin/sh", env, "JAIL="+jail, "PROBLEM="+problem, "SOLUTION="+solution)
		return harness.Finish(t, cmd).Stdout
	}
	for _, c := range []struct {
		output string
		fancy  bool
	}{{onTerminal("NO_COLOR="), true}, {onTerminal("NO_COLOR=1"), false}, {harness.Jail(t, "judge", longTimeout, problem, solution).Stdout, false}} {
		for part, want := range map[string]bool{
			"\x1b": c.fancy, "\x1b[1;31mWA": c.fancy, "─": c.fancy, " 1/3 ": c.fancy, "\x1b]": false, "\a": false, "\u009b": false,
			`\x1b]0;name\a`: true, `\x1b]0;out\a`: true, `\x1b]0;err\a\u009b`: true, "expected:": true, "1 of 3 passed": true,
		} {
			if strings.Contains(c.output, part) != want {
				t.Errorf("having %q should be %v: %q", part, want, c.output)
			}
		}
	}
}

func TestDOMjudgeTimeLimit(t *testing.T) {
	const ini = "domjudge-problem.ini"
	tests, solution := cases("data/secret/", ""), shell(t, "echo ok")
	for want, files := range map[string]tree{
		"3.5s": {".timelimit": "\uFEFF3.5\r\n"},
		"4s":   {ini: "name = a\r\n;timelimit=9\r\ntimelimit = '4' ; tight\r\n", "problem.yaml": "name: a"},
		"5s":   {".timelimit": "5", ini: "timelimit=9"},
		"6s":   {".timelimit": "9", "problem.yaml": format2025 + "limits: {time_limit: 6}"},
		"2s":   {ini: "name=a"},
	} {
		for _, problem := range []string{tests.with(files).dir(t), tests.with(files).zip(t)} {
			if o := harness.Jail(t, "judge", longTimeout, problem, solution); o.Exit != 0 || !strings.Contains(o.Stdout, "CPU time "+want) {
				t.Errorf("want %s, got %+v", want, o)
			}
		}
	}
	refused(t, `.timelimit: the time limit is "1,5"`, tests.with(tree{".timelimit": "1,5"}).dir(t), solution)
	refused(t, ini+`: the time limit is "0"`, tests.with(tree{ini: "timelimit=0"}).dir(t), solution)
	refused(t, ".timelimit must be a file", tests.with(tree{".timelimit/a": ""}).dir(t), solution)
}

func TestCheckerAmongPairsNeedsAChoice(t *testing.T) {
	solution := shell(t, "echo no")
	for _, name := range []string{"checker.cpp", "files/Check.CPP"} {
		problem := cases("", "").with(tree{name: ""}).dir(t)
		refused(t, name+" looks like a checker: name it with --checker", problem, solution)
		expect(t, judged(t, 1, "--no-checker", problem, solution)[0], "WA")
		expect(t, judged(t, 1, "--tolerance=1e-6", problem, solution)[0], "WA")
		expect(t, judged(t, 0, "--checker", shell(t, "exit 0"), problem, solution)[0], "AC")
		refused(t, "passed over", "--no-checker", "--checker", solution, problem, solution)
	}
}
