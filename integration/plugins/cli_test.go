package plugins_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

func TestCall(t *testing.T) {
	harness.Need(t, "node")
	harness.Need(t, "python3")
	program, programOutput := documented(t)
	dir := t.TempDir()
	for name, content := range map[string]string{
		"sum.js":         "console.log('out'); console.error('err'); a + b",
		"-é 'x': $y.PY":  "\ufeffx = a\r\n[x, '<&>']\r\n",
		"context é.json": "\ufeff{\r\n\"a\": 18446744073709551617\r\n}\r\n",
		"throw.js":       "1\nthrow new Error('\\x1b[2J')",
		"exit.js":        "process.exit(code)",
		"loop.py":        "while 1: pass",
		"big.py":         "len(b'x' * (200 << 20))",
		"grants.py":      "import os\n[open('/d/data').read(), open('data').read(), os.environ['K']]",
		"more.toml":      "[limits]\nmemory = '256m'\n",
		"data":           "d",
		"plugin.sh":      program,
	} {
		if err := os.WriteFile(dir+"/"+name, []byte(content), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		args           []string
		exit           int
		stdout, stderr string
	}{
		{[]string{"sum.js", "--context", `{"a": 1, "b": 2}`}, 0, "3\n", "out\nerr\n"},
		{[]string{"--context", "@context é.json", "--", "-é 'x': $y.PY"}, 0, `[18446744073709551617,"<&>"]` + "\n", ""},
		{[]string{"--lang", "javascript", "-"}, 0, `"stdin"` + "\n", ""},
		{[]string{"--ro", ".:/d", "grants.py", "--in", "data", "--env", "K=v"}, 0, `["d","d","v"]` + "\n", ""},
		{[]string{"--program", "./plugin.sh", "--context", `{"a": 1}`}, 0, programOutput, ""},
		{[]string{"big.py", "--memory", "256m"}, 0, "209715200\n", ""},
		{[]string{"big.py", "--profile", "more.toml"}, 0, "209715200\n", ""},
		{[]string{"big.py"}, 137, "", "memory limit of 128 MiB"},
		{[]string{"loop.py", "--timeout", "200ms"}, 137, "", "200ms was reached; raise it with --timeout"},
		{[]string{"grants.py"}, 1, "", "grants.py: line 2: FileNotFoundError"},
		{[]string{"throw.js"}, 1, "", `throw.js: line 2: Error: \x1b[2J`},
		{[]string{"exit.js", "--context", `{"code": 0}`}, 1, "", "gave no answer"},
		{[]string{"exit.js", "--context", `{"code": 7}`}, 7, "", "gave no answer"},
		{[]string{"--program", "true"}, 1, "", "did not get ready"},
		{[]string{"--program", "missing"}, 127, "", "not found"},
		{nil, 125, "", "no plugin"},
		{[]string{"missing.js"}, 125, "", "missing.js: no such file"},
		{[]string{"data"}, 125, "", "--lang"},
		{[]string{"data", "--lang", "cobol"}, 125, "", "javascript or python"},
		{[]string{"/dev/zero", "--lang", "python"}, 125, "", "larger than 16 MiB"},
		{[]string{"sum.js", "extra"}, 125, "", "takes no arguments"},
		{[]string{"sum.js", "--contxt", "{}"}, 125, "", "did you mean --context"},
		{[]string{"sum.js", "--context", "{a: 1}"}, 125, "", "not JSON"},
		{[]string{"sum.js", "--context", "[1]"}, 125, "", "must be a JSON object"},
	} {
		cmd := harness.Command(t, append([]string{"call", "--timeout", "2m"}, c.args...)...)
		cmd.Dir, cmd.Stdin = dir, strings.NewReader("'stdin'")
		got := harness.Finish(t, cmd)
		if got.Exit != c.exit || got.Stdout != c.stdout || !strings.Contains(got.Stderr, c.stderr) || c.exit == 0 && got.Stderr != c.stderr {
			t.Errorf("%q gave %+v", c.args, got)
		}
	}
}

func TestCallWithJSON(t *testing.T) {
	harness.Need(t, "python3")
	call := func(source string) (object struct {
		nsjail.Report
		Value json.RawMessage
		Error *runner.PluginError
	}) {
		cmd := harness.Command(t, "call", "--timeout", "2m", "--json", "--lang", "python", "-")
		cmd.Stdin = strings.NewReader(source)
		if outcome := harness.Finish(t, cmd); json.Unmarshal([]byte(outcome.Stdout), &object) != nil {
			t.Fatalf("%q gave %+v", source, outcome)
		}
		return object
	}
	if got := call("print(1)"); got.Status != nsjail.OK || string(got.Value) != "null" || got.Stdout != "1\n" || got.Error != nil {
		t.Errorf("a value gave %+v", got)
	}
	if got := call("\n1 / 0"); got.Status != nsjail.NonzeroExit || got.Value != nil || got.Error == nil || got.Error.Line != 2 || !strings.Contains(got.Error.Stack, "1 / 0") {
		t.Errorf("an exception gave %+v", got)
	}
}

func TestL1CallEndsThoughNobodyReadsItsStderr(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	defer w.Close()
	cmd := harness.Command(t, "call", "--timeout", "300ms", "--program", "--", "bash", "-c", "echo 'ready {}' >&4; head -c 10000000 /dev/zero")
	cmd.Stderr = w
	if got := harness.Finish(t, cmd); got.Exit != 137 {
		t.Errorf("got %+v", got)
	}
}
