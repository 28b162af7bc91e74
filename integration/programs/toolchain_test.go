package programs_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness/workload"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

// A toolchainCase reads "3 4" and prints "héllo 5".
type toolchainCase struct {
	needs, file string
	args        []string
	heavy       bool
}

func toolchainCases(t *testing.T) map[string]toolchainCase {
	const dir = "testdata/"
	return map[string]toolchainCase{
		"gcc":     {"/usr/bin/gcc", dir + "hypot.c", []string{"sh", "-c", "gcc -O2 hypot.c -lm && ./a.out"}, false},
		"g++":     {"/usr/bin/g++", dir + "hypot.cpp", []string{"sh", "-c", "g++ -pthread hypot.cpp && ./a.out"}, true},
		"python3": {"/usr/bin/python3", dir + "hypot.py", []string{"python3", "hypot.py"}, false},
		"node":    {"/usr/bin/node", dir + "hypot.js", []string{"node", "hypot.js"}, true},
		"java":    {"/usr/bin/javac", dir + "Hypot.java", []string{"java", "Hypot.java"}, true},
		"go":      {"/bin/sh", harness.Binary(t, "probe"), []string{"./probe", "hypot"}, false},
		"bash":    {"/bin/bash", dir + "hypot.sh", []string{"bash", "hypot.sh"}, false},
	}
}

func eachToolchain(t *testing.T, command func(*testing.T, toolchainCase) *exec.Cmd) {
	for name, c := range toolchainCases(t) {
		t.Run(name, func(t *testing.T) {
			if c.heavy && harness.InVM() {
				t.Skip("too slow on an emulated CPU; the native run covers it")
			}
			harness.Need(t, c.needs)
			cmd := command(t, c)
			cmd.Stdin = strings.NewReader("3 4\n")
			if got := harness.Finish(t, cmd); got != (harness.Outcome{Stdout: "héllo 5\n"}) {
				t.Errorf("%q: %+v", cmd.Args, got)
			}
		})
	}
}

func TestV8ToolchainsNeedNoFlags(t *testing.T) {
	eachToolchain(t, func(t *testing.T, c toolchainCase) *exec.Cmd {
		return harness.Command(t, append([]string{"run", "--in", c.file}, c.args...)...)
	})
}

// runGo runs the go command with no C compiler.
func runGo(t *testing.T, dir string, args ...string) string {
	t.Helper()
	if harness.InVM() {
		t.Skip("the virtual machine has no Go toolchain; the native run covers it")
	}
	cmd := exec.Command(harness.Need(t, "go"), args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off")
	outcome := harness.Finish(t, cmd)
	if outcome.Exit != 0 {
		t.Fatalf("go %q: %s", args, outcome.Stderr)
	}
	return outcome.Stdout
}

func TestV8ToolchainsFromAnotherModule(t *testing.T) {
	const module = "github.com/jail/jail"
	dir, root := t.TempDir(), strings.TrimSpace(runGo(t, ".", "list", "-m", "-f", "{{.Dir}}"))
	// Our own requirements are in the module cache already, so nothing is fetched.
	for _, name := range []string{"../../go.mod", "../../go.sum", "testdata/embedder/main.go"} {
		harness.WriteFile(t, dir, filepath.Base(name), harness.ReadFile(t, name))
	}
	runGo(t, dir, "mod", "edit", "-module", "example.com/embedder", "-require", module+"@v0.0.0", "-replace", module+"="+root)
	runGo(t, dir, "build", "-buildvcs=false", "-o", "embedder")
	embedder := filepath.Join(dir, "embedder")

	t.Run("five lines", func(t *testing.T) {
		if got := harness.Finish(t, exec.Command(embedder)); got != (harness.Outcome{Stdout: "hi\n"}) {
			t.Errorf("%+v", got)
		}
	})
	eachToolchain(t, func(t *testing.T, c toolchainCase) *exec.Cmd {
		return exec.CommandContext(t.Context(), embedder, append([]string{c.file}, c.args...)...)
	})
}

func TestLibraryAndCLINeedNoCgo(t *testing.T) {
	dir := t.TempDir()
	runGo(t, "../..", "build", "-buildvcs=false", "-o", dir, "./nsjail", "./cmd/jail")
	if got := harness.Finish(t, exec.Command(filepath.Join(dir, "jail"), "run", "echo", "hi")); got != (harness.Outcome{Stdout: "hi\n"}) {
		t.Errorf("%+v", got)
	}
}

func TestV8StreamsOpenByName(t *testing.T) {
	pool := harness.NewPool(t, nsjail.Config{}, 1)
	for kind, open := range harness.StdinKinds {
		script := "cat /dev/stdin >/dev/stdout; echo err >/dev/stderr; echo fd >/dev/fd/1"
		got := harness.RunIn(t, pool, nsjail.Cmd{Args: []string{"sh", "-c", script}, Stdin: open(t, []byte("in\n"))})
		if string(got.Stdout) != "in\nfd\n" || string(got.Stderr) != "err\n" {
			t.Errorf("stdin from %s: %+v", kind, got.Report())
		}
	}
}

func TestV8NonASCIIText(t *testing.T) {
	const text = "žluť 日本語 🙂"
	file := harness.WriteFile(t, t.TempDir(), text, text)
	got := harness.Jail(t, "run", "--in", file, "--env", "TEXT="+text, "sh", "-c", `ls; echo "$TEXT"; wc -m <"$1"`, "sh", text)
	if want := fmt.Sprintf("%s\n%[1]s\n10\n", text); got != (harness.Outcome{Stdout: want}) {
		t.Errorf("got %+v, want %q", got, want)
	}
}

func TestV8DeepRecursionWithinTheMemoryLimit(t *testing.T) {
	const steps = "recurse 40000"
	harness.WantVerdict(t, workload.ByRun(t, nsjail.Limits{}, steps), "ok")
	harness.WantVerdict(t, workload.ByRun(t, nsjail.Limits{Memory: 48 << 20}, steps), "ok")
	// The control is the stack that most hosts give.
	harness.WantVerdict(t, workload.ByRun(t, nsjail.Limits{Stack: 8 << 20}, steps), "signaled SIGSEGV")
}
