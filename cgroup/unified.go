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

const selfSuffix = "self"

var unifiedControllers = []controller{memory, cpu, pids, cpuset}

// A selfChild is the child cgroup that this process has moved into, so that its
// own could become a parent.
type selfChild struct {
	parent, name string
	lock         int
}

// outsideSelfChild returns the parent if loc is a selfChild: ours, or that of the
// program that started us.
func (loc location) outsideSelfChild() location {
	if name := path.Base(loc.dirs[memory]); loc.unified && strings.HasSuffix(name, "-"+selfSuffix) && ownerOf(name) > 0 {
		for c, dir := range loc.dirs {
			loc.dirs[c] = path.Dir(dir)
		}
	}
	return loc
}

// isRoot is true of the host's root only, not of a cgroup namespace's.
func (loc location) isRoot() bool { return !exists(loc.dirs[memory] + "/cgroup.type") }

// enableUnified enables the controllers for the parent's children.
func (p *Parent) enableUnified() error {
	dir := p.dirs[memory]
	if err := p.reachable(); err != nil {
		return err
	}
	available, err := readAt(p.fds[memory], "cgroup.controllers")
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
		if !slices.Contains(strings.Fields(available), name) {
			p.missing[c] = p.unavailable(name)
		} else if !slices.Contains(strings.Fields(enabled), name) {
			request += " +" + name
		}
	}
	if request == "" {
		// A selfChild that this process could not leave last time is its own again.
		name := newName(selfSuffix)
		if fd, err := lock(p.fds[memory], name); err == nil {
			p.selfChild = &selfChild{dir, name, fd}
		}
		return nil
	}
	if !p.isRoot() {
		if p.selfChild, err = p.moveIntoChild(); err != nil {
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
		return errors.Join(&UnusableError{err, delegateCommand(p.mounts[memory])}, p.selfChild.leave())
	}
	return nil
}

// reachable checks now what the kernel checks when a program is put into a leaf:
// that the caller could move it out of every cgroup on the way.
func (loc location) reachable() error {
	if loc.ancestor == "" {
		return nil
	}
	err := unix.Faccessat(unix.AT_FDCWD, loc.ancestor+"/cgroup.procs", unix.W_OK, unix.AT_EACCESS)
	if err == nil {
		return nil
	}
	return &UnusableError{
		fmt.Errorf("this process is outside the subtree of %s, and may not move others into it: %w", loc.dirs[memory], err),
		moveShellCommand("", loc.dirs[memory]),
	}
}

// moveIntoChild empties the parent if this process alone is in it. The result is
// nil if the parent was empty.
func (p *Parent) moveIntoChild() (*selfChild, error) {
	dir := p.dirs[memory]
	members, err := membersOf(dir)
	if err != nil || len(members) == 0 {
		return nil, err
	}
	if !onlyUs(members) {
		return nil, &UnusableError{
			fmt.Errorf("other processes share the cgroup %s, so it cannot have limited children", dir),
			exportParent(dir) + moveProcessesCommand(dir),
		}
	}
	s := &selfChild{parent: dir, name: newName(selfSuffix)}
	if s.lock, err = makeLocked(p.fds[memory], s.name); err != nil {
		return nil, err
	}
	if err := writeAt(s.lock, "cgroup.procs", "0"); err != nil {
		unix.Close(s.lock)
		return nil, errors.Join(&UnusableError{err, delegateCommand(p.mounts[memory])}, removeDir(p.fds[memory], s.name))
	}
	return s, nil
}

// leave moves the process back. It stays if anything else has come to depend on
// the parent's controllers: our own children, or another cgroup. It also stays
// in a scope of its own, which systemd removes with all that is in it.
func (s *selfChild) leave() error {
	if s == nil {
		return nil
	}
	defer unix.Close(s.lock)
	if isOurScope(path.Base(s.parent)) {
		return nil
	}
	dir := path.Join(s.parent, s.name)
	members, err := membersOf(dir)
	if err != nil || !onlyUs(members) {
		return err
	}
	if children, err := subdirectories(s.parent); err != nil || len(children) > 1 {
		return err
	}
	// Naming a controller that the kernel lacks would fail the whole write.
	enabled, err := readFile(s.parent + "/cgroup.subtree_control")
	if err != nil {
		return err
	}
	if names := strings.Fields(enabled); len(names) > 0 {
		if err := writeFile(s.parent+"/cgroup.subtree_control", "-"+strings.Join(names, " -")); err != nil {
			return err
		}
	}
	if err := writeFile(s.parent+"/cgroup.procs", "0"); err != nil {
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
