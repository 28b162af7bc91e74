// Package runs finds the host's live runs in /proc. Runs keep no record for
// this: an init's command line holds the labels, and its name the start time.
package runs

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/cgroup"
	"github.com/jail/jail/internal/sandbox/early/wire"
)

// A Run is a program that is running in a sandbox.
type Run struct {
	ID      int // the program's process id on the host
	Command []string
	Labels  map[string]string
	Age     time.Duration
	CPUTime time.Duration // zero without a cgroup
	Memory  int64         // bytes; zero without a cgroup

	process process
}

type process struct {
	pid, parent int
	name        string
	started     int64 // in ticks since boot
}

// List returns the runs that have all the given labels, oldest first. A run that
// ends meanwhile is left out.
func List(labels map[string]string) ([]Run, error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	var inits []process
	// An init's oldest child is the program. Any others are orphans that it adopted.
	oldestChild := map[int]process{}
	for _, entry := range entries {
		pid, _ := strconv.Atoi(entry.Name())
		p, ok := readProcess(pid)
		if !ok {
			continue
		}
		if strings.HasPrefix(p.name, wire.BusyPrefix) {
			inits = append(inits, p)
		}
		if other, seen := oldestChild[p.parent]; !seen || cmp.Or(cmp.Compare(p.started, other.started), cmp.Compare(p.pid, other.pid)) < 0 {
			oldestChild[p.parent] = p
		}
	}
	var runs []Run
	for _, init := range inits {
		if run, ok := describe(init, oldestChild[init.pid]); ok && run.hasLabels(labels) {
			runs = append(runs, run)
		}
	}
	slices.SortFunc(runs, func(a, b Run) int { return cmp.Compare(b.Age, a.Age) })
	return runs, nil
}

// WithIDs returns the runs of list that ids name, or all of them if there are no
// ids. The runs are valid beside the error, which names each id that is not there.
func WithIDs(list []Run, ids []string) (chosen []Run, err error) {
	if len(ids) == 0 {
		return list, nil
	}
	for _, id := range ids {
		if i := slices.IndexFunc(list, func(r Run) bool { return strconv.Itoa(r.ID) == id }); i >= 0 {
			chosen = append(chosen, list[i])
		} else {
			err = errors.Join(err, fmt.Errorf("no live run has the id %q: `jail ps` lists them", id))
		}
	}
	return chosen, err
}

func readProcFile(pid int, file string) string {
	content, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file)) // the process may be gone
	return string(content)
}

func readProcess(pid int) (p process, ok bool) {
	// A process chooses its own name, which may hold parentheses.
	stat := readProcFile(pid, "stat")
	open, end := strings.Index(stat, "("), strings.LastIndex(stat, ")")
	fields := strings.Fields(stat[end+1:])
	if open < 0 || len(fields) < 20 {
		return p, false
	}
	p = process{pid: pid, name: stat[open+1 : end]}
	p.parent, _ = strconv.Atoi(fields[1])
	p.started, _ = strconv.ParseInt(fields[19], 10, 64)
	return p, true
}

func commandLine(pid int) []string {
	return strings.Split(strings.TrimSuffix(readProcFile(pid, "cmdline"), "\x00"), "\x00")
}

// describe reports false if init is not one of jail's, or its run has ended.
func describe(init, program process) (run Run, ok bool) {
	args := commandLine(init.pid)
	started, err := strconv.ParseInt(strings.TrimPrefix(init.name, wire.BusyPrefix), 36, 64)
	// A program can take an init's name, but it is never pid 1 of its namespace.
	_, ids, _ := strings.Cut(readProcFile(init.pid, "status"), "\nNSpid:")
	ids, _, _ = strings.Cut(ids, "\n")
	if err != nil || args[0] != wire.InitName || program.pid == 0 || !strings.HasSuffix(ids, "\t1") {
		return run, false
	}
	run = Run{ID: program.pid, Command: commandLine(program.pid), Labels: map[string]string{}, process: program,
		Age: time.Duration(wire.Now()) - time.Duration(started)*time.Millisecond}
	for _, label := range args[1:] {
		key, value, _ := strings.Cut(label, "=")
		run.Labels[key] = value
	}
	leaf, err := cgroup.LeafOf(program.pid)
	if leaf != nil {
		defer leaf.Close()
		used, _ := leaf.Figures() // a leaf may lack a controller
		run.CPUTime = max(used.CPUTime, 0)
		run.Memory, _, _ = leaf.Memory()
	}
	return run, !errors.Is(err, os.ErrNotExist)
}

func (r Run) hasLabels(labels map[string]string) bool {
	for key, value := range labels {
		if own, ok := r.Labels[key]; !ok || own != value {
			return false
		}
	}
	return true
}

// Cancel kills the run, whose status is then "canceled". One that has no cgroup
// ends as killed by SIGKILL. It is no error if the run has just ended.
func (r Run) Cancel() error {
	pidfd, err := unix.PidfdOpen(r.ID, 0)
	if errors.Is(err, unix.ESRCH) {
		return nil
	} else if err != nil {
		return err
	}
	defer unix.Close(pidfd)
	leaf, _ := cgroup.LeafOf(r.ID)
	if leaf != nil {
		defer leaf.Close()
	}
	if now, ok := readProcess(r.ID); !ok || now.started != r.process.started {
		return nil // the id is another process's by now
	}
	if leaf != nil {
		// If this fails, the status is "signaled". The kill reports a lack of rights.
		_ = leaf.Cancel()
	}
	if err := unix.PidfdSendSignal(pidfd, unix.SIGKILL, nil, 0); !errors.Is(err, unix.ESRCH) {
		return err
	}
	return nil
}
