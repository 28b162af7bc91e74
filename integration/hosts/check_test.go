package hosts_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

// overLimitScript asks for 8 more tasks, then for a string of 32 MiB.
const overLimitScript = `(for i in 1 2 3 4 5 6 7 8; do sleep 600 & done) 2>/dev/null
x=x; i=0; while [ $i -lt 25 ]; do x=$x$x; i=$((i+1)); done`

var (
	tightFlags = []string{"--memory", "8m", "--pids", "4", "--cpus", "0.9"}
	tightFiles = map[string]string{"memory.max": "8388608", "memory.swap.max": "0", "pids.max": "4", "cpu.max": "90000 100000"}
)

// cgroupsByPID returns the cgroup of every process.
func cgroupsByPID() map[string]string {
	cgroups := map[string]string{}
	for _, dir := range cgroupsBeneath(cgroupRoot) {
		for pid := range strings.FieldsSeq(read(dir + "/cgroup.procs")) {
			cgroups[pid] = dir
		}
	}
	return cgroups
}

func isJailCgroup(dir string) bool { return strings.Contains(dir, "/jail-") }

func checkNobodyMoved(t *testing.T, before, now map[string]string) {
	t.Helper()
	for pid, was := range before {
		if is, alive := now[pid]; alive && is != was {
			t.Errorf("process %s (%s) was moved from %s to %s", pid, read("/proc/"+pid+"/comm"), was, is)
		}
	}
}

func checkNothingLeft(t *testing.T) {
	t.Helper()
	// systemd removes a scope in its own time.
	harness.Eventually(t, "jail's scopes are gone", func() bool {
		return !slices.ContainsFunc(cgroupsBeneath(cgroupRoot), func(dir string) bool { return isJailCgroup(dir) && strings.HasSuffix(dir, ".scope") })
	})
	for _, dir := range cgroupsBeneath(cgroupRoot) {
		if isJailCgroup(dir) {
			t.Errorf("%s is left", dir)
		}
	}
}

// checkLimits runs the CLI under every limit, and returns the directory of its leaf.
func checkLimits(t *testing.T, h host) (leaf string) {
	t.Helper()
	before, jail := cgroupsByPID(), harness.Binary(t, "jail")
	cmd := h.command(t, slices.Concat([]string{jail, "run", "--json"}, tightFlags, []string{"sh", "-c", "read line; " + overLimitScript})...)
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	stdin, err := cmd.StdinPipe()
	harness.NoError(t, err)
	harness.NoError(t, cmd.Start())
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()

	var during map[string]string
	harness.Eventually(t, "the program runs", func() bool {
		during = cgroupsByPID()
		for pid, dir := range during {
			if isJailCgroup(dir) && strings.HasPrefix(read("/proc/"+pid+"/cmdline"), "sh\x00-c\x00read line") {
				leaf = dir
			}
		}
		return leaf != "" || len(ended) > 0
	})
	if leaf == "" {
		t.Fatalf("jail ended early: %v\n%s%s", <-ended, &stdout, &stderr)
	}
	for file, want := range tightFiles {
		if got := read(leaf + "/" + file); got != want {
			t.Errorf("%s/%s is %q, want %q", leaf, file, got, want)
		}
	}
	checkNobodyMoved(t, before, during)
	for pid, dir := range during {
		if exe, _ := os.Readlink("/proc/" + pid + "/exe"); isJailCgroup(dir) && dir != leaf && path.Base(exe) != "jail" {
			t.Errorf("%s holds %s", dir, exe)
		}
	}

	stdin.Close()
	waited := <-ended
	var report nsjail.Report
	err = json.Unmarshal(stdout.Bytes(), &report)
	if err != nil || cmd.ProcessState.ExitCode() != 137 || report.Status != nsjail.MemoryLimit || !report.PidsLimitHit || report.Unenforced != nil {
		t.Errorf("want a refused fork, then a kill for memory; got %v\n%s%s", waited, &stdout, &stderr)
	}
	checkNobodyMoved(t, before, cgroupsByPID())
	checkNothingLeft(t)
	return leaf
}

// checkWorks is what every supported host must pass. Its leaves are made in a
// directory that matches parent.
func checkWorks(t *testing.T, h host, parent string) {
	t.Helper()
	leaf := checkLimits(t, h)
	if ok, err := path.Match(parent, path.Dir(leaf)); !ok {
		t.Errorf("the leaf is %s, want one in %s (%v)", leaf, parent, err)
	}
	if report := runDoctor(t, h); !report.OK {
		t.Errorf("jail run works, and the doctor says %+v", report)
	}
	checkNothingLeft(t)
}

// A doctorReport is what `jail doctor --json` prints.
type doctorReport struct {
	OK     bool
	Checks []doctorCheck
}

type doctorCheck struct{ Name, Status, Detail, Fix string }

// runDoctor runs the doctor, whose exit status must agree with its report.
func runDoctor(t *testing.T, at jailRunner) (report doctorReport) {
	t.Helper()
	o := at.jail(t, "doctor", "--json")
	if err := json.Unmarshal([]byte(o.Stdout), &report); err != nil || report.OK != (o.Exit == 0) {
		t.Fatalf("jail doctor --json: %v: %+v", err, o)
	}
	return report
}

func checkNamed(t *testing.T, report doctorReport, name string) doctorCheck {
	t.Helper()
	i := slices.IndexFunc(report.Checks, func(c doctorCheck) bool { return c.Name == name })
	if i < 0 {
		t.Fatalf("no check is called %q: %+v", name, report)
	}
	return report.Checks[i]
}

// refusal returns the fix that jail prints when it refuses for the given cause.
func refusal(t *testing.T, at jailRunner, cause string) (fix string) {
	t.Helper()
	o := at.jail(t, "run", "echo", "it ran")
	_, fix, ok := strings.Cut(strings.TrimSpace(o.Stderr), "to fix it: ")
	if o.Exit != 125 || o.Stdout != "" || !ok || !strings.Contains(o.Stderr, cause) || strings.Contains(fix, "\n") {
		t.Fatalf("want exit 125 and one line with %q and a fix; got %+v", cause, o)
	}
	return fix
}

// checkRefuses also wants the doctor to fail the named check, with the same fix.
func checkRefuses(t *testing.T, at jailRunner, check, cause string) (fix string) {
	t.Helper()
	fix = refusal(t, at, cause)
	report := runDoctor(t, at)
	if got := checkNamed(t, report, check); report.OK || got.Status != "fail" || got.Fix != fix {
		t.Errorf("want the doctor to fail %q with the fix %q; got %+v", check, fix, report)
	}
	return fix
}

// checkRuns needs only a run that succeeds, since jail refuses any limit that it cannot set.
func checkRuns(t *testing.T, at jailRunner, flags ...string) {
	t.Helper()
	if o := at.jail(t, slices.Concat([]string{"run"}, flags, []string{"echo", "it ran"})...); o != (harness.Outcome{Stdout: "it ran\n"}) {
		t.Fatalf("jail run: %+v", o)
	}
}

// checkFix wants a refusal, and that its fix ends it.
func checkFix(t *testing.T, s *shell, check, cause string) {
	t.Helper()
	before := cgroupsByPID()
	fix := checkRefuses(t, s, check, cause)
	checkNobodyMoved(t, before, cgroupsByPID())
	t.Log(fix)
	s.paste(t, fix)
	checkRuns(t, s)
	checkNothingLeft(t)
}
