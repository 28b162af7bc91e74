package mcp_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

func keysOf(t *testing.T, schema any) []string {
	var object struct{ Properties map[string]any }
	data, err := json.Marshal(schema)
	harness.NoError(t, err)
	harness.NoError(t, json.Unmarshal(data, &object))
	return slices.Sorted(maps.Keys(object.Properties))
}

func TestToolsAndTheirKeysStay(t *testing.T) {
	const run = "compile_output cpu_time_ms exit_code new_workspace peak_memory_bytes pids_limit_hit refused_hosts signal status " +
		"stderr stderr_base64 stderr_omitted_bytes stdout stdout_base64 stdout_omitted_bytes syscall unenforced wall_time_ms"
	const background = "also_running exit_code id new_workspace refused_hosts signal status stderr stderr_omitted_bytes stdout stdout_omitted_bytes syscall"
	want := map[string]string{
		"start_command": "command wait_for wait_ms workspace -> " + background,
		"read_command":  "id stdin wait_for wait_ms workspace -> " + background,
		"stop_command":  "id workspace -> " + background,
		"run_cell": "code language restart timeout_ms workspace -> " +
			"exception new_kernel new_workspace result status stderr stderr_omitted_bytes stdout stdout_omitted_bytes traceback",
		"edit_file":       "new_text old_text path replace_all workspace -> new_workspace replacements",
		"list_files":      "depth path workspace -> listing new_workspace truncated",
		"list_changes":    "offset path workspace -> conflict count diff new_workspace next_offset paths",
		"discard_changes": "workspace -> count new_workspace paths",
		"apply_changes":   "workspace -> count new_workspace paths",
		"run_command":     "command stdin timeout_ms workspace -> " + run,
		"run_code":        "args code language stdin timeout_ms workspace -> " + run,
		"write_file":      "content content_base64 path workspace -> new_workspace size_bytes",
		"read_file":       "as_picture offset path workspace -> content content_base64 new_workspace next_offset",
		"reset_workspace": "workspace -> existed",
	}
	harness.Need(t, "python3")
	page, err := os.ReadFile("../../docs/mcp.md")
	harness.NoError(t, err)
	got := map[string]string{}
	for tool, err := range connect(t, "--cow", t.TempDir(), "--allow-apply").session.Tools(t.Context(), nil) {
		harness.NoError(t, err)
		inputs := keysOf(t, tool.InputSchema)
		got[tool.Name] = strings.Join(slices.Concat(inputs, []string{"->"}, keysOf(t, tool.OutputSchema)), " ")
		for _, name := range append(inputs, tool.Name) {
			if !bytes.Contains(page, []byte("`"+name+"`")) {
				t.Errorf("the manual lacks %s", name)
			}
		}
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

// untilNoSleeper runs into the time limit if a sleep is left. One that has been killed needs a CPU to end.
const untilNoSleeper = "while grep -qsx sleep /proc/*/comm; do :; done"

func TestCommandsShareFilesAndNothingElse(t *testing.T) {
	c := connect(t)
	first := c.call("run_command", args{"command": "cat >note; export A=1; cd /tmp; sleep 1000 & echo no >&2; exit 3", "stdin": "grüße"})
	if first.Status != nsjail.NonzeroExit || *first.ExitCode != 3 || first.Stderr != "no\n" || !first.NewWorkspace || first.WallTimeMS <= 0 || first.PeakMemoryBytes <= 0 {
		t.Errorf("%+v", first)
	}
	if r := c.run(`cat note; echo " $A $PWD"; ` + untilNoSleeper); r.Status != nsjail.OK || r.Stdout != "grüße  /box\n" || r.NewWorkspace {
		t.Errorf("%+v", r)
	}
	if r := c.run("kill -ABRT $$"); r.Status != nsjail.Signaled || r.ExitCode != nil || *r.Signal != "SIGABRT" {
		t.Errorf("%+v", r)
	}
	c.prints("late\n", "exec > >(while kill -0 $$ 2>&-; do :; done; cat); echo late")
	c.prints("", "cat") // and not the protocol's stream
	if r := c.run("--version"); r.Status != nsjail.NonzeroExit {
		t.Errorf("a command was taken for an option: %+v", r)
	}
	c.prints("", strings.Repeat("#", 128<<10-1))
	c.refuses("write_file", "run_command", args{"command": strings.Repeat("#", 128<<10)})
	c.refuses("NUL", "run_command", args{"command": "a\x00b"})
}

func TestCodeRunsAmongTheWorkspacesFiles(t *testing.T) {
	c := connect(t)
	c.call("write_file", args{"path": "main.py", "content": "GREETING = 'hello'"})
	c.call("write_file", args{"path": "data", "content": "hello"})
	for language, test := range map[string]struct{ needs, code string }{
		"python":     {"python3", "\ufeffimport sys, main\r\nprint(main.GREETING, sys.argv[1], input())"},
		"javascript": {"node", `const read = require("fs").readFileSync; console.log("%s %s %s", read("data"), process.argv[2], read(0))`},
		"bash":       {"bash", `echo "$(<data) $1 $(cat)"`},
		"c": {"gcc", `#include <stdio.h>
			int main(int, char **argv) { char a[9], b[9]; return !(fscanf(fopen("data", "r"), "%8s", a) && scanf("%8s", b) && printf("%s %s %s\n", a, argv[1], b)); }`},
		"java": {"javac", `public class Hello { public static void main(String[] a) throws Exception {
			System.out.println(java.nio.file.Files.readString(java.nio.file.Path.of("data")) + " " + a[0] + " " + new String(System.in.readAllBytes())); } }`},
	} {
		t.Run(language, func(t *testing.T) {
			harness.Need(t, test.needs)
			r, failure := c.try(t.Context(), "run_code", args{"language": language, "code": test.code, "args": []string{"a $b"}, "stdin": "input"})
			if r.Status != nsjail.OK || r.Stdout != "hello a $b input\n" {
				t.Errorf("%+v %s", r, failure)
			}
		})
	}
	c.prints("GREETING = 'hello'", "cat main.py")
}

func TestCompilerMessages(t *testing.T) {
	harness.Need(t, "gcc")
	c := connect(t, "--lang", "c")
	if r := c.call("run_code", args{"language": "c", "code": "int main() { return missing; }"}); r.Status != "compile_error" || !strings.Contains(r.CompileOutput, "missing") {
		t.Errorf("%+v", r)
	}
	if r := c.call("run_code", args{"language": "c", "code": "#warning careful\nint main() {}"}); r.Status != nsjail.OK || !strings.Contains(r.CompileOutput, "careful") {
		t.Errorf("%+v", r)
	}
	c.refuses("language", "run_code", args{"language": "bash", "code": ""})
}

func TestOutputIsItsEndMadeHarmless(t *testing.T) {
	c := connect(t)
	r := c.run("head -c 5000000 /dev/zero | tr '\\0' x; printf end; head -c 20000 /dev/zero | tr '\\0' y >&2")
	if r.Stdout != strings.Repeat("x", 19_997)+"end" || r.StdoutOmitted != 4_980_003 || len(r.Stderr) != 20_000 || r.StderrOmitted != 0 {
		t.Errorf("kept %d and %d bytes, omitted %d and %d", len(r.Stdout), len(r.Stderr), r.StdoutOmitted, r.StderrOmitted)
	}
	r = c.run(`printf '\e[2Ja\0\n'; printf '\xffü' >&2`)
	if r.Stdout != `\x1b[2Ja\x00`+"\n" || r.StdoutBase64 != nil || r.Stderr != `\xffü` || string(r.StderrBase64) != "\xffü" {
		t.Errorf("%+v", r)
	}
	c.refuses(`a\x1bb`, "write_file", args{"path": "/usr/a\x1bb", "content": ""})
}

func TestFilesComeBackExactly(t *testing.T) {
	c := connect(t)
	var everyByte []byte
	for i := range 50_000 {
		everyByte = append(everyByte, byte(i))
	}
	for path, content := range map[string]any{
		"empty": "", "-a b/$(c)/größe.txt": "\ufeffa\r\nb", "/tmp/long": "x" + strings.Repeat("日本😀\r\n", 9000),
		"/box/full": strings.Repeat("x", 20_000), "split": strings.Repeat("x", 19_999) + "\r\n", "bytes": everyByte,
	} {
		text, isText := content.(string)
		key, want := "content", []byte(text)
		if !isText {
			key, want = "content_base64", everyByte
		}
		written := c.call("write_file", args{"path": path, key: content})
		var got []byte
		for offset, more := 0, true; more; more = offset > 0 {
			r := c.call("read_file", args{"path": path, "offset": offset})
			if isText == (r.ContentBase64 != nil) {
				t.Errorf("%s at %d: content_base64 has %d bytes", path, offset, len(r.ContentBase64))
			} else if isText {
				r.ContentBase64 = []byte(r.Content)
			}
			got, offset = append(got, r.ContentBase64...), r.NextOffset
		}
		if written.SizeBytes != len(want) || !bytes.Equal(got, want) {
			t.Errorf("%s: wrote %d bytes, read %d, want %d", path, written.SizeBytes, len(got), len(want))
		}
	}
	c.run("chmod +x empty")
	c.call("write_file", args{"path": "empty", "content": "echo still a script"})
	c.prints("still a script\n", "./empty")
}

func TestBadFileCallsAreExplainedAndLoseNothing(t *testing.T) {
	c := connect(t, "--disk", "1m")
	c.run("mkfifo fifo; mkdir dir; echo kept >file")
	for path, reason := range map[string]string{"": "names no file", "dir/": "names no file", "dir": "not a regular", "fifo": "not a regular", "/dev/zero": "not a regular"} {
		c.refuses(reason, "read_file", args{"path": path})
		c.refuses(reason, "write_file", args{"path": path, "content": "x"})
	}
	for path, want := range map[string]string{"a: b": "a: b: No such file or directory", "file/a": "file/a: Not a directory"} {
		if _, got := c.try(t.Context(), "read_file", args{"path": path}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	c.refuses("/usr/a: Read-only file system", "write_file", args{"path": "/usr/a", "content": ""})
	c.refuses("offset", "read_file", args{"path": "file", "offset": -1})
	c.refuses("either", "write_file", args{"path": "file"})
	c.refuses("either", "write_file", args{"path": "file", "content": "", "content_base64": ""})
	c.refuses("base64", "write_file", args{"path": "file", "content_base64": "!"})
	c.refuses("No space", "write_file", args{"path": "file", "content": strings.Repeat("x", 2<<20)})
	c.prints("kept\ndir\nfifo\nfile\n", "cat file; ls -A")
}

func TestAWriteThatFailsLeavesNothing(t *testing.T) {
	c := connect(t, "--disk", "1m")
	c.refuses("No space", "write_file", args{"path": "big", "content": strings.Repeat("a", 2<<20)})
	c.refuses("~ is not expanded", "write_file", args{"path": "~/notes", "content": "a"})
	c.prints("", "ls -A")
}
