// Package runs finds the host's live runs in /proc. A run costs nothing to be
// listed: its init's command line holds the labels, and its name the start.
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
	born        int64 // in ticks since boot
}

// List returns the runs that have all the given labels, oldest first. A run that
// ends meanwhile is left out.
func List(labels map[string]string) ([]Run, error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	var inits []process
	eldest := map[int]process{} // of each parent's children; the others are orphans
	for _, entry := range entries {
		pid, _ := strconv.Atoi(entry.Name())
		p, ok := examine(pid)
		if !ok {
			continue
		}
		if strings.HasPrefix(p.name, wire.BusyPrefix) {
			inits = append(inits, p)
		}
		if other, seen := eldest[p.parent]; !seen || cmp.Or(cmp.Compare(p.born, other.born), cmp.Compare(p.pid, other.pid)) < 0 {
			eldest[p.parent] = p
		}
	}
	var runs []Run
	for _, init := range inits {
		if run, ok := describe(init, eldest[init.pid]); ok && run.has(labels) {
			runs = append(runs, run)
		}
	}
	slices.SortFunc(runs, func(a, b Run) int { return cmp.Compare(b.Age, a.Age) })
	return runs, nil
}

func read(pid int, file string) string {
	content, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file)) // the process may be gone
	return string(content)
}

func examine(pid int) (p process, ok bool) {
	// The name is the process's own to choose, parentheses and all.
	stat := read(pid, "stat")
	open, end := strings.Index(stat, "("), strings.LastIndex(stat, ")")
	fields := strings.Fields(stat[end+1:])
	if open < 0 || len(fields) < 20 {
		return p, false
	}
	p = process{pid: pid, name: stat[open+1 : end]}
	p.parent, _ = strconv.Atoi(fields[1])
	p.born, _ = strconv.ParseInt(fields[19], 10, 64)
	return p, true
}

func commandLine(pid int) []string {
	return strings.Split(strings.TrimSuffix(read(pid, "cmdline"), "\x00"), "\x00")
}

func describe(init, program process) (run Run, ok bool) {
	args := commandLine(init.pid)
	started, err := strconv.ParseInt(strings.TrimPrefix(init.name, wire.BusyPrefix), 36, 64)
	// A program can take an init's name, but it is never pid 1.
	_, ids, _ := strings.Cut(read(init.pid, "status"), "\nNSpid:")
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

func (r Run) has(labels map[string]string) bool {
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
	if now, ok := examine(r.ID); !ok || now.born != r.process.born {
		return nil // the id is another process's by now
	}
	if leaf != nil {
		_ = leaf.Cancel() // without it the status is "signaled"; the kill reports a lack of rights
	}
	if err := unix.PidfdSendSignal(pidfd, unix.SIGKILL, nil, 0); !errors.Is(err, unix.ESRCH) {
		return err
	}
	return nil
}
