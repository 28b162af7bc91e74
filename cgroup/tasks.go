package cgroup

import (
	"fmt"
	"strings"
)

// Tasks returns the ids of the leaf's threads, as the names that /proc has for them.
func (l *Leaf) Tasks() ([]string, error) {
	file := "tasks"
	if l.unified {
		file = "cgroup.threads"
	}
	ids, err := readAt(l.dir(cpuacct), file)
	if err != nil {
		return nil, fmt.Errorf("list the tasks of cgroup %s: %w", l.name, err)
	}
	return strings.Fields(ids), nil
}

// TaskCount returns how many tasks count toward [Limits.Pids], zombies included. It
// is negative if the leaf does not count them.
func (l *Leaf) TaskCount() (int64, error) {
	if l.counters[refusedForks] < 0 {
		return -1, nil
	}
	return numberAt(l.dir(pids), "pids.current", "")
}
