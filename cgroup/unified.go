package cgroup

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const lodgingSuffix = "self"

// A lodging is the child cgroup that this process has moved into, so that its
// own could become a parent.
type lodging struct {
	parent, name string
	lock         int
}

// outsideLodging returns the parent if p is a lodging: ours, or that of the
// program that started us.
func (p place) outsideLodging() place {
	if name := path.Base(p.dirs[memory]); p.unified && strings.HasSuffix(name, "-"+lodgingSuffix) && ownerOf(name) > 0 {
		for c, dir := range p.dirs {
			p.dirs[c] = path.Dir(dir)
		}
	}
	return p
}

// isRoot is true of the host's root only, not of a cgroup namespace's.
func (p place) isRoot() bool { return !exists(p.dirs[memory] + "/cgroup.type") }

// enableUnified makes the parent hand its controllers down.
func (p *Parent) enableUnified() error {
	dir := p.dirs[memory]
	offered, err := readFile(dir + "/cgroup.controllers")
	if err != nil {
		return err
	}
	enabled, err := readFile(dir + "/cgroup.subtree_control")
	if err != nil {
		return err
	}
	var request string
	for _, c := range []controller{memory, cpu, pids, cpuset} {
		name := controllerNames[c]
		if !slices.Contains(strings.Fields(offered), name) {
			p.missing[c] = p.notOffered(name)
		} else if !slices.Contains(strings.Fields(enabled), name) {
			request += " +" + name
		}
	}
	if request == "" {
		return nil
	}
	if !p.isRoot() {
		if p.lodging, err = p.makeRoom(); err != nil {
			return err
		}
	}
	if err := writeFile(dir+"/cgroup.subtree_control", request); err != nil {
		return errors.Join(&UnusableError{err, delegateByHand(p.mounts[memory])}, p.lodging.leave())
	}
	return nil
}

func (p place) notOffered(name string) error {
	dir := p.dirs[memory]
	fix := fmt.Sprintf("echo +%s > %s", name, shellQuote(path.Dir(dir)+"/cgroup.subtree_control"))
	if strings.Contains(dir, "/user@") {
		fix = `sudo sh -c 'mkdir -p /etc/systemd/system/user@.service.d && printf "[Service]\nDelegate=cpu cpuset memory pids\n" ` +
			`> /etc/systemd/system/user@.service.d/delegate.conf && systemctl daemon-reload', then log in again`
	} else if dir == p.mounts[memory] {
		fix = "have the host enable it: for a container in the engine's settings, otherwise with cgroup_enable=" + name + " at boot"
	}
	return &UnusableError{fmt.Errorf("%s is not offered the %s controller", dir, name), fix}
}

// makeRoom empties the parent if this process alone is in it. The lodging is
// nil if the parent was empty.
func (p *Parent) makeRoom() (*lodging, error) {
	dir := p.dirs[memory]
	members, err := membersOf(dir)
	if err != nil || len(members) == 0 {
		return nil, err
	}
	if !onlyUs(members) {
		return nil, &UnusableError{
			fmt.Errorf("other processes share the cgroup %s, so it cannot have limited children", dir),
			fmt.Sprintf("export JAIL_CGROUP_PARENT=%s; (cd \"$JAIL_CGROUP_PARENT\" && mkdir -p others && "+
				"for pid in $(cat cgroup.procs); do echo $pid > others/cgroup.procs; done) 2>/dev/null", shellQuote(dir)),
		}
	}
	l := &lodging{parent: dir}
	if l.lock, l.name, err = makeLocked(p.fds[memory], lodgingSuffix); err != nil {
		return nil, err
	}
	if err := writeAt(l.lock, "cgroup.procs", "0"); err != nil {
		unix.Close(l.lock)
		return nil, errors.Join(&UnusableError{err, delegateByHand(p.mounts[memory])}, removeDir(p.fds[memory], l.name))
	}
	return l, nil
}

// leave moves the process back. It stays if anything else has come to depend on
// the parent's controllers: our own children, or another cgroup.
func (l *lodging) leave() error {
	if l == nil {
		return nil
	}
	defer unix.Close(l.lock)
	dir := path.Join(l.parent, l.name)
	members, err := membersOf(dir)
	if err != nil || !onlyUs(members) {
		return err
	}
	if children, err := subfolders(l.parent); err != nil || len(children) > 1 {
		return err
	}
	if err := writeFile(l.parent+"/cgroup.subtree_control", "-memory -cpu -pids -cpuset"); err != nil {
		return err
	}
	if err := writeFile(l.parent+"/cgroup.procs", "0"); err != nil {
		return err
	}
	return removeDir(unix.AT_FDCWD, dir)
}

func membersOf(dir string) ([]string, error) {
	procs, err := readFile(dir + "/cgroup.procs")
	return strings.Fields(procs), err
}

func onlyUs(members []string) bool {
	return len(members) == 1 && members[0] == strconv.Itoa(os.Getpid())
}

// delegateByHand is the command that gives the user's shell a subtree.
func delegateByHand(mount string) string {
	return fmt.Sprintf("export JAIL_CGROUP_PARENT=%s; sudo sh -c 'mkdir -p \"$0/shell\" && "+
		"echo +cpu +cpuset +memory +pids > \"$0/../cgroup.subtree_control\" && "+
		"chown -R %d \"$0\" && echo $1 > \"$0/shell/cgroup.procs\"' \"$JAIL_CGROUP_PARENT\" $$",
		shellQuote(fmt.Sprintf("%s/sandboxes-%d", mount, os.Geteuid())), os.Geteuid())
}
