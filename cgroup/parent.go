// Package cgroup gives each run a leaf, which is a cgroup with no children. It
// creates, limits, measures and removes leaves on cgroup v2, v1 and hybrid hosts.
//
//	parent, err := cgroup.Open("")
//	leaf, err := parent.NewLeaf(cgroup.Limits{Memory: 64 << 20})
//	// ... run a process in it, through leaf.Entrances ...
//	figures, err := leaf.Figures()
//	err = errors.Join(leaf.Remove(), parent.Close())
//
// A leaf limits and measures, and confines nothing: a process that can write to
// the cgroup tree can leave it. Most programs want package nsjail.
package cgroup

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/shellquote"
)

// An UnusableError says why no leaf can be made, or why a limit cannot be set.
type UnusableError struct {
	// Err is the cause, and is never nil.
	Err error
	// Fix is a shell command, or a sentence, that removes the cause. It is empty
	// if none is known.
	Fix string
}

func (e *UnusableError) Error() string { return e.Err.Error() }
func (e *UnusableError) Unwrap() error { return e.Err }

// A Parent is the cgroup that leaves are made in. It is safe for concurrent use.
type Parent struct {
	location
	name      string
	users     int
	fds       [controllers]int
	missing   [controllers]error // why a controller cannot be used
	selfChild *selfChild         // nil unless this process has moved out of the parent, on v2

	oomDisabled bool // the OOM killer is off, which v1 leaves inherit
	swapOnce    sync.Once
	swap        error // why swap cannot be ruled out
	hasSwapFile bool
}

var (
	parentsMu sync.Mutex
	// parents holds the open ones by name, since opening one may move the process.
	parents = map[string]*Parent{}
)

// Open finds the cgroup to make leaves in, and removes what dead processes have
// left there. An empty name means the caller's own cgroup or, failing that, a
// scope that systemd delegates to it.
//
// A cgroup v2 cannot hold both processes and limited children. If the caller is
// the only process in the parent, it moves into a child until the last Close.
// No other process is ever moved.
func Open(name string) (*Parent, error) {
	parentsMu.Lock()
	defer parentsMu.Unlock()
	if p := parents[name]; p != nil {
		p.users++
		return p, nil
	}
	p, err := find(name)
	if err != nil {
		return nil, err
	}
	p.name, p.users = name, 1
	parents[name] = p
	p.removeDead()
	return p, nil
}

func find(name string) (*Parent, error) {
	own, err := locationOf("self")
	if err != nil {
		return nil, err
	}
	own = own.outsideSelfChild()
	if name != "" {
		named, err := own.at(name)
		if err != nil {
			return nil, err
		}
		return openParentAt(named)
	}
	if !own.unified || !systemdRuns() {
		return openParentAt(own)
	}
	if delegated(own) {
		if p, err := openParentAt(own); err == nil {
			return p, nil
		}
	}
	if err := joinNewScope(); err != nil {
		return nil, err
	}
	if own, err = locationOf("self"); err != nil {
		return nil, err
	}
	return openParentAt(own)
}

func openParentAt(at location) (*Parent, error) {
	p := &Parent{location: at}
	for c, dir := range at.dirs {
		p.fds[c] = -1
		if first := slices.Index(at.dirs[:], dir); first < c && dir != "" {
			p.fds[c], p.missing[c] = p.fds[first], p.missing[first]
		} else {
			p.fds[c], p.missing[c] = at.openDir(controller(c))
		}
	}
	err := p.missing[memory]
	if err == nil && at.unified {
		err = p.enableUnified()
	} else if err == nil {
		state, _ := readAt(p.fds[memory], "memory.oom_control") // the root's may be unreadable
		p.oomDisabled = strings.Contains(state, "oom_kill_disable 1")
	}
	if err != nil {
		closeDistinct(p.fds[:])
		return nil, err
	}
	return p, nil
}

func (loc location) openDir(c controller) (int, error) {
	dir := loc.dirs[c]
	if dir == "" {
		name := controllerNames[c]
		return -1, &UnusableError{fmt.Errorf("the %s controller is not mounted", name),
			fmt.Sprintf("mkdir -p /sys/fs/cgroup/%[1]s && mount -t cgroup -o %[1]s %[1]s /sys/fs/cgroup/%[1]s", name)}
	}
	err := unix.Faccessat(unix.AT_FDCWD, dir, unix.W_OK, unix.AT_EACCESS)
	cause := fmt.Errorf("cannot create cgroups in %s: %w", dir, err)
	switch {
	case err == nil:
		return openAt(unix.AT_FDCWD, dir, unix.O_RDONLY|unix.O_DIRECTORY)
	case errors.Is(err, unix.ENOENT) && loc.unified && unix.Geteuid() == 0:
		return -1, &UnusableError{cause, "mkdir -p " + shellquote.Word(dir) + " && " + enableControllersCommand(loc.mounts[c], dir)}
	case errors.Is(err, unix.ENOENT) && !loc.unified && c == cpuset:
		return -1, &UnusableError{cause, makeCpusetCommand(dir)}
	case errors.Is(err, unix.ENOENT):
		return -1, &UnusableError{cause, loc.makeCommand()}
	case errors.Is(err, unix.EROFS):
		return -1, &UnusableError{fmt.Errorf("%w (a container needs --security-opt writable-cgroups=true)", cause),
			asRoot("mount -o remount,rw " + shellquote.Word(loc.mounts[c]))}
	case loc.unified:
		return -1, &UnusableError{cause, delegateCommand(loc.mounts[c])}
	}
	return -1, &UnusableError{cause, "run it as root, with sudo: cgroup v1 cannot be delegated safely"}
}

// Close undoes Open, once every leaf is removed.
func (p *Parent) Close() error {
	parentsMu.Lock()
	defer parentsMu.Unlock()
	p.users--
	if p.users > 0 {
		return nil
	}
	defer closeDistinct(p.fds[:])
	delete(parents, p.name)
	for _, other := range parents {
		if other.dirs == p.dirs && p.selfChild != nil {
			other.selfChild = p.selfChild // the same cgroup by another name
			return nil
		}
	}
	return p.selfChild.leave()
}

func closeDistinct(fds []int) {
	for i, fd := range fds {
		if fd >= 0 && slices.Index(fds, fd) == i {
			unix.Close(fd)
		}
	}
}

// String names the cgroup version and the parent's directory.
func (p *Parent) String() string {
	if p.unified {
		return "cgroup v2 at " + p.dirs[memory]
	}
	return "cgroup v1 at " + p.dirs[memory]
}

// limitNames names the limit that each controller enforces.
var limitNames = [controllers]string{memory: "memory", cpu: "cpus", cpuacct: "cpu_time", pids: "pids", cpuset: "cpuset"}

// Lacks returns why the parent cannot enforce something, or nil if it can. The
// limit is one of "memory", "swap", "cpus", "cpu_time", "pids" and "cpuset".
func (p *Parent) Lacks(limit string) error {
	if limit == "swap" {
		p.swapOnce.Do(p.examineSwap)
		return p.swap
	}
	if c := slices.Index(limitNames[:], limit); c >= 0 {
		return p.missing[c]
	}
	return fmt.Errorf("no limit is called %q", limit)
}

func (p *Parent) examineSwap() {
	if p.missing[memory] != nil {
		p.swap = p.missing[memory]
		return
	}
	file := "memory.memsw.limit_in_bytes"
	if p.unified {
		file = "memory.swap.max"
	}
	p.hasSwapFile = unix.Faccessat(p.fds[memory], file, unix.F_OK, 0) == nil
	if !p.hasSwapFile && p.unified && p.isRoot() {
		// The root has no limit files of its own: ask a child.
		name := newName("")
		dir, err := makeLocked(p.fds[memory], name)
		if err != nil {
			p.swap = err
			return
		}
		p.hasSwapFile = unix.Faccessat(dir, file, unix.F_OK, 0) == nil
		p.swap = removeDir(p.fds[memory], name)
		unix.Close(dir)
	}
	var host unix.Sysinfo_t
	if !p.hasSwapFile && (unix.Sysinfo(&host) != nil || host.Totalswap > 0) {
		p.swap = &UnusableError{errors.New("the host has swap, and the kernel does not account for it (swapaccount=1 at boot would)"),
			asRoot("swapoff -a")}
	}
}
