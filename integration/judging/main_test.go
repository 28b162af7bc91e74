// Package judging_test drives `jail judge` and package judge with real toolchains.
package judging_test

import (
	"archive/zip"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/judge"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	examples   = "../../examples/"
	format2025 = "problem_format_version: 2025-09\n"
	// longTimeout keeps a busy machine from causing a TLE.
	longTimeout = "--timeout=2m"
	adder       = "read a b; echo $((a + b))\n"
)

type tree map[string]string

func (files tree) with(more tree) tree {
	files = maps.Clone(files)
	maps.Copy(files, more)
	return files
}

func (files tree) dir(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		name = filepath.Join(dir, name)
		harness.NoError(t, os.MkdirAll(filepath.Dir(name), 0o755))
		harness.NoError(t, os.WriteFile(name, []byte(content), 0o644))
	}
	return dir
}

func (files tree) zip(t *testing.T) string {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "problem.zip"))
	harness.NoError(t, err)
	defer file.Close()
	archive := zip.NewWriter(file)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		w, err := archive.CreateHeader(&zip.FileHeader{Name: name})
		harness.NoError(t, err)
		_, err = w.Write([]byte(files[name]))
		harness.NoError(t, err)
	}
	harness.NoError(t, archive.Close())
	return file.Name()
}

func source(t *testing.T, name, code string) string {
	t.Helper()
	return filepath.Join(tree{name: code}.dir(t), name)
}

func shell(t *testing.T, code string) string { return source(t, "program.sh", code) }

// judged runs `jail judge --json`, which must end with the given status.
func judged(t *testing.T, status int, args ...string) (results []judge.Result) {
	t.Helper()
	outcome := harness.Jail(t, append([]string{"judge", "--json", longTimeout}, args...)...)
	for line := range strings.Lines(outcome.Stdout) {
		var r judge.Result
		harness.NoError(t, json.Unmarshal([]byte(line), &r))
		results = append(results, r)
	}
	if outcome.Exit != status || results == nil {
		t.Fatalf("%q: want status %d, got %+v", args, status, outcome)
	}
	return results
}

// expect checks each test's verdict, and that the messages have the given parts.
func expect(t *testing.T, r judge.Result, verdicts string, parts ...string) {
	t.Helper()
	var got []string
	messages := r.Message + r.Unexpected
	for _, test := range r.Tests {
		got, messages = append(got, string(test.Verdict)), messages+"\n"+test.Message
	}
	if strings.Join(got, " ") != verdicts || slices.ContainsFunc(parts, func(p string) bool { return !strings.Contains(messages, p) }) {
		t.Errorf("want %s with %q, got %+v", verdicts, parts, r)
	}
}

func refused(t *testing.T, want string, args ...string) {
	t.Helper()
	if o := harness.Jail(t, append([]string{"judge"}, args...)...); o.Exit != 125 || o.Stdout != "" || !strings.Contains(o.Stderr, want) {
		t.Errorf("%q: want 125 and %q, got %+v", args, want, o)
	}
}

// cases makes a test of each input, with "ok" as its answer.
func cases(prefix string, inputs ...string) tree {
	files := tree{}
	for i, input := range inputs {
		name := prefix + string(rune('a'+i))
		files[name+".in"], files[name+".ans"] = input+"\n", "ok\n"
	}
	return files
}

// evalInput is a solution that runs its input as a script, so each test can behave differently.
const evalInput = "read -r line; eval \"$line\"\n"
