package cgroup

import (
	"errors"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A Leaf is the cgroup of one run. It is for one goroutine at a time, except
// that any number may read its figures.
type Leaf struct {
	parent        *Parent // nil for somebody else's leaf
	unified       bool
	name, tags    string
	dirs          [controllers]*leafDir // nil where it has none; co-mounted controllers share one
	counters      [counterCount]int
	refusedBefore int64      // the count of refused forks when this run began
	oomEvents     *oomEvents // nil until WatchOOM
	limits        Limits
	limitsUnknown bool // its control files may differ from limits
}

// A leafDir is a leaf's directory in one hierarchy.
type leafDir struct {
	parent int
	name   string
	fd     int
	tasks  int // the open tasks file on v1, and otherwise -1
}

func emptyLeaf(unified bool, name string) *Leaf {
	l := &Leaf{unified: unified, name: name}
	for c := range l.counters {
		l.counters[c] = -1
	}
	return l
}

// dir returns the leaf's directory for c, or -1.
func (l *Leaf) dir(c controller) int {
	if l.dirs[c] == nil {
		return -1
	}
	return l.dirs[c].fd
}

// distinctDirs yields each directory once, the memory controller's last.
func (l *Leaf) distinctDirs(yield func(*leafDir) bool) {
	for c, d := range slices.Backward(l.dirs[:]) {
		if d != nil && slices.Index(l.dirs[:], d) == c && !yield(d) {
			return
		}
	}
}

// NewLeaf creates an empty leaf. A limit that the parent lacks is an error.
// The labels, at most 32, are for Prune.
func (p *Parent) NewLeaf(limits Limits, labels ...string) (*Leaf, error) {
	var tags string
	for _, label := range labels {
		tags += tag(label)
	}
	return p.emptyLeaf(tags).complete(limits)
}

func (p *Parent) emptyLeaf(tags string) *Leaf {
	l := emptyLeaf(p.unified, newName("")+tags)
	l.parent, l.tags = p, tags
	return l
}

// Successor creates the leaf of the next run, with limits that l Fits. All that
// is left to do with l is to Remove it.
//
// On v2 that is NewLeaf. On v1, where a leaf is four directories that together cost
// as much as the run itself, only the memory controller's is new. The others
// hold nothing of a run but counters, which start again from zero.
func (l *Leaf) Successor(limits Limits) (*Leaf, error) {
	next := l.parent.emptyLeaf(l.tags)
	l.limitsUnknown = true // It gives its directories away.
	refusedBefore, err := l.read(refusedForks)
	if err != nil {
		return nil, err
	}
	for c, d := range l.dirs {
		if d != l.dirs[memory] {
			next.dirs[c], l.dirs[c] = d, nil
		}
	}
	for c := range counterCount {
		if next.dirs[l.source(c).in] != nil {
			next.counters[c], l.counters[c] = l.counters[c], -1
		}
	}
	if next.dirs[pids] != nil {
		next.refusedBefore, next.limits.Pids = refusedBefore, l.limits.Pids
	}
	if next.dirs[cpuset] != nil {
		next.limits.CPUSet = l.limits.CPUSet
	}
	if next.dirs[cpu] != nil {
		next.limits.CPUs = -1 // This differs from any limit, so the quota is written, which refills it.
	}
	if next.dirs[cpuacct] != nil {
		if err := writeAt(next.dir(cpuacct), "cpuacct.usage", "0"); err != nil {
			return nil, errors.Join(err, next.Remove())
		}
	}
	return next.complete(limits)
}

// complete makes the directories that l lacks and limits it, or else removes it.
func (l *Leaf) complete(limits Limits) (_ *Leaf, err error) {
	defer func() {
		if err != nil {
			err = errors.Join(err, l.Remove())
		}
	}()
	p := l.parent
	for c, parent := range p.fds {
		if first := slices.Index(p.fds[:], parent); first < c {
			l.dirs[c] = l.dirs[first]
		} else if l.dirs[c] == nil && parent >= 0 && (controller(c) != cpuset || limits.CPUSet != "") {
			if err := l.makeDir(controller(c)); err != nil {
				return nil, err
			}
		}
	}
	if err := l.Limit(limits); err != nil {
		return nil, err
	}
	if err := l.openCounters(p.missing); err != nil {
		return nil, err
	}
	return l, nil
}

func (l *Leaf) makeDir(c controller) (err error) {
	d := &leafDir{parent: l.parent.fds[c], name: l.name, tasks: -1}
	if d.fd, err = makeLocked(d.parent, d.name); err != nil {
		return err
	}
	l.dirs[c] = d
	if !l.unified {
		d.tasks, err = openAt(d.fd, "tasks", unix.O_WRONLY)
	}
	return err
}

// LeafOf opens the leaf that a process is in, to read it or cancel its run.
// It returns nil if that is no leaf of jail's. The caller closes it.
func LeafOf(pid int) (*Leaf, error) {
	at, err := locationOf(strconv.Itoa(pid))
	if err != nil {
		return nil, err
	}
	l := emptyLeaf(at.unified, path.Base(at.dirs[memory]))
	if ownerOf(l.name) == 0 || strings.HasSuffix(l.name, selfSuffix) {
		return nil, nil
	}
	for c, dir := range at.dirs {
		if ownerOf(path.Base(dir)) != 0 && err == nil {
			l.dirs[c] = &leafDir{tasks: -1}
			l.dirs[c].fd, err = openAt(unix.AT_FDCWD, dir, unix.O_RDONLY)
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

// Entrances returns the file descriptors by which a process joins the leaf. The
// caller must not close them. On v2 there is one: its directory, for
// CLONE_INTO_CGROUP. On v1 they are its tasks files: write a thread's id to each,
// or "0" for the calling thread.
func (l *Leaf) Entrances() (fds []int, unified bool) {
	if l.unified {
		return []int{l.dir(memory)}, true
	}
	for d := range l.distinctDirs {
		fds = append(fds, d.tasks)
	}
	return fds, false
}

// Cancel marks the run as canceled for its supervisor, with the sticky bit of
// its directory. It kills nothing.
func (l *Leaf) Cancel() error { return unix.Fchmod(l.dir(memory), unix.S_ISVTX|0o755) }

// Canceled reports whether any process has called Cancel.
func (l *Leaf) Canceled() bool {
	var st unix.Stat_t
	return unix.Fstat(l.dir(memory), &st) == nil && st.Mode&unix.S_ISVTX != 0
}

// Close releases the leaf's file descriptors.
func (l *Leaf) Close() {
	closeDistinct(l.counters[:])
	l.oomEvents.close()
	for d := range l.distinctDirs {
		closeDistinct([]int{d.tasks, d.fd})
	}
}

// Remove closes and deletes a leaf that we made, once its processes have ended.
func (l *Leaf) Remove() (err error) {
	defer l.Close()
	for d := range l.distinctDirs {
		err = errors.Join(err, removeDir(d.parent, d.name))
	}
	return err
}
