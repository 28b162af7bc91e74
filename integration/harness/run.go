package harness

import (
	"bufio"
	"bytes"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/jail/jail/nsjail"
)

// A TrackedRun is a `jail run` under a Tracker.
type TrackedRun struct {
	*exec.Cmd
	t      *testing.T
	stdin  io.WriteCloser
	stderr bytes.Buffer
	report string
}

// StubbornScript is a script that says "ready", and exits with 0 when its input ends.
// Its descendants do what they can to outlive it.
const StubbornScript = `trap '' HUP INT TERM; (setsid sleep 600 &); sleep 600 & echo ready; read line; exit 0`

// NewRun returns a `jail run` that has not started yet.
func (tr *Tracker) NewRun(args ...string) *TrackedRun {
	tr.t.Helper()
	report := filepath.Join(tr.t.TempDir(), "report")
	cmd := Command(tr.t, tr.RunArgs(append([]string{"--report", report}, args...)...)...)
	return &TrackedRun{Cmd: cmd, t: tr.t, report: report}
}

// Start runs a script and waits for its first line.
func (tr *Tracker) Start(script string, flags ...string) *TrackedRun {
	tr.t.Helper()
	r := tr.NewRun(slices.Concat([]string{"--timeout", "10m"}, flags, []string{"sh", "-c", script})...)
	r.Stderr = &r.stderr
	r.stdin = StartUntilReady(tr.t, r.Cmd)
	return r
}

// StartUntilReady starts cmd and waits for its first line, which must be "ready".
func StartUntilReady(t *testing.T, cmd *exec.Cmd) (stdin io.WriteCloser) {
	t.Helper()
	stdin, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	if line, _ := bufio.NewReader(stdout).ReadString('\n'); line != "ready\n" {
		t.Fatalf("%q said %q and ended with %v: %v", cmd.Args, line, cmd.Wait(), cmd.Stderr)
	}
	return stdin
}

// Expect waits for the run, and checks its status and jail's.
func (r *TrackedRun) Expect(status nsjail.Status, exit int) {
	r.t.Helper()
	_ = r.Wait() // the exit status is checked
	if got := ReadReport(r.t, r.report); got.Status != status || r.ProcessState.ExitCode() != exit {
		r.t.Errorf("got %s and %v, want %s and exit status %d: %s", got.Status, r.ProcessState, status, exit, &r.stderr)
	}
}

// Finish ends the input of the run, which must then succeed.
func (r *TrackedRun) Finish() {
	r.t.Helper()
	r.stdin.Close()
	r.Expect(nsjail.OK, 0)
}

// KillSupervisor kills cmd and reaps it. It does not use cmd.Wait, which would close the program's input.
func KillSupervisor(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	if err := cmd.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	if _, err := cmd.Process.Wait(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // only to release the pipes
}
