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

	"github.com/jail/jail/internal/shellquote"
)

const lodgingSuffix = "self"

var unifiedControllers = []controller{memory, cpu, pids, cpuset}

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
	if err := p.reachable(); err != nil {
		return err
	}
	offered, err := readAt(p.fds[memory], "cgroup.controllers")
	if err != nil {
		return fmt.Errorf("%s is no cgroup: %w", dir, err)
	}
	enabled, err := readAt(p.fds[memory], "cgroup.subtree_control")
	if err != nil {
		return err
	}
	var request string
	for _, c := range unifiedControllers {
		name := controllerNames[c]
		if !slices.Contains(strings.Fields(offered), name) {
			p.missing[c] = p.notOffered(name)
		} else if !slices.Contains(strings.Fields(enabled), name) {
			request += " +" + name
		}
	}
	if request == "" {
		// A lodging that this process could not leave last time is its own again.
		name := newName(lodgingSuffix)
		if fd, err := lock(p.fds[memory], name); err == nil {
			p.lodging = &lodging{dir, name, fd}
		}
		return nil
	}
	if !p.isRoot() {
		if p.lodging, err = p.makeRoom(); err != nil {
			return err
		}
	}
	err = writeFile(dir+"/cgroup.subtree_control", request)
	// Older kernels refuse cpuset while a child holds another user's process, such
	// as a sudo. Few runs need it.
	if rest, asked := strings.CutSuffix(request, " +cpuset"); err != nil && asked {
		p.missing[cpuset] = &UnusableError{err, asRoot("echo +cpuset > " + shellquote.Word(dir+"/cgroup.subtree_control"))}
		err = writeFile(dir+"/cgroup.subtree_control", rest)
	}
	if err != nil {
		return errors.Join(&UnusableError{err, delegateByHand(p.mounts[memory])}, p.lodging.leave())
	}
	return nil
}

// reachable checks now what the kernel checks when a program is put into a leaf:
// that the caller could move it out of every cgroup on the way.
func (p place) reachable() error {
	if p.junction == "" {
		return nil
	}
	err := unix.Faccessat(unix.AT_FDCWD, p.junction+"/cgroup.procs", unix.W_OK, unix.AT_EACCESS)
	if err == nil {
		return nil
	}
	return &UnusableError{
		fmt.Errorf("this process is outside the subtree of %s, and may not move others into it: %w", p.dirs[memory], err),
		moveShell("", p.dirs[memory]),
	}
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
			exportParent(dir) + evacuate(dir),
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
// the parent's controllers: our own children, or another cgroup. It also stays
// in a scope of its own, which systemd removes with all that is in it.
func (l *lodging) leave() error {
	if l == nil {
		return nil
	}
	defer unix.Close(l.lock)
	if isOurScope(path.Base(l.parent)) {
		return nil
	}
	dir := path.Join(l.parent, l.name)
	members, err := membersOf(dir)
	if err != nil || !onlyUs(members) {
		return err
	}
	if children, err := subfolders(l.parent); err != nil || len(children) > 1 {
		return err
	}
	// Naming a controller that the kernel lacks would fail the whole write.
	enabled, err := readFile(l.parent + "/cgroup.subtree_control")
	if err != nil {
		return err
	}
	if names := strings.Fields(enabled); len(names) > 0 {
		if err := writeFile(l.parent+"/cgroup.subtree_control", "-"+strings.Join(names, " -")); err != nil {
			return err
		}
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

// What follows writes the commands that errors suggest. Each can be pasted into
// a shell as it stands.

// asRoot spares root the sudo, which a container seldom has.
func asRoot(script string) string {
	if os.Geteuid() == 0 {
		return script
	}
	return "sudo sh -c " + shellquote.Word(script)
}

func exportParent(dir string) string {
	return "export JAIL_CGROUP_PARENT=" + shellquote.Word(dir) + "; "
}

// evacuate moves every process of a cgroup into a child. Some of those listed,
// such as the cat, are gone by their turn.
func evacuate(dir string) string {
	return "(cd " + shellquote.Word(dir) + " && mkdir -p others && " +
		"for pid in $(cat cgroup.procs); do echo $pid > others/cgroup.procs || true; done 2>/dev/null)"
}

// moveShell runs a script as root, then moves the user's shell beneath dir.
func moveShell(first, dir string) string {
	shell := shellquote.Word(dir + "/shell")
	script := first + "mkdir -p " + shell + " && echo $0 > " + shell + "/cgroup.procs"
	if os.Geteuid() == 0 {
		return "sh -c " + shellquote.Word(script) + " $$"
	}
	return asRoot(script) + " $$"
}

func lists(file, name string) bool {
	names, _ := readFile(file) // what cannot be read lists nothing
	return slices.Contains(strings.Fields(names), name)
}

// handDown offers dir all our controllers that the top of the mount has.
func handDown(mount, dir string) string {
	var request string
	for _, c := range unifiedControllers {
		if lists(mount+"/cgroup.controllers", controllerNames[c]) {
			request += " +" + controllerNames[c]
		}
	}
	var steps []string
	for len(dir) > len(mount) {
		dir = path.Dir(dir)
		steps = append(steps, "echo"+request+" > "+shellquote.Word(dir+"/cgroup.subtree_control"))
		if members, _ := membersOf(dir); len(members) > 0 && exists(dir+"/cgroup.type") {
			steps = append(steps, evacuate(dir))
		}
	}
	slices.Reverse(steps)
	return strings.Join(steps, " && ")
}

func (p place) notOffered(name string) error {
	mount, dir := p.mounts[memory], p.dirs[memory]
	cause := fmt.Errorf("%s is not offered the %s controller", dir, name)
	switch {
	case !lists(mount+"/cgroup.controllers", name):
		return &UnusableError{cause, "have the host enable it: for a container in the engine's settings, otherwise with cgroup_enable=" + name + " at boot"}
	case strings.Contains(dir, "/user@"):
		return &UnusableError{cause, delegateToUsers()}
	}
	return &UnusableError{cause, asRoot(handDown(mount, dir))}
}

// delegateByHand gives the user's shell a subtree.
func delegateByHand(mount string) string {
	dir := fmt.Sprintf("%s/sandboxes-%d", mount, os.Geteuid())
	return exportParent(dir) + moveShell(fmt.Sprintf("%s && mkdir -p %s && chown -R %d %[2]s && ", handDown(mount, dir), shellquote.Word(dir), os.Geteuid()), dir)
}
