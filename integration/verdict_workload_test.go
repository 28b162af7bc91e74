package integration_test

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

//go:embed testdata/programs/workload.c
var workloadSource string

// workloadForever, in milliseconds, outlasts every limit of these tests.
const workloadForever = "600000"

var workloadBuild struct {
	sync.Mutex
	binary []byte
}

func workloadBinary(t *testing.T) []byte {
	t.Helper()
	workloadBuild.Lock()
	defer workloadBuild.Unlock()
	if workloadBuild.binary == nil {
		workloadBuild.binary = workloadCompile(t, workloadSource, "-pthread")
	}
	return workloadBuild.binary
}

func workloadCompile(t *testing.T, source string, flags ...string) []byte {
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

// workloadOnHost returns the path of a copy named workload.
func workloadOnHost(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "workload")
	if err := os.WriteFile(path, workloadBinary(t), 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

// workloadCmd takes the steps of workload.c, separated by spaces.
func workloadCmd(t *testing.T, limits nsjail.Limits, steps string) nsjail.Cmd {
	t.Helper()
	return nsjail.Cmd{
		Args:   strings.Fields("./workload " + steps),
		In:     []nsjail.File{{Name: "workload", Data: workloadBinary(t), Mode: 0o755}},
		Limits: limits,
	}
}

// workloadCLI is `jail run FLAGS ./workload STEPS`.
func workloadCLI(t *testing.T, flags, steps string) *exec.Cmd {
	t.Helper()
	cmd := harness.Command(t, strings.Fields("run "+flags+" ./workload "+steps)...)
	cmd.Dir = filepath.Dir(workloadOnHost(t))
	return cmd
}

// workloadBytes is what the steps stdout and stderr write.
func workloadBytes(n int) []byte {
	data := make([]byte, n)
	for i := range data {
		data[i] = byte(i + i/251)
	}
	return data
}

// workloadsAlive counts the host's workload processes that have mark as an argument.
func workloadsAlive(mark string) (n int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline") // fails only on a bad pattern
	for _, path := range paths {
		args, _ := os.ReadFile(path) // it may have just ended
		if bytes.HasPrefix(args, []byte("./workload\x00")) && bytes.Contains(args, []byte("\x00"+mark+"\x00")) {
			n++
		}
	}
	return n
}

func workloadMark() string { return fmt.Sprintf("mark-%d-%d", os.Getpid(), time.Now().UnixNano()) }

// A workloadRoute runs the workload by one of the ways into a sandbox.
type workloadRoute func(t *testing.T, limits nsjail.Limits, steps string) nsjail.Report

func workloadByRun(t *testing.T, limits nsjail.Limits, steps string) nsjail.Report {
	t.Helper()
	return harness.Run(t, nsjail.Config{}, workloadCmd(t, limits, steps)).Report()
}

// workloadByPool has one sandbox, so each run follows the last in the same one.
func workloadByPool(t *testing.T) workloadRoute {
	t.Helper()
	pool := libraryPool(t, nsjail.Config{}, 1)
	return func(t *testing.T, limits nsjail.Limits, steps string) nsjail.Report {
		t.Helper()
		return libraryRun(t, pool, workloadCmd(t, limits, steps)).Report()
	}
}

func workloadByCLI(t *testing.T, limits nsjail.Limits, steps string) nsjail.Report {
	t.Helper()
	args := []string{"--in", workloadOnHost(t)}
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

// workloadRoutes leaves out the CLI on an emulated CPU, where it is slow to start
// and adds only flags to Run.
func workloadRoutes(t *testing.T, test func(*testing.T, workloadRoute)) {
	t.Run("Run", func(t *testing.T) { test(t, workloadByRun) })
	t.Run("Pool", func(t *testing.T) { test(t, workloadByPool(t)) })
	if !harness.InVM() {
		t.Run("CLI", func(t *testing.T) { test(t, workloadByCLI) })
	}
}

// verdictOf spells how a run ended, such as "nonzero_exit 3" or "signaled SIGSEGV".
func verdictOf(r nsjail.Report) string {
	words := []string{string(r.Status)}
	if r.ExitCode != nil {
		words = append(words, strconv.Itoa(*r.ExitCode))
	}
	if r.Signal != nil {
		words = append(words, *r.Signal)
	}
	return strings.TrimSpace(strings.Join(append(words, r.Syscall), " "))
}

// wantVerdict compares as many words of verdictOf as want has.
func wantVerdict(t *testing.T, r nsjail.Report, want string) {
	t.Helper()
	if got := verdictOf(r); !strings.HasPrefix(got+" ", want+" ") {
		t.Errorf("got %q, want %q (CPU %v ms, wall %v ms, peak %d, stdout %.200q, stderr %.500q)",
			got, want, r.CPUTimeMS, r.WallTimeMS, r.PeakMemoryBytes, r.Stdout, r.Stderr)
	}
}

// verdictMS stretches a time in which a program must get going to suit an emulated CPU.
func verdictMS(ms int) int {
	if harness.InVM() {
		return 3 * ms
	}
	return ms
}

func verdictTime(ms int) time.Duration { return time.Duration(verdictMS(ms)) * time.Millisecond }

// verdictUnhindered is for what holds unless the machine is busy: a busy one can
// spoil any attempt, but cannot make a wrong one look right.
func verdictUnhindered(t *testing.T, want string, attempt func() (nsjail.Report, bool)) {
	t.Helper()
	var last nsjail.Report
	for range 20 {
		var ok bool
		if last, ok = attempt(); ok {
			return
		}
	}
	t.Errorf("never saw %s; the last run was %q with CPU %v ms, wall %v ms", want, verdictOf(last), last.CPUTimeMS, last.WallTimeMS)
}
