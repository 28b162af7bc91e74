package manual_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
)

const repo = "../.."

func read(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// shown returns all the README's code blocks in a language.
func shown(t *testing.T, language string) (code string) {
	t.Helper()
	for _, block := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(read(t, repo+"/README.md"), -1) {
		code += block[1]
	}
	if code == "" {
		t.Fatalf("the README has no %s block", language)
	}
	return code
}

// One of them is what runs this test, so they are left to CI.
func TestCIRunsTheMakeCommands(t *testing.T) {
	list := regexp.MustCompile(`for target in ([^;]+);`).FindStringSubmatch(read(t, repo+"/.ci/run"))
	if list == nil {
		t.Fatal(".ci/run lists no targets")
	}
	for line := range strings.Lines(shown(t, "sh")) {
		command, _, _ := strings.Cut(line, "#")
		if words := strings.Fields(command); len(words) != 2 || words[0] != "make" || !slices.Contains(strings.Fields(list[1]), words[1]) {
			t.Errorf("CI does not run %q", command)
		}
	}
}

func TestTheTerminalSessionIsReal(t *testing.T) {
	harness.Need(t, "python3")
	dir := t.TempDir()
	if err := errors.Join(os.Symlink(filepath.Dir(harness.Binary(t, "jail")), dir+"/bin"),
		os.WriteFile(dir+"/LICENSE", []byte(read(t, repo+"/LICENSE")), 0o644)); err != nil {
		t.Fatal(err)
	}
	figures := regexp.MustCompile(`(_ms|_bytes)":[\d.]+`)
	for _, step := range strings.Split("\n"+shown(t, "console"), "\n$ ")[1:] {
		command, want, _ := strings.Cut(step, "\n")
		shell := exec.CommandContext(t.Context(), "sh", "-c", "exec 2>&1; "+command)
		shell.Dir = dir
		got := harness.Finish(t, shell).Stdout
		if figures.ReplaceAllString(strings.TrimSpace(got), "$1") != figures.ReplaceAllString(strings.TrimSpace(want), "$1") {
			t.Errorf("%s printed\n%s\nand the README says\n%s", command, got, want)
		}
	}
}

func TestTheGoExamplePrintsItsComment(t *testing.T) {
	harness.Need(t, "python3")
	dir, code := t.TempDir(), shown(t, "go")
	const head = `package main; import ("context"; "fmt"; "log"; "time"; "github.com/jail/jail/nsjail"); func main() {`
	if err := os.WriteFile(dir+"/main.go", []byte(head+code+"}"), 0o644); err != nil {
		t.Fatal(err)
	}
	build := exec.CommandContext(t.Context(), harness.Need(t, "go"), "build", "-trimpath", "-o", dir+"/example", dir+"/main.go")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	want := code[strings.LastIndex(code, "// ")+len("// "):]
	if got := harness.Finish(t, exec.CommandContext(t.Context(), dir+"/example")); got.Stdout != want {
		t.Errorf("got %+v, want %q", got, want)
	}
}

func TestLinksLeadToPagesAndHeadings(t *testing.T) {
	pages, err := filepath.Glob(repo + "/docs/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatalf("found no pages: %v", err)
	}
	for _, page := range pages {
		if link := "(docs/" + filepath.Base(page) + ")"; !strings.Contains(read(t, repo+"/README.md"), link) {
			t.Errorf("the README has no link %s", link)
		}
	}
	links := regexp.MustCompile(`\]\(([\w./-]*)(?:#([\w-]+))?\)`)
	for _, page := range append(pages, repo+"/README.md") {
		for _, link := range links.FindAllStringSubmatch(read(t, page), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if link[2] != "" && !slices.Contains(anchors(read(t, target)), link[2]) {
				t.Errorf("%s: %s has no heading %s", page, target, link[2])
			}
		}
	}
}

func anchors(page string) (all []string) {
	punctuation := regexp.MustCompile(`[^\w -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(page, -1) {
		all = append(all, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return all
}
