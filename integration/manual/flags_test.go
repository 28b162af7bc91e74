// Package manual_test holds the manual against the binaries.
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

func TestMain(m *testing.M) { harness.Main(m) }

var (
	helpFlag    = regexp.MustCompile(`(?m)^ +(--[\w-]+)( [A-Z\[])?`)
	codeSpan    = regexp.MustCompile("`([^`]+)`")
	commandLine = regexp.MustCompile(`^ *(?:\$ )?(?:bin/)?(jail-seccomp|jaild? [a-z]+)( .*)?$`)
	flagWord    = regexp.MustCompile(`^\[?(--[a-z][\w-]*)(=?)`)
)

// A mention is text that gives flags to a command, such as "jail run".
type mention struct{ command, text string }

// helps caches each command's flags, and whether they take a value.
type helps map[string]map[string]bool

func (h helps) of(t *testing.T, command string) map[string]bool {
	if h[command] == nil {
		words := strings.Fields(command)
		help := harness.Finish(t, exec.CommandContext(t.Context(), harness.Binary(t, words[0]), append(words[1:], "--help")...))
		if help.Exit != 0 {
			t.Fatalf("%s --help: %+v", command, help)
		}
		h[command] = map[string]bool{"--help": false}
		for _, match := range helpFlag.FindAllStringSubmatch(help.Stdout, -1) {
			h[command][match[1]] = match[2] != ""
		}
	}
	return h[command]
}

// unknown returns the flags of m that its command lacks.
func (h helps) unknown(t *testing.T, m mention) (flags []string) {
	isValue := false
	for word := range strings.FieldsSeq(m.text) {
		if match := flagWord.FindStringSubmatch(word); match != nil {
			takesValue, known := h.of(t, m.command)[match[1]]
			if !known {
				flags = append(flags, match[1])
			}
			isValue = takesValue && match[2] == ""
		} else if word == "--" || word == "|" || word == "#" || m.command == "jail run" && !isValue {
			break // the rest is another program's
		} else {
			isValue = false
		}
	}
	return flags
}

// commands returns a page's command lines, in blocks and in sentences.
func commands(page string) (found []mention) {
	for line := range strings.SplitSeq(strings.ReplaceAll(page, "\\\n", " "), "\n") {
		var texts []string
		for _, span := range codeSpan.FindAllStringSubmatch(line, -1) {
			texts = append(texts, span[1])
		}
		if texts == nil {
			texts = []string{line}
		}
		for _, text := range texts {
			if match := commandLine.FindStringSubmatch(text); match != nil && strings.Contains(text, " --") {
				found = append(found, mention{match[1], match[2]})
			}
		}
	}
	return found
}

// counterparts returns the flags that stand alone on the page about migrating. All are
// jail's, or in Judge0's section jaild's, but for the first column of a table.
func counterparts(page string) (found []mention) {
	command := "jail run"
	for line := range strings.Lines(page) {
		if line == "## Judge0\n" {
			command = "jaild serve"
		} else if strings.HasPrefix(line, "## ") {
			command = "jail run"
		} else if row, ok := strings.CutPrefix(line, "| "); ok {
			_, line, _ = strings.Cut(row, " | ")
		}
		for _, span := range codeSpan.FindAllStringSubmatch(line, -1) {
			if strings.HasPrefix(span[1], "--") {
				found = append(found, mention{command, span[1]})
			}
		}
	}
	return found
}

func TestManualNamesRealFlags(t *testing.T) {
	pages, err := filepath.Glob("../../docs/*.md")
	if err != nil || !slices.Contains(pages, "../../docs/migrating.md") {
		t.Fatalf("pages %q: %v", pages, err)
	}
	known := helps{}
	for _, name := range append(pages, "../../README.md", "../../examples/README.md") {
		page, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		mentions := commands(string(page))
		if filepath.Base(name) == "migrating.md" {
			alone := counterparts(string(page))
			if len(mentions) == 0 || len(alone) == 0 {
				t.Errorf("%s: found %d commands and %d flags", name, len(mentions), len(alone))
			}
			mentions = append(mentions, alone...)
		}
		for _, m := range mentions {
			for _, flag := range known.unknown(t, m) {
				t.Errorf("%s: %s has no %s, in %q", name, m.command, flag, m.text)
			}
		}
	}
}

func TestWrongFlagsAreNoticed(t *testing.T) {
	const page = "    jail run --json --memory 1g --wrong-1 gcc --theirs\n" +
		"Use `jail judge problem --wrong-2` or `other --theirs`.\n" +
		"jaild serve --queue 5 \\\n  --wrong-3\n" +
		"| `--theirs` | `--cpus 1 --wrong-4` | not `--queue` |\n" +
		"## Judge0\n" +
		"| `--theirs` | `--queue` | not `--cpus` |\n"
	known := helps{}
	var got []string
	for _, m := range append(commands(page), counterparts(page)...) {
		got = append(got, known.unknown(t, m)...)
	}
	if want := []string{"--wrong-1", "--wrong-2", "--wrong-3", "--wrong-4", "--queue", "--cpus"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
