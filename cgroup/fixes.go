package cgroup

// This file writes the commands that errors suggest. Each can be pasted into
// a shell as it stands.

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/jail/jail/internal/shellquote"
)

// asRoot leaves out sudo for root, since a container seldom has it.
func asRoot(script string) string {
	if os.Geteuid() == 0 {
		return script
	}
	return "sudo sh -c " + shellquote.Word(script)
}

func exportParent(dir string) string {
	return "export JAIL_CGROUP_PARENT=" + shellquote.Word(dir) + "; "
}

// moveProcessesCommand moves every process of a cgroup into a child. Some of those listed,
// such as the cat, are gone by their turn.
func moveProcessesCommand(dir string) string {
	return "(cd " + shellquote.Word(dir) + " && mkdir -p others && " +
		"for pid in $(cat cgroup.procs); do echo $pid > others/cgroup.procs || true; done 2>/dev/null)"
}

// moveShellCommand runs a script as root, then moves the user's shell beneath dir.
func moveShellCommand(first, dir string) string {
	shell := shellquote.Word(dir + "/shell")
	script := first + "mkdir -p " + shell + " && echo $0 > " + shell + "/cgroup.procs"
	if os.Geteuid() == 0 {
		return "sh -c " + shellquote.Word(script) + " $$"
	}
	return asRoot(script) + " $$"
}

// makeCommand makes the cgroup in each tree that a run needs by default.
func (loc location) makeCommand() string {
	command := "mkdir -p"
	for c, dir := range loc.dirs[:cpuset] {
		if dir != "" && slices.Index(loc.dirs[:], dir) == c {
			command += " " + shellquote.Word(dir)
		}
	}
	return command
}

// makeCpusetCommand is for v1, where a new cpuset has neither CPUs nor memory until it is given some.
func makeCpusetCommand(dir string) string {
	above := path.Dir(dir)
	command := fmt.Sprintf("mkdir %s && cp %s/cpuset.cpus %[2]s/cpuset.mems %[1]s", shellquote.Word(dir), shellquote.Word(above))
	if !exists(above) {
		return makeCpusetCommand(above) + " && " + command
	}
	return command
}

func fileLists(file, name string) bool {
	names, _ := readFile(file) // A file that cannot be read counts as empty.
	return slices.Contains(strings.Fields(names), name)
}

// enableControllersCommand enables, from the top of the mount down to dir, each
// controller that we use and the top has.
func enableControllersCommand(mount, dir string) string {
	var request string
	for _, c := range unifiedControllers {
		if fileLists(mount+"/cgroup.controllers", controllerNames[c]) {
			request += " +" + controllerNames[c]
		}
	}
	var steps []string
	for len(dir) > len(mount) {
		dir = path.Dir(dir)
		steps = append(steps, "echo"+request+" > "+shellquote.Word(dir+"/cgroup.subtree_control"))
		if members, _ := membersOf(dir); len(members) > 0 && exists(dir+"/cgroup.type") {
			steps = append(steps, moveProcessesCommand(dir))
		}
	}
	slices.Reverse(steps)
	return strings.Join(steps, " && ")
}

func (loc location) unavailable(name string) error {
	mount, dir := loc.mounts[memory], loc.dirs[memory]
	cause := fmt.Errorf("%s is not offered the %s controller", dir, name)
	switch {
	case !fileLists(mount+"/cgroup.controllers", name):
		return &UnusableError{cause, "have the host enable it: for a container in the engine's settings, otherwise with cgroup_enable=" + name + " at boot"}
	case strings.Contains(dir, "/user@"):
		return &UnusableError{cause, delegateToUsersCommand()}
	}
	return &UnusableError{cause, asRoot(enableControllersCommand(mount, dir))}
}

// delegateCommand gives the user's shell a subtree.
func delegateCommand(mount string) string {
	dir := fmt.Sprintf("%s/sandboxes-%d", mount, os.Geteuid())
	return exportParent(dir) + moveShellCommand(fmt.Sprintf("%s && mkdir -p %s && chown -R %d %[2]s && ", enableControllersCommand(mount, dir), shellquote.Word(dir), os.Geteuid()), dir)
}
