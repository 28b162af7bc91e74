package harness

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/jail/jail/nsjail"
)

// An Outcome is how a command ended.
type Outcome struct {
	Exit           int // -1 after a signal
	Stdout, Stderr string
}

// Finish runs cmd and captures the streams that it has not been given.
func Finish(t testing.TB, cmd *exec.Cmd) Outcome {
	t.Helper()
	var stdout, stderr bytes.Buffer
	if cmd.Stdout == nil {
		cmd.Stdout = &stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &stderr
	}
	err := cmd.Run()
	if _, ran := errors.AsType[*exec.ExitError](err); err != nil && !ran {
		t.Fatalf("%v: %v", cmd.Args, err)
	}
	return Outcome{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// Command returns a jail command that dies with the test.
func Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	return exec.CommandContext(t.Context(), Binary(t, "jail"), args...)
}

// Jail runs the CLI.
func Jail(t testing.TB, args ...string) Outcome {
	t.Helper()
	return Finish(t, Command(t, args...))
}

// RunJSON runs `jail run --json` and returns the result object too.
func RunJSON(t testing.TB, args ...string) (nsjail.Report, Outcome) {
	t.Helper()
	outcome := Jail(t, append([]string{"run", "--json"}, args...)...)
	var report nsjail.Report
	if err := json.Unmarshal([]byte(outcome.Stdout), &report); err != nil {
		t.Fatalf("jail run %q printed no result object: %+v", args, outcome)
	}
	return report, outcome
}

// WantOutput wants exit status 0, exactly stdout, and nothing on stderr.
func WantOutput(t *testing.T, got Outcome, stdout string) {
	t.Helper()
	if got != (Outcome{Stdout: stdout}) {
		t.Errorf("got %#v, want only the output %q", got, stdout)
	}
}

// WantMessage wants an empty stdout and one line of jail's on stderr, with all of words.
func WantMessage(t *testing.T, got Outcome, exit int, words ...string) {
	t.Helper()
	line, rest, _ := strings.Cut(got.Stderr, "\n")
	lacks := slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(line, word) })
	if got.Exit != exit || got.Stdout != "" || rest != "" || lacks || !strings.HasPrefix(line, "jail: ") {
		t.Errorf("got exit %d, stdout %.200q and stderr %.500q; want exit %d and one line with %q", got.Exit, got.Stdout, got.Stderr, exit, words)
	}
}

// ReadReport reads the file that --report has written.
func ReadReport(t *testing.T, file string) (report nsjail.Report) {
	t.Helper()
	content, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(content, &report)
	}
	if err != nil {
		t.Errorf("no result object in %s: %v", file, err)
	}
	return report
}
