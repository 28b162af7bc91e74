package main

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// sample is a checkout with a library, and a program that prints files.
var sample = map[string]string{
	"go.mod":                  "module example.org/sample\n\ngo 1.26\n",
	"internal/inner/inner.go": "package inner\n\ntype Secret struct{ Depth int }\n",
	"other/other.go":          "package other\n\ntype Bind struct{ Target string }\n",
	"lib/lib.go": `package lib

import (
	"os"

	"example.org/sample/internal/inner"
	"example.org/sample/other"
)

const Most = 8

type Status string

const OK Status = "ok"

var ErrFull error

type Limits struct {
	Memory int64
	hidden int
}

func (Limits) Valid() bool { return true }

type Handle struct{ state inner.Secret }

func (*Handle) Run(args ...string) {}

type Closer interface{ Close() error }
type End struct{ *os.File }
type Bind = other.Bind

func Open(name string) *Handle { return nil }
`,
	"bin/tool": `#!/bin/sh
case $1 in
--help) printf 'COMMANDS:\n   run  run it\n\n' ;;
run) cat <<END
OPTIONS:
   --memory SIZE, -m SIZE  some prose (default: the problem's, or 256m)
   --json                  print JSON
END
;;
result) echo '{"status": "ok", "count": 1, "time_ms": 2, "tests": [{"name": "a"}], "signal": null}' ;;
schema) echo '{"description": "some prose", "required": ["code"], "properties": {
	"code": {"type": "string"}, "description": {"type": "boolean"}, "state": {"enum": ["queued", "done"]}}}' ;;
fail) exit 125 ;;
esac
`,
	"api/go.txt": "",
	"api/tool.sh": `flags tool

tool result | keys status

tool schema | jq '{request: .}' | schema

status misuse tool fail
`,
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func checkout(t *testing.T, files map[string]string) string {
	t.Helper()
	root := t.TempDir()
	for name, text := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o755))
	}
	return root
}

func readRecord(t *testing.T, root string) map[string]string {
	t.Helper()
	record := map[string]string{}
	for _, name := range []string{"api/go.txt", "api/tool.sh"} {
		data, err := os.ReadFile(filepath.Join(root, name))
		must(t, err)
		record[name] = string(data)
	}
	return record
}

// A change replaces a text in one file of the sample. The report must then have a line
// that holds want.
type change struct{ file, from, to, want string }

// eachChange records the sample, and calls test with a copy for each change. They run in
// turn: a fork while a script is being written would keep that script from being executed.
func eachChange(t *testing.T, changes []change, test func(t *testing.T, root, want string)) {
	root := checkout(t, sample)
	must(t, check(root, true))
	record := readRecord(t, root)
	for _, c := range changes {
		t.Run(c.to, func(t *testing.T) {
			files := maps.Clone(sample)
			maps.Copy(files, record)
			if !strings.Contains(files[c.file], c.from) {
				t.Fatalf("%s lacks %q", c.file, c.from)
			}
			files[c.file] = strings.ReplaceAll(files[c.file], c.from, c.to)
			test(t, checkout(t, files), c.want)
		})
	}
}

func wantLine(t *testing.T, err error, prefix, text string) {
	t.Helper()
	if err == nil {
		t.Fatal("the check passed")
	}
	for line := range strings.Lines(err.Error()) {
		if strings.HasPrefix(line, prefix) && strings.Contains(line, text) {
			return
		}
	}
	t.Errorf("no line starts with %q and holds %q:\n%v", prefix, text, err)
}

func wantRefusal(t *testing.T, root, prefix, text string) {
	t.Helper()
	before := readRecord(t, root)
	wantLine(t, check(root, true), prefix, text)
	if !maps.Equal(before, readRecord(t, root)) {
		t.Error("the record was changed")
	}
}

const library, program = "lib/lib.go", "bin/tool"

func TestABreakFailsAndCannotBeRecorded(t *testing.T) {
	eachChange(t, []change{
		{library, "func Open(", "func open(", "Open: removed"},
		{library, "args ...string", "args []string", "Run: changed"},
		{library, "(Limits) Valid", "(*Limits) Valid", "Valid: removed"},
		{library, "Memory int64", "Memory int32", "Memory: changed"},
		{library, "hidden int", "hidden []int", "Limits: old is comparable"},
		{library, "{ Close() error }", "{ Close() error; Flush() }", "Closer.Flush: added"},
		{library, "Most = 8", "Most = 9", "Most: value changed"},
		{library, `= "ok"`, `= "fine"`, "OK: value changed"},
		{library, "ErrFull error", "ErrFull any", "ErrFull: changed"},
		{library, "{ *os.File }", "{ File *os.File }", "removed"},
		{"other/other.go", "Target", "target", "Target: removed"},

		{program, "   run  ", "   exec  ", "tool run"},
		{program, "--json ", "--jsonl", "tool run --json"},
		{program, "--json ", "--json FILE", "tool run --json"},
		{program, ", -m SIZE", ", -M SIZE", "tool run -m VALUE"},
		{program, "256m", "128m", "tool run --memory VALUE default 256m"},
		{program, `"name"`, `"title"`, ".tests[].name string"},
		{program, `"count": 1`, `"count": 1.5`, ".count integer"},
		{program, `"signal": null`, `"signal": ""`, ".signal null"},
		{program, `"ok"`, `"good"`, `.status = "ok"`},
		{program, `["code"]`, `["code", "description"]`, "request.description required=false type=boolean"},
		{program, `"string"`, `"integer"`, "request.code required=true type=string"},
		{program, `"queued", "done"`, `"done"`, "request.state.enum[] queued"},
		{program, "exit 125", "exit 2", "misuse: exit 125"},
	}, func(t *testing.T, root, want string) {
		wantRefusal(t, root, "- ", want)
	})
}

func TestAnAdditionFailsUntilItIsRecorded(t *testing.T) {
	eachChange(t, []change{
		{library, "hidden int", "Pids int", "Limits.Pids: added"},
		{program, "OPTIONS:", "OPTIONS:\n   --new  prose", "tool run --new"},
		{program, `"count": 1`, `"count": 1, "new": true`, ".new boolean"},
	}, func(t *testing.T, root, want string) {
		wantLine(t, check(root, false), "+ ", want)
		must(t, check(root, true))
		must(t, check(root, false))
	})
}

func TestWhatIsNotPromisedMayChange(t *testing.T) {
	eachChange(t, []change{
		{file: library, from: "hidden", to: "renamed"},
		{file: library, from: "Open(name", to: "Open(path"},
		{file: library, from: "state inner.Secret", to: "states []inner.Secret"},
		{file: "internal/inner/inner.go", from: "Depth", to: "Height"},
		{file: program, from: "some prose", to: "other prose"},
		{file: program, from: `"time_ms": 2`, to: `"time_ms": 2.5`},
	}, func(t *testing.T, root, _ string) {
		must(t, check(root, false))
	})
}

func TestWhatCannotBeCheckedFails(t *testing.T) {
	eachChange(t, []change{
		{library, "const Most = 8", "const Most = 8; var Leak inner.Secret", "private type"},
		{library, "const Most = 8", "const Most = 8; type secret int; var Leak secret", "private type"},
		{library, "hidden int\n}", "more\n}\ntype more struct{ Promoted int }", "would lack this"},
		{program, "result)", "result) exit 1;; unused)", "api/tool.sh failed"},
		{program, "result)", "result) ;; unused)", "api/tool.sh failed"},
		{"api/tool.sh", "flags tool", "exit 0", "gave the output of 1"},
	}, func(t *testing.T, root, want string) {
		wantRefusal(t, root, "", want)
	})
}
