package cgroup

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A Leaf is the cgroup of one run. It is for one goroutine at a time, except
// that any number may read its figures.
type Leaf struct {
	parent   *Parent // nil for somebody else's leaf
	unified  bool
	name     string
	dirs     [controllers]int // -1 where it has no folder
	counters [counterCount]int
	limits   Limits
}

func blankLeaf(unified bool, name string) *Leaf {
	l := &Leaf{unified: unified, name: name}
	for c := range l.dirs {
		l.dirs[c] = -1
	}
	for c := range l.counters {
		l.counters[c] = -1
	}
	return l
}

// NewLeaf creates an empty leaf. A limit that the parent lacks is an error.
// The labels, at most 32, are for Prune.
func (p *Parent) NewLeaf(limits Limits, labels ...string) (_ *Leaf, err error) {
	l := blankLeaf(p.unified, newName(""))
	l.parent = p
	for _, label := range labels {
		l.name += tag(label)
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, l.Remove())
		}
	}()
	for c, parent := range p.fds {
		if first := slices.Index(p.fds[:], parent); first < c {
			l.dirs[c] = l.dirs[first]
		} else if parent >= 0 && (controller(c) != cpuset || limits.CPUSet != "") {
			if l.dirs[c], err = makeNamed(parent, l.name); err != nil {
				return nil, err
			}
		}
	}
	if err := l.Limit(limits); err != nil {
		return nil, err
	}
	return l, l.openCounters(p.missing)
}

// LeafOf opens the leaf that a process is in, to read it or cancel its run.
// It returns nil if that is no leaf of jail's. The caller closes it.
func LeafOf(pid int) (*Leaf, error) {
	at, err := placeOf(strconv.Itoa(pid))
	if err != nil {
		return nil, err
	}
	l := blankLeaf(at.unified, path.Base(at.dirs[memory]))
	if ownerOf(l.name) == 0 || strings.HasSuffix(l.name, lodgingSuffix) {
		return nil, nil
	}
	for c, dir := range at.dirs {
		if path.Base(dir) == l.name && err == nil {
			l.dirs[c], err = openAt(unix.AT_FDCWD, dir, unix.O_PATH)
		}
	}
	if err == nil {
		err = l.openCounters([controllers]error{})
	}
	if err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// Entrances opens the ways into the leaf, which the caller closes. On v2 that is
// its folder, for CLONE_INTO_CGROUP. On v1 a thread writes "0" to each.
func (l *Leaf) Entrances() (fds []int, unified bool, err error) {
	name, flags := "tasks", unix.O_WRONLY
	if l.unified {
		name, flags = ".", unix.O_RDONLY
	}
	for c, dir := range l.dirs {
		if dir < 0 || slices.Index(l.dirs[:], dir) < c {
			continue
		}
		fd, err := openAt(dir, name, flags)
		if err != nil {
			closeDistinct(fds)
			return nil, false, err
		}
		fds = append(fds, fd)
	}
	return fds, l.unified, nil
}

// Cancel stops the leaf's processes from making more, which also marks the run
// as canceled for its supervisor. It kills nothing.
func (l *Leaf) Cancel() error { return writeAt(l.dirs[pids], "pids.max", "0") }

// Canceled reports whether any process has called Cancel.
func (l *Leaf) Canceled() bool {
	limit, err := readAt(l.dirs[pids], "pids.max")
	return err == nil && limit == "0\n"
}

// Close releases the leaf's descriptors.
func (l *Leaf) Close() {
	closeDistinct(l.counters[:])
	closeDistinct(l.dirs[:])
}

// Remove closes and deletes a leaf from NewLeaf whose processes have ended.
func (l *Leaf) Remove() (err error) {
	defer l.Close()
	for c, dir := range slices.Backward(l.dirs[:]) {
		if dir >= 0 && slices.Index(l.dirs[:], dir) == c {
			err = errors.Join(err, removeDir(l.parent.fds[c], l.name))
		}
	}
	return err
}

// WatchOOM returns a descriptor that becomes readable shortly before the kernel
// may kill for lack of memory, or -1 on v2, where it kills the whole leaf by
// itself. The caller closes it.
func (l *Leaf) WatchOOM() (int, error) {
	if l.unified || l.limits.Memory == 0 {
		return -1, nil
	}
	event, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		return -1, err
	}
	if err := writeAt(l.dirs[memory], "cgroup.event_control", fmt.Sprint(event, l.counters[oomKills])); err != nil {
		unix.Close(event)
		return -1, err
	}
	return event, nil
}
