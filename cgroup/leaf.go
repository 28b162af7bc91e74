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
	parent     *Parent // nil for somebody else's leaf
	unified    bool
	name, tags string
	folders    [controllers]*folder // nil where it has none; co-mounted controllers share one
	counters   [counterCount]int
	refused    int64 // forks, before this run
	limits     Limits
	spoiled    bool // its files may not hold what limits says
}

// A directory is a leaf's part in one hierarchy.
type folder struct {
	parent        int
	name          string
	dir, entrance int
	settings      map[string]int // control files that are kept open
}

// set writes a control file that each successor writes again.
func (f *folder) set(name, value string) (err error) {
	fd, open := f.settings[name]
	if !open {
		if fd, err = openAt(f.dir, name, unix.O_WRONLY); err != nil {
			return err
		}
		if f.settings == nil {
			f.settings = map[string]int{}
		}
		f.settings[name] = fd
	}
	return writeTo(fd, name, value)
}

func blankLeaf(unified bool, name string) *Leaf {
	l := &Leaf{unified: unified, name: name}
	for c := range l.counters {
		l.counters[c] = -1
	}
	return l
}

// dir returns the leaf's directory for c, or -1.
func (l *Leaf) dir(c controller) int {
	if l.folders[c] == nil {
		return -1
	}
	return l.folders[c].dir
}

// distinct yields each directory once, the memory controller's last.
func (l *Leaf) distinct(yield func(*folder) bool) {
	for c, f := range slices.Backward(l.folders[:]) {
		if f != nil && slices.Index(l.folders[:], f) == c && !yield(f) {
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
	return p.blankLeaf(tags).complete(limits)
}

func (p *Parent) blankLeaf(tags string) *Leaf {
	l := blankLeaf(p.unified, newName("")+tags)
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
	next := l.parent.blankLeaf(l.tags)
	refused, err := l.read(refusedForks)
	if l.spoiled = true; err != nil {
		return nil, err
	}
	for c, f := range l.folders {
		if f != l.folders[memory] {
			next.folders[c], l.folders[c] = f, nil
		}
	}
	for c := range counterCount {
		if next.folders[l.source(c).in] != nil {
			next.counters[c], l.counters[c] = l.counters[c], -1
		}
	}
	if next.folders[pids] != nil {
		next.refused, next.limits.Pids = refused, l.limits.Pids
	}
	if next.folders[cpuset] != nil {
		next.limits.CPUSet = l.limits.CPUSet
	}
	if next.folders[cpu] != nil {
		next.limits.CPUs = -1 // unlike any, so the quota is written, which refills it
	}
	if next.folders[cpuacct] != nil {
		if err := next.folders[cpuacct].set("cpuacct.usage", "0"); err != nil {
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
			l.folders[c] = l.folders[first]
		} else if l.folders[c] == nil && parent >= 0 && (controller(c) != cpuset || limits.CPUSet != "") {
			if err := l.makeFolder(controller(c)); err != nil {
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

func (l *Leaf) makeFolder(c controller) (err error) {
	f := &folder{parent: l.parent.fds[c], name: l.name, entrance: -1}
	if f.dir, err = makeNamed(f.parent, f.name); err != nil {
		return err
	}
	if l.folders[c] = f; !l.unified {
		f.entrance, err = openAt(f.dir, "tasks", unix.O_WRONLY)
	}
	return err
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
		if ownerOf(path.Base(dir)) != 0 && err == nil {
			l.folders[c] = &folder{entrance: -1}
			l.folders[c].dir, err = openAt(unix.AT_FDCWD, dir, unix.O_RDONLY)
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

// Entrances returns the ways into the leaf, which stay the leaf's. On v2 that is
// its directory, for CLONE_INTO_CGROUP. On v1 they are its tasks files: write a
// thread's id to each, or "0" for the calling thread.
func (l *Leaf) Entrances() (fds []int, unified bool) {
	if l.unified {
		return []int{l.dir(memory)}, true
	}
	for f := range l.distinct {
		fds = append(fds, f.entrance)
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

// Close releases the leaf's descriptors.
func (l *Leaf) Close() {
	closeDistinct(l.counters[:])
	for f := range l.distinct {
		closeDistinct([]int{f.entrance, f.dir})
		for _, fd := range f.settings {
			unix.Close(fd)
		}
	}
}

// Remove closes and deletes a leaf that we made, once its processes have ended.
func (l *Leaf) Remove() (err error) {
	defer l.Close()
	for f := range l.distinct {
		err = errors.Join(err, removeDir(f.parent, f.name))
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
	if err := writeAt(l.dir(memory), "cgroup.event_control", fmt.Sprint(event, l.counters[oomKills])); err != nil {
		unix.Close(event)
		return -1, err
	}
	return event, nil
}
