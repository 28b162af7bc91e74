package manual_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
)

// readmeCode returns all the README's code blocks in a language, joined.
func readmeCode(t *testing.T, language string) string {
	t.Helper()
	code := ""
	for _, block := range codeBlocks(readFile(t, readme)) {
		if block.language == language {
			code += block.code
		}
	}
	if code == "" {
		t.Fatalf("the README has no %s block", language)
	}
	return code
}

// This test cannot run the README's make commands, because one of them runs this test. It checks that CI does.
func TestCIRunsTheMakeCommands(t *testing.T) {
	loop := regexp.MustCompile(`for target in ([^;]+);`).FindStringSubmatch(readFile(t, repo+"/.ci/run"))
	if loop == nil {
		t.Fatal(".ci/run lists no targets")
	}
	targets := strings.Fields(loop[1])
	for line := range strings.Lines(readmeCode(t, "sh")) {
		command, _, _ := strings.Cut(line, "#")
		words := strings.Fields(command)
		if len(words) != 2 || words[0] != "make" || !slices.Contains(targets, words[1]) {
			t.Errorf("CI does not run %q", command)
		}
	}
}

func TestTheTerminalSessionIsReal(t *testing.T) {
	harness.Need(t, "python3")
	dir := t.TempDir()
	if err := os.Symlink(filepath.Dir(harness.Binary(t, "jail")), dir+"/bin"); err != nil {
		t.Fatal(err)
	}
	writeFile(t, dir+"/LICENSE", readFile(t, repo+"/LICENSE"))
	for _, step := range strings.Split("\n"+readmeCode(t, "console"), "\n$ ")[1:] {
		command, want, _ := strings.Cut(step, "\n")
		got := runInShell(t, dir, command)
		if !sameOutput(got, want) {
			t.Errorf("%s printed\n%s\nand the README says\n%s", command, got, want)
		}
	}
}

func TestTheGoExamplePrintsItsComment(t *testing.T) {
	harness.Need(t, "python3")
	dir, code := t.TempDir(), readmeCode(t, "go")
	const preamble = `package main; import ("context"; "fmt"; "log"; "time"; "github.com/jail/jail/nsjail"); func main() {`
	writeFile(t, dir+"/main.go", preamble+code+"}")
	build := exec.CommandContext(t.Context(), harness.Need(t, "go"), "build", "-trimpath", "-o", dir+"/example", dir+"/main.go")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	want := code[strings.LastIndex(code, "// ")+len("// "):]
	got := harness.Finish(t, exec.CommandContext(t.Context(), dir+"/example"))
	if got.Stdout != want {
		t.Errorf("got %+v, want %q", got, want)
	}
}
