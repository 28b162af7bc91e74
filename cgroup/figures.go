package cgroup

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

type counter int

const (
	cpuTime counter = iota
	peakMemory
	oomKills
	refusedForks
	counterCount
)

// A source is where the kernel shows a figure.
type source struct {
	in        controller
	file, key string
}

// sources holds each counter's source on v1, then on v2. The files stay open, so
// that a run's end costs one read for each.
var sources = [counterCount][2]source{
	cpuTime:      {{cpuacct, "cpuacct.usage", ""}, {cpuacct, "cpu.stat", "usage_usec "}},
	peakMemory:   {{memory, "memory.max_usage_in_bytes", ""}, {memory, "memory.peak", ""}},
	oomKills:     {{memory, "memory.oom_control", "oom_kill "}, {memory, "memory.events", "oom_kill "}},
	refusedForks: {{pids, "pids.events", "max "}, {pids, "pids.events", "max "}},
}

func (l *Leaf) source(c counter) source {
	if l.unified {
		return sources[c][1]
	}
	return sources[c][0]
}

func (l *Leaf) openCounters(missing [controllers]error) (err error) {
	for c := range counterCount {
		s := l.source(c)
		if l.counters[c] >= 0 || l.dir(s.in) < 0 || missing[s.in] != nil {
			continue
		}
		l.counters[c], err = openAt(l.dir(s.in), s.file, unix.O_RDONLY)
		// memory.peak came with Linux 5.19, and of somebody else's leaf we do not
		// know which controllers it has.
		if err != nil && (!errors.Is(err, unix.ENOENT) || c != peakMemory && l.parent != nil) {
			return err
		}
	}
	return nil
}

// read returns -1 for a counter that the leaf does not have.
func (l *Leaf) read(c counter) (int64, error) {
	if l.counters[c] < 0 {
		return -1, nil
	}
	var buf [512]byte
	n, err := unix.Pread(l.counters[c], buf[:], 0)
	var value int64
	if err == nil {
		value, err = field(string(buf[:n]), l.source(c).key)
	}
	if err != nil {
		return 0, fmt.Errorf("read %s of cgroup %s: %w", l.source(c).file, l.name, err)
	}
	return value, nil
}

// Figures are what a leaf's processes have used, living and dead.
type Figures struct {
	// CPUTime is zero if nothing has run, and negative if the leaf does not count it.
	CPUTime time.Duration
	// PeakMemory is in bytes, with the file cache and socket buffers. It is zero if
	// nothing has run, and negative if the kernel keeps no peak.
	PeakMemory int64
	// OOMKilled is false unless the kernel has killed a process for lack of memory.
	// [Leaf.MemoryLimitHit] tells whether the leaf's own limit was the cause.
	OOMKilled bool
	// PidsLimitHit is false unless a fork or a thread was refused.
	PidsLimitHit bool
}

// Figures reads them.
func (l *Leaf) Figures() (_ Figures, err error) {
	var values [counterCount]int64
	for c := range counterCount {
		if values[c], err = l.read(c); err != nil {
			return Figures{}, err
		}
	}
	if l.unified {
		values[cpuTime] *= int64(time.Microsecond)
	} else if values[peakMemory] > 0 && (values[cpuTime] < 0 || values[cpuTime] >= int64(briefRun)) {
		sockets, err := numberAt(l.dir(memory), "memory.kmem.tcp.max_usage_in_bytes", "")
		if err != nil {
			return Figures{}, err
		}
		values[peakMemory] += sockets
	}
	return Figures{
		CPUTime: time.Duration(values[cpuTime]), PeakMemory: values[peakMemory],
		OOMKilled: values[oomKills] > 0, PidsLimitHit: values[refusedForks] > l.refusedBefore,
	}, nil
}

// ResetPeak starts [Figures.PeakMemory] again from what the leaf holds now. On v2 it does
// nothing, since only recent kernels can.
func (l *Leaf) ResetPeak() error {
	if l.unified {
		return nil
	}
	for _, counter := range []string{"memory", "memory.memsw", "memory.kmem.tcp"} {
		if err := writeAt(l.dir(memory), counter+".max_usage_in_bytes", "0"); err != nil && !errors.Is(err, unix.ENOENT) {
			return err
		}
	}
	return nil
}

// CPUTime reads that one of the [Figures].
func (l *Leaf) CPUTime() (time.Duration, error) {
	used, err := l.read(cpuTime)
	if l.unified {
		used *= int64(time.Microsecond)
	}
	return time.Duration(used), err
}

// Events returns the counts behind [Figures.OOMKilled] and [Figures.PidsLimitHit], for a
// leaf that many commands share. One that the leaf does not keep is negative.
func (l *Leaf) Events() (kills, refusals int64, err error) {
	if kills, err = l.read(oomKills); err == nil {
		refusals, err = l.read(refusedForks)
	}
	return kills, refusals, err
}

// Memory returns the bytes that the leaf holds now: those that are its own, and
// the cache of files on disk, which the kernel drops before it kills.
func (l *Leaf) Memory() (own, cache int64, err error) {
	own, cache, err = memoryAt(l.dir(memory), l.unified)
	if err != nil || l.unified {
		return own, cache, err
	}
	sockets, err := l.SocketMemory()
	return own + sockets, cache, err
}

// memoryAt is Memory for any cgroup, with its descendants. On v1 it leaves out sockets.
func memoryAt(dir int, unified bool) (own, cache int64, err error) {
	file, prefix := "memory.usage_in_bytes", "total_"
	if unified {
		file, prefix = "memory.current", ""
	}
	total, err := numberAt(dir, file, "")
	if err != nil {
		return 0, 0, err
	}
	stat, err := readAt(dir, "memory.stat")
	if err != nil {
		return 0, 0, err
	}
	active, errActive := field(stat, prefix+"active_file ")
	inactive, errInactive := field(stat, prefix+"inactive_file ")
	cache = min(active+inactive, total)
	return total - cache, cache, errors.Join(errActive, errInactive)
}
