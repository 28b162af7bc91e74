package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
)

func TestCLIReportNeverOverwritesAnInput(t *testing.T) {
	const source = "echo hello\n"
	file := filepath.Join(t.TempDir(), "hello.sh")
	if err := os.WriteFile(file, []byte(source), 0o644); err != nil {
		t.Fatal(err)
	}
	for _, args := range [][]string{
		{"run", "--report", file, "--in", file + ":other", "true"},
		{"run", "--report=" + file, "--ro", file + ":/other", "true"},
		{"exec", "--report", file, file},
	} {
		outcome := harness.Jail(t, args...)
		if kept, _ := os.ReadFile(file); outcome.Exit != 125 || !strings.Contains(outcome.Stderr, "overwrite") || string(kept) != source {
			t.Fatalf("%q: %+v, and the file holds %q", args, outcome, kept)
		}
	}
	outcome := harness.Jail(t, "run", "--report", file, "true")
	if report, _ := os.ReadFile(file); outcome.Exit != 0 || !strings.HasPrefix(string(report), `{"status":"ok"`) {
		t.Errorf("any other file is replaced, but: %+v, %q", outcome, report)
	}
}
