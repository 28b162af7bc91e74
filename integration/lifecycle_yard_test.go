package integration_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/cgroup"
	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

// A yard is a cgroup parent and a label that belong to one test, so that whatever
// is found under either is that test's, whoever else uses the host.
type yard struct {
	t      *testing.T
	name   string
	parent string   // for --cgroup-parent
	dirs   []string // one in each tree
}

// newYard fails the test if anything is left in the yard at its end.
func newYard(t *testing.T) *yard {
	t.Helper()
	y := &yard{t: t, name: fmt.Sprintf("yard%016x", rand.Uint64())}
	// On v2, opening it makes it hand its controllers down.
	base, err := cgroup.Open(os.Getenv("JAIL_CGROUP_PARENT"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { base.Close() })
	if dir, unified := strings.CutPrefix(base.String(), "cgroup v2 at "); unified {
		y.parent = filepath.Join(dir, y.name)
		y.dirs = []string{y.parent}
	} else {
		y.parent = y.name
		for line := range strings.Lines(procText("self", "cgroup")) {
			fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
			if slices.ContainsFunc(strings.Split(fields[1], ","), func(controller string) bool {
				return slices.Contains([]string{"memory", "cpu", "cpuacct", "pids"}, controller)
			}) {
				y.dirs = append(y.dirs, filepath.Join("/sys/fs/cgroup", fields[1], fields[2], y.name))
			}
		}
	}
	t.Cleanup(y.remove)
	for _, dir := range y.dirs {
		if err := os.Mkdir(dir, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	return y
}

func (y *yard) remove() {
	if !y.t.Failed() {
		y.checkEmpty("the test")
	}
	harness.Eventually(y.t, "the test's processes are gone", func() bool {
		pids := y.processes()
		for _, pid := range pids {
			_ = unix.Kill(pid, unix.SIGKILL) // it may have just ended
		}
		return len(pids) == 0
	})
	for _, dir := range slices.Concat(y.cgroups(), y.dirs) {
		harness.Eventually(y.t, dir+" can be removed", func() bool { return unix.Rmdir(dir) != unix.EBUSY })
	}
}

func (y *yard) label() string { return "yard=" + y.name }

func (y *yard) config() nsjail.Config {
	return nsjail.Config{CgroupParent: y.parent, Labels: map[string]string{"yard": y.name}}
}

// runArgs returns the arguments of a `jail run` in the yard.
func (y *yard) runArgs(args ...string) []string {
	return append([]string{"run", "--cgroup-parent", y.parent, "--label", y.label()}, args...)
}

func (y *yard) cgroups() (found []string) {
	for _, dir := range y.dirs {
		entries, _ := os.ReadDir(dir) // newYard has reported a missing one
		for _, entry := range entries {
			if entry.IsDir() {
				found = append(found, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return found
}

// confined returns the processes in the yard's leaves.
func (y *yard) confined() (pids []int) {
	for _, leaf := range y.cgroups() {
		if filepath.Dir(leaf) != y.dirs[0] {
			continue
		}
		members, _ := os.ReadFile(leaf + "/cgroup.procs") // the leaf may be gone
		for field := range strings.FieldsSeq(string(members)) {
			if pid, _ := strconv.Atoi(field); pid > 0 {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

// processes returns the yard's supervisors, inits and programs.
func (y *yard) processes() []int {
	pids := append(y.confined(), pidsWhere(func(pid int) bool { return strings.Contains(procText(pid, "cmdline"), y.label()) })...)
	slices.Sort(pids)
	return slices.Compact(pids)
}

// inits returns those of the test process's own sandboxes that have the label.
func (y *yard) inits(label string) []int {
	return pidsWhere(func(pid int) bool {
		args := procText(pid, "cmdline")
		return strings.Contains(args, y.label()) && strings.Contains(args, label) && procNumber(pid, "PPid") == os.Getpid()
	})
}

func (y *yard) checkEmpty(after string) {
	y.t.Helper()
	for _, pid := range y.processes() {
		y.t.Errorf("%s left process %d: %q", after, pid, procText(pid, "cmdline"))
	}
	if left := y.cgroups(); len(left) > 0 {
		y.t.Errorf("%s left cgroups: %q", after, left)
	}
}

func (y *yard) awaitNoProcess() {
	y.t.Helper()
	harness.Eventually(y.t, "nothing of the yard runs", func() bool { return len(y.processes()) == 0 })
}

// prune returns the directories that `jail prune` says it has removed.
func (y *yard) prune(args ...string) []string {
	y.t.Helper()
	outcome := harness.Jail(y.t, append([]string{"prune", "--cgroup-parent", y.parent}, args...)...)
	if outcome.Exit != 0 {
		y.t.Fatalf("jail prune: %+v", outcome)
	}
	return strings.Fields(outcome.Stdout)
}

// pruneAll allows for a dead process that has not left its leaf yet.
func (y *yard) pruneAll() {
	y.t.Helper()
	harness.Eventually(y.t, "prune has removed every leaf", func() bool { y.prune(); return len(y.cgroups()) == 0 })
}

// A yardRun is a `jail run` whose program has started.
type yardRun struct {
	*exec.Cmd
	t      *testing.T
	stdin  io.WriteCloser
	stderr bytes.Buffer
	report string
}

// yardFamily is a script that says "ready", and exits with 0 when its input ends.
// Its descendants do what they can to outlive it.
const yardFamily = `trap '' HUP INT TERM; (setsid sleep 600 &); sleep 600 & echo ready; read line; exit 0`

// start runs a script and waits for its first line.
func (y *yard) start(script string, flags ...string) *yardRun {
	y.t.Helper()
	r := &yardRun{t: y.t, report: filepath.Join(y.t.TempDir(), "report")}
	r.Cmd = harness.Command(y.t, y.runArgs(slices.Concat([]string{"--timeout", "10m", "--report", r.report}, flags, []string{"sh", "-c", script})...)...)
	r.Stderr = &r.stderr
	r.stdin = startUntilLine(y.t, r.Cmd)
	return r
}

func startUntilLine(t *testing.T, cmd *exec.Cmd) (stdin io.WriteCloser) {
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

// expect waits for the run, and checks its status and jail's.
func (r *yardRun) expect(status nsjail.Status, exit int) {
	r.t.Helper()
	_ = r.Wait() // the exit status is checked
	if got := reportIn(r.t, r.report); got.Status != status || r.ProcessState.ExitCode() != exit {
		r.t.Errorf("got %s and %v, want %s and exit status %d: %s", got.Status, r.ProcessState, status, exit, &r.stderr)
	}
}

func (r *yardRun) finish() {
	r.t.Helper()
	r.stdin.Close()
	r.expect(nsjail.OK, 0)
}

// killSupervisor does not use Wait, which would close the program's input.
func killSupervisor(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	if err := cmd.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	if _, err := cmd.Process.Wait(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // only to release the pipes
}

func reportIn(t *testing.T, file string) (report nsjail.Report) {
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

// commandInState starts a program with the probe's lifecycle-start settings.
func commandInState(t *testing.T, settings string, program string, args ...string) *exec.Cmd {
	t.Helper()
	return exec.CommandContext(t.Context(), harness.Binary(t, "probe"),
		slices.Concat([]string{"lifecycle-start"}, strings.Fields(settings), []string{program}, args)...)
}

// embedder returns a command that runs the current test again in a process of its
// own, where embedded returns the yard's config.
func (y *yard) embedder() *exec.Cmd {
	self, err := os.Executable()
	if err != nil {
		y.t.Fatal(err)
	}
	cmd := exec.CommandContext(y.t.Context(), self, "-test.run=^"+y.t.Name()+"$")
	cmd.Env = append(os.Environ(), "JAIL_TEST_YARD="+y.name+" "+y.parent)
	return cmd
}

func embedded() (nsjail.Config, bool) {
	name, parent, ok := strings.Cut(os.Getenv("JAIL_TEST_YARD"), " ")
	return (&yard{name: name, parent: parent}).config(), ok
}

func procText(process any, file string) string {
	content, _ := os.ReadFile(fmt.Sprintf("/proc/%v/%s", process, file)) // the process may be gone
	return string(content)
}

// procNumber returns a figure of /proc/PID/status, or zero.
func procNumber(pid int, key string) (n int) {
	_, rest, _ := strings.Cut(procText(pid, "status"), "\n"+key+":")
	_, _ = fmt.Sscan(rest, &n)
	return n
}

func pidsWhere(match func(pid int) bool) (pids []int) {
	entries, _ := os.ReadDir("/proc") // the controls notice if nothing can be found
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && match(pid) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// ownHoldings lists the test process's descriptors, its children, dead or alive,
// and the goroutines that run the product's code.
func ownHoldings() (held []string) {
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		if target, err := os.Readlink("/proc/self/fd/" + entry.Name()); err == nil {
			held = append(held, "descriptor "+entry.Name()+" "+target)
		}
	}
	for _, pid := range pidsWhere(func(pid int) bool { return procNumber(pid, "PPid") == os.Getpid() }) {
		held = append(held, fmt.Sprint("child ", pid))
	}
	stacks := make([]byte, 4<<20)
	for stack := range strings.SplitSeq(string(stacks[:runtime.Stack(stacks, true)]), "\n\n") {
		if strings.Contains(stack, "/jail/nsjail.") || strings.Contains(stack, "/jail/internal/") {
			id, _, _ := strings.Cut(stack, " [")
			held = append(held, id+stack[strings.LastIndex(stack, "\n"):])
		}
	}
	return held
}

func holdingsSince(before []string) []string {
	return slices.DeleteFunc(ownHoldings(), func(held string) bool { return slices.Contains(before, held) })
}
