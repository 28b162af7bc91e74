package mcp_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
)

func holdsOnly(t *testing.T, dir string, count int) {
	t.Helper()
	if entries, err := os.ReadDir(dir); err != nil || len(entries) != count {
		t.Errorf("the project holds %v (%v), want %d entries", entries, err, count)
	}
}

func TestGoCommandsWorkAndLeaveNothing(t *testing.T) {
	harness.Need(t, "go")
	dir := t.TempDir()
	harness.WriteFile(t, dir, "go.mod", "module example\n")
	harness.WriteFile(t, dir, "main.go", `package main; func main() { println("ran") }`)
	// The second run executes from the cache. `go test` builds where the first does.
	const line = "go run . 2>&1 && go run . 2>&1"
	jail := exec.Command(harness.Binary(t, "jail"), "run", "--profile", "go", "--timeout", "5m", "--rw", dir+":/box", "--", "sh", "-c", line)
	jail.Env = append(os.Environ(), harness.OnlyRequiredFills)
	if out, err := jail.CombinedOutput(); err != nil || string(out) != "ran\nran\n" {
		t.Errorf("%v: %s", err, out)
	}
	c := connect(t, "--timeout", "5m", "--rw", dir+":/project", "--workdir", "/project")
	c.prints("ran\nran\n", line)
	holdsOnly(t, dir, 2)
}

func TestTmpHasRoomAndExecutes(t *testing.T) {
	connect(t, "--lang=bash").prints("ran\n", "head -c 70M /dev/zero >/tmp/wheel && cp /bin/echo /tmp && /tmp/echo ran")
}

func TestWhatWasPrintedSurvivesAKill(t *testing.T) {
	harness.Need(t, "python3")
	const code = "import os; print(1); os.kill(os.getpid(), 9)"
	c := connect(t, "--lang=python")
	if r := c.call("run_code", args{"language": "python", "code": code}); r.Stdout != "1\n" {
		t.Errorf("run_code: %+v", r)
	}
	if r := c.run("python3 -c '" + code + "'"); r.Stdout != "1\n" {
		t.Errorf("run_command: %+v", r)
	}
}

func TestCodeImportsTheProject(t *testing.T) {
	dir := t.TempDir()
	harness.WriteFile(t, dir, "mine.py", "N = 1")
	harness.WriteFile(t, dir, "extra/other.py", "N = 2")
	harness.WriteFile(t, dir, "mine.rb", "N = 3")
	harness.WriteFile(t, dir, "lib.js", "exports.n = 1")
	harness.WriteFile(t, dir, "node_modules/dep/index.js", "exports.n = 1")
	c := connect(t, "--rw", dir+":/project", "--workdir", "/project", "--env", "PYTHONPATH=/project/extra")
	for language, test := range map[string]struct{ needs, code string }{
		"python":     {"python3", "import mine, other; print(mine.N + other.N)"},
		"ruby":       {"ruby", "require 'mine'; puts N"},
		"javascript": {"node", "console.log(require('lib').n + require('dep').n + require('/project/lib.js').n)"},
	} {
		t.Run(language, func(t *testing.T) {
			harness.Need(t, test.needs)
			if r, failure := c.try(t.Context(), "run_code", args{"language": language, "code": test.code}); r.Stdout != "3\n" {
				t.Errorf("%+v %s", r, failure)
			}
		})
	}
	holdsOnly(t, dir, 5)
	for tool, err := range c.session.Tools(t.Context(), nil) {
		harness.NoError(t, err)
		if tool.Name == "run_code" && !strings.Contains(tool.Description, "require('/project/lib.js')") {
			t.Errorf("the model is told only: %s", tool.Description)
		}
	}
}

func TestASanitizedProgramRuns(t *testing.T) {
	harness.SkipInVM(t)
	harness.Need(t, "/usr/bin/gcc")
	const line = `echo 'int main() { __builtin_puts("ran"); }' | gcc -fsanitize=address -xc - && ./a.out`
	connect(t, "--lang=c", "--timeout=5m").prints("ran\n", line)
}
