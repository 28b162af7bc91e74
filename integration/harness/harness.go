// Package harness holds what the black-box tests share.
package harness

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/jail/jail/nsjail"
)

const module = "github.com/jail/jail"

var built struct {
	sync.Mutex
	dir string
}

// Main runs a package's tests and removes what Binary built.
func Main(m *testing.M) {
	status := m.Run()
	os.RemoveAll(built.dir)
	os.Exit(status)
}

// Binary returns the path of one of the project's programs: from the directory
// $JAIL_TEST_BIN if that is set, and otherwise freshly built.
func Binary(t testing.TB, name string) string {
	t.Helper()
	if dir := os.Getenv("JAIL_TEST_BIN"); dir != "" {
		return filepath.Join(dir, name)
	}
	built.Lock()
	defer built.Unlock()
	if built.dir == "" {
		dir, err := os.MkdirTemp("", "jail-test-bin")
		if err == nil {
			err = os.Chmod(dir, 0o755)
		}
		if err != nil {
			t.Fatal(err)
		}
		built.dir = dir
	}
	path := filepath.Join(built.dir, name)
	if _, err := os.Stat(path); err == nil {
		return path
	}
	source, cgo := module+"/cmd/"+name, "0"
	switch name {
	case "probe":
		source = module + "/integration/probe"
	case "jail-seccomp":
		cgo = "1"
	}
	build := exec.Command("go", "build", "-o", path, source)
	build.Env = append(os.Environ(), "CGO_ENABLED="+cgo)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("build %s: %v\n%s", name, err, output)
	}
	return path
}

// InVM reports whether the CPU is emulated, and so some twenty times slower.
func InVM() bool { return os.Getenv("JAIL_TEST_VM") != "" }

// Need skips the test if a program is missing. In CI that is a failure.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil && os.Getenv("CI") != "" {
		t.Fatalf("%s is not installed", program)
	} else if err != nil {
		t.Skipf("%s is not installed", program)
	}
	return path
}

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

// Probe returns a config that has the probe at ProbePath.
func Probe(t testing.TB) nsjail.Config {
	t.Helper()
	return nsjail.Config{Binds: []nsjail.Bind{{Source: Binary(t, "probe"), Target: ProbePath}}}
}

// ProbePath is where Probe puts it.
const ProbePath = "/probe"

// Run is nsjail.Run for a command that must start.
func Run(t testing.TB, config nsjail.Config, cmd nsjail.Cmd) nsjail.Result {
	t.Helper()
	result, err := nsjail.Run(t.Context(), config, cmd)
	if err != nil {
		t.Fatalf("%q: %v", cmd.Args, err)
	}
	return result
}

// Eventually waits for something that must happen, for far longer than it takes.
func Eventually(t testing.TB, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !happened(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
