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
