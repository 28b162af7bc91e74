// Package workload runs a C program that uses exactly the time, memory and processes
// that it is told to. Its steps are listed in testdata/workload.c.
package workload

import (
	"bytes"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

//go:embed testdata/workload.c
var source string

// Forever, in milliseconds, outlasts every limit of these tests.
const Forever = "600000"

var built struct {
	sync.Mutex
	binary []byte
}

// Binary returns the compiled program.
func Binary(t *testing.T) []byte {
	t.Helper()
	built.Lock()
	defer built.Unlock()
	if built.binary == nil {
		built.binary = Compile(t, source, "-pthread")
	}
	return built.binary
}

// Compile compiles a C program and returns the binary.
func Compile(t *testing.T, source string, flags ...string) []byte {
	t.Helper()
	path := filepath.Join(t.TempDir(), "a.out")
	gcc := exec.Command(harness.Need(t, "gcc"), append(flags, "-x", "c", "-o", path, "-")...)
	gcc.Stdin = strings.NewReader(source)
	if outcome := harness.Finish(t, gcc); outcome.Exit != 0 {
		t.Fatalf("gcc: %s", outcome.Stderr)
	}
	binary, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return binary
}

// OnHost returns the path of a copy named workload.
func OnHost(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "workload")
	if err := os.WriteFile(path, Binary(t), 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

// Cmd takes the steps of workload.c, separated by spaces.
func Cmd(t *testing.T, limits nsjail.Limits, steps string) nsjail.Cmd {
	t.Helper()
	return nsjail.Cmd{
		Args:   strings.Fields("./workload " + steps),
		In:     []nsjail.File{{Name: "workload", Data: Binary(t), Mode: 0o755}},
		Limits: limits,
	}
}

// CLI is `jail run FLAGS ./workload STEPS`.
func CLI(t *testing.T, flags, steps string) *exec.Cmd {
	t.Helper()
	cmd := harness.Command(t, strings.Fields("run "+flags+" ./workload "+steps)...)
	cmd.Dir = filepath.Dir(OnHost(t))
	return cmd
}

// Bytes is what the steps stdout and stderr write.
func Bytes(n int) []byte {
	data := make([]byte, n)
	for i := range data {
		data[i] = byte(i + i/251)
	}
	return data
}

// Alive counts the host's workload processes that have mark as an argument.
func Alive(mark string) (n int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline") // fails only on a bad pattern
	for _, path := range paths {
		args, _ := os.ReadFile(path) // it may have just ended
		if bytes.HasPrefix(args, []byte("./workload\x00")) && bytes.Contains(args, []byte("\x00"+mark+"\x00")) {
			n++
		}
	}
	return n
}

// NewMark returns an argument by which Alive can tell one run from the rest.
func NewMark() string { return fmt.Sprintf("mark-%d-%d", os.Getpid(), time.Now().UnixNano()) }

// A RunFunc runs the workload by one of the ways into a sandbox.
type RunFunc func(t *testing.T, limits nsjail.Limits, steps string) nsjail.Report

// ByRun uses nsjail.Run.
func ByRun(t *testing.T, limits nsjail.Limits, steps string) nsjail.Report {
	t.Helper()
	return harness.Run(t, nsjail.Config{}, Cmd(t, limits, steps)).Report()
}

// ByPool has one sandbox, so each run follows the last in the same one.
func ByPool(t *testing.T) RunFunc {
	t.Helper()
	pool := harness.NewPool(t, nsjail.Config{}, 1)
	return func(t *testing.T, limits nsjail.Limits, steps string) nsjail.Report {
		t.Helper()
		return harness.RunIn(t, pool, Cmd(t, limits, steps)).Report()
	}
}

// ByCLI uses `jail run`.
func ByCLI(t *testing.T, limits nsjail.Limits, steps string) nsjail.Report {
	t.Helper()
	args := []string{"--in", OnHost(t)}
	for flag, value := range map[string]string{
		"--timeout": limits.WallTime.String(), "--cpu-time": limits.CPUTime.String(),
		"--memory": fmt.Sprint(limits.Memory), "--stack": fmt.Sprint(limits.Stack), "--output": fmt.Sprint(limits.Output),
		"--cpus": fmt.Sprint(limits.CPUs), "--cpuset": limits.CPUSet,
		"--pids": strconv.Itoa(limits.Pids), "--open-files": strconv.Itoa(limits.OpenFiles),
	} {
		if strings.HasPrefix(value, "-1") {
			args = append(args, flag, "unlimited")
		} else if value != "" && value != "0s" && (value != "0" || flag == "--cpuset") {
			args = append(args, flag, value)
		}
	}
	report, _ := harness.RunJSON(t, append(args, strings.Fields("./workload "+steps)...)...)
	return report
}

// EachWay runs test with ByRun, ByPool and ByCLI. It leaves out the CLI on an
// emulated CPU, where that is slow to start and adds only flags to Run.
func EachWay(t *testing.T, test func(*testing.T, RunFunc)) {
	Binary(t) // so that no timed step includes the compiler
	t.Run("Run", func(t *testing.T) { test(t, ByRun) })
	t.Run("Pool", func(t *testing.T) { test(t, ByPool(t)) })
	if !harness.InVM() {
		t.Run("CLI", func(t *testing.T) { test(t, ByCLI) })
	}
}
