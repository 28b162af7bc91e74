package harness

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/cgroup"
	"github.com/jail/jail/nsjail"
)

// A Tracker finds the processes and cgroups of one test, whoever else uses the host.
// It does so by a cgroup parent and a label that only that test's runs have.
type Tracker struct {
	t      *testing.T
	Name   string
	Parent string   // for --cgroup-parent
	Dirs   []string // one in each tree
}

// NewTracker fails the test if anything is left of its runs at its end.
func NewTracker(t *testing.T) *Tracker {
	t.Helper()
	tr := &Tracker{t: t, Name: fmt.Sprintf("test%016x", rand.Uint64())}
	// On v2, opening the parent enables its controllers for its children.
	base, err := cgroup.Open(os.Getenv("JAIL_CGROUP_PARENT"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { base.Close() })
	if dir, unified := strings.CutPrefix(base.String(), "cgroup v2 at "); unified {
		tr.Parent = filepath.Join(dir, tr.Name)
		tr.Dirs = []string{tr.Parent}
	} else {
		tr.Parent = tr.Name
		for line := range strings.Lines(ProcFile("self", "cgroup")) {
			fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
			if slices.ContainsFunc(strings.Split(fields[1], ","), func(controller string) bool {
				return slices.Contains([]string{"memory", "cpu", "cpuacct", "pids"}, controller)
			}) {
				tr.Dirs = append(tr.Dirs, filepath.Join("/sys/fs/cgroup", fields[1], fields[2], tr.Name))
			}
		}
	}
	t.Cleanup(tr.remove)
	for _, dir := range tr.Dirs {
		if err := os.Mkdir(dir, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	return tr
}

func (tr *Tracker) remove() {
	if !tr.t.Failed() {
		tr.CheckEmpty("the test")
	}
	Eventually(tr.t, "the test's processes are gone", func() bool {
		pids := tr.Processes()
		for _, pid := range pids {
			_ = unix.Kill(pid, unix.SIGKILL) // it may have just ended
		}
		return len(pids) == 0
	})
	for _, dir := range slices.Concat(tr.Cgroups(), tr.Dirs) {
		Eventually(tr.t, dir+" can be removed", func() bool { return unix.Rmdir(dir) != unix.EBUSY })
	}
}

// Label returns the value for --label.
func (tr *Tracker) Label() string { return "tracker=" + tr.Name }

// Config returns the config of a tracked sandbox.
func (tr *Tracker) Config() nsjail.Config {
	return nsjail.Config{CgroupParent: tr.Parent, Labels: map[string]string{"tracker": tr.Name}}
}

// RunArgs returns the arguments of a tracked `jail run`.
func (tr *Tracker) RunArgs(args ...string) []string {
	return append([]string{"run", "--cgroup-parent", tr.Parent, "--label", tr.Label()}, args...)
}

// Cgroups returns the directories of the leaves, in every tree.
func (tr *Tracker) Cgroups() (found []string) {
	for _, dir := range tr.Dirs {
		entries, _ := os.ReadDir(dir) // NewTracker has reported a missing one
		for _, entry := range entries {
			if entry.IsDir() {
				found = append(found, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return found
}

// Programs returns the processes in the leaf cgroups.
func (tr *Tracker) Programs() (pids []int) {
	for _, leaf := range tr.Cgroups() {
		if filepath.Dir(leaf) != tr.Dirs[0] {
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

// Processes returns the supervisors, inits and programs.
func (tr *Tracker) Processes() []int {
	pids := append(tr.Programs(), PIDsWhere(func(pid int) bool { return strings.Contains(ProcFile(pid, "cmdline"), tr.Label()) })...)
	slices.Sort(pids)
	return slices.Compact(pids)
}

// Inits returns those of the test process's own sandboxes that have the label.
func (tr *Tracker) Inits(label string) []int {
	return PIDsWhere(func(pid int) bool {
		args := ProcFile(pid, "cmdline")
		return strings.Contains(args, tr.Label()) && strings.Contains(args, label) && ProcStatus(pid, "PPid") == os.Getpid()
	})
}

// CheckEmpty fails the test if a process or a cgroup is left.
func (tr *Tracker) CheckEmpty(after string) {
	tr.t.Helper()
	for _, pid := range tr.Processes() {
		tr.t.Errorf("%s left process %d: %q", after, pid, ProcFile(pid, "cmdline"))
	}
	if left := tr.Cgroups(); len(left) > 0 {
		tr.t.Errorf("%s left cgroups: %q", after, left)
	}
}

// AwaitNoProcess waits until Processes finds none.
func (tr *Tracker) AwaitNoProcess() {
	tr.t.Helper()
	Eventually(tr.t, "none of the test's processes runs", func() bool { return len(tr.Processes()) == 0 })
}

// Prune returns the directories that `jail prune` says it has removed.
func (tr *Tracker) Prune(args ...string) []string {
	tr.t.Helper()
	outcome := Jail(tr.t, append([]string{"prune", "--cgroup-parent", tr.Parent}, args...)...)
	if outcome.Exit != 0 {
		tr.t.Fatalf("jail prune: %+v", outcome)
	}
	return strings.Fields(outcome.Stdout)
}

// PruneAll prunes until no leaf is left, since a dead process may be slow to leave its own.
func (tr *Tracker) PruneAll() {
	tr.t.Helper()
	Eventually(tr.t, "prune has removed every leaf", func() bool { tr.Prune(); return len(tr.Cgroups()) == 0 })
}
