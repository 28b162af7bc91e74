package cgroup

// The kernel counts a kill in the victim's cgroup, whether the limit that caused it
// was that cgroup's, an ancestor's or the host's. This file tells them apart.

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"

	"golang.org/x/sys/unix"
)

// limitSlack is how many pages short of its limit a cgroup may be when it runs out of
// memory. The kernel kills for requests of up to eight pages.
const limitSlack = 16

// oomEvents counts the times that a v1 leaf, and its parent, ran out of memory. Each
// is also told of its ancestors' times, so the difference is the leaf's own.
type oomEvents struct {
	leaf, parent int // eventfds
	// late is true if the leaf had been at its limit before the counting began.
	late bool
}

func (e *oomEvents) close() {
	if e != nil {
		closeDistinct([]int{e.leaf, e.parent})
	}
}

// WatchOOM returns a file descriptor that becomes readable shortly before the kernel
// may kill for lack of memory, or -1 on v2, where it kills the whole leaf by
// itself. The caller closes it.
func (l *Leaf) WatchOOM() (int, error) {
	if l.unified || l.limits.Memory == 0 {
		return -1, nil
	}
	if l.oomEvents == nil {
		if err := l.countOOMEvents(); err != nil {
			return -1, err
		}
	}
	return listenForOOM(l.dir(memory), l.counters[oomKills])
}

func (l *Leaf) countOOMEvents() (err error) {
	parent := l.parent.fds[memory]
	control, err := openAt(parent, "memory.oom_control", unix.O_RDONLY)
	if err != nil {
		return err
	}
	defer unix.Close(control)
	// The leaf comes first, so that an event between the two cannot hide one of its own.
	e := &oomEvents{parent: -1}
	if e.leaf, err = listenForOOM(l.dir(memory), l.counters[oomKills]); err == nil {
		e.parent, err = listenForOOM(parent, control)
	}
	var peak int64
	if err == nil {
		peak, err = l.read(peakMemory)
	}
	if err != nil {
		e.close()
		return err
	}
	e.late = l.atMemoryLimit(peak)
	l.oomEvents = e
	return nil
}

// listenForOOM returns an eventfd for a v1 cgroup, whose open memory.oom_control is control.
func listenForOOM(dir, control int) (int, error) {
	event, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		return -1, err
	}
	if err := writeAt(dir, "cgroup.event_control", fmt.Sprint(event, control)); err != nil {
		unix.Close(event)
		return -1, err
	}
	return event, nil
}

func (l *Leaf) atMemoryLimit(usage int64) bool {
	return usage > l.limits.Memory-limitSlack*int64(unix.Getpagesize())
}

// MemoryLimitHit reports whether a leaf that we made has run out of memory under its
// own limit. If it has not, a kill in [Figures.OOMKilled] was for an outer cgroup's
// limit or the host's. Call it once the leaf's processes have ended.
//
// Cgroup v1 has no such counter. There a leaf whose file cache has filled its limit
// counts as hit too, unless [Leaf.WatchOOM] has seen that the shortage was not its own.
func (l *Leaf) MemoryLimitHit() (bool, error) {
	if l.limits.Memory == 0 {
		return false, nil
	} else if l.unified {
		times, err := numberAt(l.dir(memory), "memory.events", "oom ")
		return times > 0, err
	}
	// Pages that an outer shortage has swapped out count against the limit too.
	peak, err := numberAt(l.dir(memory), "memory.memsw.max_usage_in_bytes", "")
	if errors.Is(err, fs.ErrNotExist) {
		peak, err = l.read(peakMemory)
	}
	if err != nil || !l.atMemoryLimit(peak) {
		return false, err
	} else if l.oomEvents == nil {
		return true, nil
	}
	outer, errOuter := eventCount(l.oomEvents.parent)
	all, errAll := eventCount(l.oomEvents.leaf)
	// With no event, either the host ran out, which tells no cgroup, or the event came too early.
	return all > outer || outer == 0 && l.oomEvents.late, errors.Join(errOuter, errAll)
}

// eventCount returns the count of an eventfd, and leaves it as it was.
func eventCount(event int) (uint64, error) {
	var count [8]byte
	_, err := unix.Read(event, count[:])
	if errors.Is(err, unix.EAGAIN) {
		return 0, nil
	} else if err == nil {
		_, err = unix.Write(event, count[:])
	}
	return binary.NativeEndian.Uint64(count[:]), err
}
