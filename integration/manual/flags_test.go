package manual_test

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
)

var (
	helpFlag    = regexp.MustCompile(`(?m)^ +(--[\w-]+)( [A-Z\[])?`)
	commandLine = regexp.MustCompile(`^ *(?:\$ )?(?:bin/)?(jail-seccomp|jail-unpack|jaild? [a-z]+)( .*)?$`)
	flagWord    = regexp.MustCompile(`^\[?(--[a-z][\w-]*)(=?)`)
)

// An invocation is a command, such as "jail run", with the arguments that a page gives it.
type invocation struct{ command, args string }

// A flagCache holds each command's flags, as its --help lists them, and whether they take a value.
type flagCache map[string]map[string]bool

func (c flagCache) flagsOf(t *testing.T, command string) map[string]bool {
	if c[command] == nil {
		words := strings.Fields(command)
		help := harness.Finish(t, exec.CommandContext(t.Context(), harness.Binary(t, words[0]), append(words[1:], "--help")...))
		if help.Exit != 0 {
			t.Fatalf("%s --help: %+v", command, help)
		}
		c[command] = map[string]bool{"--help": false}
		for _, match := range helpFlag.FindAllStringSubmatch(help.Stdout, -1) {
			c[command][match[1]] = match[2] != ""
		}
	}
	return c[command]
}

// unknownFlags returns the flags of call that its command lacks.
func (c flagCache) unknownFlags(t *testing.T, call invocation) (flags []string) {
	isValue := false
	for word := range strings.FieldsSeq(call.args) {
		if match := flagWord.FindStringSubmatch(word); match != nil {
			takesValue, known := c.flagsOf(t, call.command)[match[1]]
			if !known {
				flags = append(flags, match[1])
			}
			isValue = takesValue && match[2] == ""
		} else if word == "--" || word == "|" || word == "#" || call.command == "jail run" && !isValue {
			break // the rest is another program's
		} else {
			isValue = false
		}
	}
	return flags
}

// commandLines returns a page's command lines, in blocks and in sentences.
func commandLines(page string) (found []invocation) {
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
				found = append(found, invocation{match[1], match[2]})
			}
		}
	}
	return found
}

// migrationFlags returns the flags that migrating.md names without a command. They belong to "jail run",
// or in the section on Judge0 to "jaild serve". A table's first column is skipped: it is the other tool's.
func migrationFlags(page string) (found []invocation) {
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
				found = append(found, invocation{command, span[1]})
			}
		}
	}
	return found
}

func TestManualNamesRealFlags(t *testing.T) {
	const migrating = repo + "/docs/migrating.md"
	pages := allPages(t)
	if !slices.Contains(pages, migrating) {
		t.Fatalf("%s is not among %q", migrating, pages)
	}
	cache := flagCache{}
	for _, name := range pages {
		page := readFile(t, name)
		calls := commandLines(page)
		if name == migrating {
			flags := migrationFlags(page)
			if len(calls) == 0 || len(flags) == 0 {
				t.Errorf("%s: found %d commands and %d flags", name, len(calls), len(flags))
			}
			calls = append(calls, flags...)
		}
		for _, call := range calls {
			for _, flag := range cache.unknownFlags(t, call) {
				t.Errorf("%s: %s has no %s, in %q", name, call.command, flag, call.args)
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
	cache := flagCache{}
	var got []string
	for _, call := range append(commandLines(page), migrationFlags(page)...) {
		got = append(got, cache.unknownFlags(t, call)...)
	}
	if want := []string{"--wrong-1", "--wrong-2", "--wrong-3", "--wrong-4", "--queue", "--cpus"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
