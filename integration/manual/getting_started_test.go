package manual_test

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/internal/shellquote"
)

var saveAs = regexp.MustCompile("as `([\\w.]+)`:\\s*$")

// followWalk does what a section of the getting-started page says, in an empty directory, and returns
// where the section is wrong. An sh block is run, and must print the text block after it, or nothing
// if there is none. Any other block is a file, which the sentence before it names.
func followWalk(t *testing.T, section string) (faults []string) {
	t.Helper()
	checkout, err := filepath.Abs(repo)
	if err != nil {
		t.Fatal(err)
	}
	dir, blocks := t.TempDir(), codeBlocks(section)
	compared := false
	for i := 0; i < len(blocks); i++ {
		block := blocks[i]
		if block.language != "sh" {
			name := saveAs.FindStringSubmatch(block.intro)
			if name == nil {
				return append(faults, "this block is neither commands, their output nor a named file:\n"+block.code)
			}
			writeFile(t, filepath.Join(dir, name[1]), block.code)
			continue
		}
		want := ""
		if i+1 < len(blocks) && blocks[i+1].language == "text" {
			i++
			want = blocks[i].code
			compared = true
		}
		got := runInShell(t, dir, strings.ReplaceAll(block.code, "/path/to/jail", shellquote.Word(checkout)))
		if !sameOutput(got, want) {
			faults = append(faults, fmt.Sprintf("%sprinted\n%s\nand the page says\n%s", block.code, got, want))
		}
	}
	if !compared {
		faults = append(faults, "the section shows no output")
	}
	return faults
}

func TestGettingStartedWalksPrintWhatTheyShow(t *testing.T) {
	for _, program := range []string{"gcc", "go", "python3"} {
		harness.Need(t, program)
	}
	harness.Binary(t, "jaild") // builds it beside jail, unless it is there already
	sections := strings.Split(readFile(t, repo+"/docs/getting-started.md"), "\n## ")
	opening, walks := sections[0], sections[1:]
	if len(walks) != 4 || len(codeBlocks(opening)) != 0 {
		t.Fatalf("want four walks and no block before them, got %d and %d", len(walks), len(codeBlocks(opening)))
	}
	for _, walk := range walks {
		title, _, _ := strings.Cut(walk, "\n")
		t.Run(title, func(t *testing.T) {
			for _, fault := range followWalk(t, walk) {
				t.Error(fault)
			}
		})
	}
}

func TestWrongWalksAreNoticed(t *testing.T) {
	const walk = "Save this as `a.c`:\n\n```c\nmemory 64 MiB, slowest 3 ms\n```\n\n" +
		"```sh\ncp a.c b.c\n```\n\n" +
		"```sh\ncat b.c\n```\n\n" +
		"```text\nmemory 64 MiB, slowest 1 ms\n```\n"
	if faults := followWalk(t, walk); faults != nil {
		t.Fatalf("a correct walk has faults: %q", faults)
	}
	for name, edit := range map[string]struct{ from, to string }{
		"a wrong limit in the output": {"text\nmemory 64", "text\nmemory 32"},
		"a wrong command":             {"cat b.c", "cat c.c"},
		"output that is not shown":    {"cp a.c", "cp -v a.c"},
		"a file with a wrong name":    {"`a.c`", "`c.c`"},
		"a file with no name":         {" as `a.c`", ""},
		"no blocks":                   {"```", ""},
	} {
		if followWalk(t, strings.ReplaceAll(walk, edit.from, edit.to)) == nil {
			t.Errorf("%s went unnoticed", name)
		}
	}
}
