package cgroup

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openParent(t *testing.T) *Parent {
	t.Helper()
	p, err := Open(os.Getenv("JAIL_CGROUP_PARENT"))
	must(t, err)
	t.Cleanup(func() { must(t, p.Close()) })
	return p
}

func dirsOf(l *Leaf) (dirs []string) {
	for c, dir := range l.parent.dirs {
		dir = path.Join(dir, l.name)
		if l.dir(controller(c)) >= 0 && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

func newLeaf(t *testing.T, limits Limits) *Leaf {
	t.Helper()
	l, err := openParent(t).NewLeaf(limits)
	must(t, err)
	dirs := dirsOf(l)
	t.Cleanup(func() {
		must(t, l.Remove())
		if slices.ContainsFunc(dirs, exists) {
			t.Errorf("some of %q are left", dirs)
		}
	})
	return l
}

// shellIn returns a shell that enters the leaf, then runs a script.
func shellIn(t *testing.T, l *Leaf, script string) *exec.Cmd {
	const enter = `for dir; do echo $$ > "$dir/cgroup.procs" || exit 99; done; `
	return exec.CommandContext(t.Context(), "sh", append([]string{"-c", enter + script, "sh"}, dirsOf(l)...)...)
}

func figuresAfter(t *testing.T, l *Leaf, script string) (Figures, error) {
	t.Helper()
	ended := shellIn(t, l, script).Run()
	figures, err := l.Figures()
	must(t, err)
	return figures, ended
}

// setting reads whichever of two control files the hierarchy has.
func setting(t *testing.T, l *Leaf, c controller, v1, v2 string) string {
	t.Helper()
	if l.unified {
		v1 = v2
	}
	value, err := readAt(l.dir(c), v1)
	must(t, err)
	return strings.Fields(value)[0]
}

func TestMemoryLimit(t *testing.T) {
	const grow = `x=x; i=0; while [ $i -lt 23 ]; do x=$x$x; i=$((i+1)); done` // to 8 MiB
	if f, err := figuresAfter(t, newLeaf(t, Limits{Memory: 4 << 20}), grow); err == nil || !f.OOMKilled {
		t.Errorf("over the limit: %+v, %v", f, err)
	}
	f, err := figuresAfter(t, newLeaf(t, Limits{Memory: 128 << 20}), grow)
	if err != nil || f.OOMKilled || f.PeakMemory >= 0 && f.PeakMemory < 8<<20 {
		t.Errorf("under the limit: %+v, %v", f, err)
	}
}

func TestPidsLimit(t *testing.T) {
	const threeTasks = `(: & wait) & wait $!`
	for limit, refusedBefore := range map[int]bool{2: true, 3: false} {
		if f, err := figuresAfter(t, newLeaf(t, Limits{Pids: limit}), threeTasks); f.PidsLimitHit != refusedBefore || (err != nil) != refusedBefore {
			t.Errorf("limit %d: %+v, %v", limit, f, err)
		}
	}
}

func TestCPURateThrottles(t *testing.T) {
	l := newLeaf(t, Limits{CPUs: 0.02})
	cmd := shellIn(t, l, "while :; do :; done")
	must(t, cmd.Start())
	var throttled int64
	for deadline := time.Now().Add(time.Minute); throttled == 0 && time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		stat, _ := readAt(l.dir(cpu), "cpu.stat")
		throttled, _ = field(stat, "nr_throttled ")
	}
	must(t, errors.Join(cmd.Process.Kill(), l.Unthrottle()))
	_ = cmd.Wait() // killed
	if used, err := l.Figures(); throttled == 0 || used.CPUTime <= 0 || err != nil {
		t.Errorf("throttled %d times, used %v, %v", throttled, used, err)
	}
	if quota := setting(t, l, cpu, "cpu.cfs_quota_us", "cpu.max"); quota != "-1" && quota != "max" {
		t.Errorf("after Unthrottle the quota is %s", quota)
	}
}

func TestLimitChangesBothWays(t *testing.T) {
	l := newLeaf(t, Limits{})
	for _, limits := range []Limits{{Memory: 8 << 20, CPUs: 0.5, Pids: 4}, {Memory: 64 << 20, CPUs: 0.75, Pids: 9}, {Memory: 4 << 20, CPUs: 0.25, Pids: 1}} {
		must(t, l.Limit(limits))
		got := setting(t, l, memory, "memory.limit_in_bytes", "memory.max") + " " +
			setting(t, l, cpu, "cpu.cfs_quota_us", "cpu.max") + " " + setting(t, l, pids, "pids.max", "pids.max")
		if want := fmt.Sprint(limits.Memory, int(limits.CPUs*100_000), limits.Pids); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestPinning(t *testing.T) {
	p := openParent(t)
	if err := p.Lacks("cpuset"); err != nil {
		t.Skip(err)
	}
	status, err := readFile("/proc/self/status")
	must(t, err)
	_, list, _ := strings.Cut(status, "Cpus_allowed_list:\t")
	first := list[:strings.IndexAny(list, ",-\n")]
	got, err := shellIn(t, newLeaf(t, Limits{CPUSet: first}), "grep Cpus_allowed_list /proc/self/status").Output()
	if err != nil || string(got) != "Cpus_allowed_list:\t"+first+"\n" {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := p.NewLeaf(Limits{CPUSet: "8000"}); err == nil || !strings.Contains(err.Error(), "choose among") {
		t.Errorf("a CPU that does not exist: %v", err)
	}
}

func TestLeafOf(t *testing.T) {
	l := newLeaf(t, Limits{Pids: 4})
	cmd := shellIn(t, l, "echo; exec sleep 600")
	entered, err := cmd.StdoutPipe()
	must(t, errors.Join(err, cmd.Start()))
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's end kills it
	_, err = entered.Read(make([]byte, 1))
	must(t, err)

	if own, err := LeafOf(os.Getpid()); own != nil || err != nil {
		t.Errorf("the test is in the leaf %+v, %v", own, err)
	}
	found, err := LeafOf(cmd.Process.Pid)
	if err != nil || found == nil || l.Canceled() {
		t.Fatalf("got %v, %v; canceled %v", found, err, l.Canceled())
	}
	defer found.Close()
	must(t, found.Cancel())
	if !l.Canceled() {
		t.Error("the owner does not see the cancel")
	}
}

func TestPruneTakesOnlyDeadLeaves(t *testing.T) {
	p, label := openParent(t), fmt.Sprint("test=", processNonce)
	live, errLive := p.NewLeaf(Limits{}, label)
	dead, errDead := p.NewLeaf(Limits{}, label)
	must(t, errors.Join(errLive, errDead))
	defer func() { must(t, live.Remove()) }()
	want := dirsOf(dead)
	dead.Close() // as its maker's death would

	if got, err := Prune(p.dirs[memory], label, "another=label"); got != nil || err != nil {
		t.Errorf("by another label: %q, %v", got, err)
	}
	// On v1 the trees may hold this process at different paths, so no one directory names them all.
	parent := "."
	if p.unified {
		parent = p.dirs[memory]
	}
	got, err := Prune(parent, label)
	slices.Sort(got)
	slices.Sort(want)
	if err != nil || !slices.Equal(got, want) || slices.ContainsFunc(want, exists) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestMissingParentIsNotCreated(t *testing.T) {
	_, err := Open("missing")
	if unusable, ok := errors.AsType[*UnusableError](err); !ok || !errors.Is(err, os.ErrNotExist) || !strings.Contains(unusable.Fix, "mkdir") {
		t.Errorf("got %v", err)
	}
}
