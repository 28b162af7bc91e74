package cgroup

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// period is the kernel's default for CPU quotas, in microseconds.
const period = 100_000

// Limits bound a leaf. A zero field is no limit.
type Limits struct {
	Memory int64   // bytes, with no swap; on v1, sockets get half as much again
	CPUs   float64 // CPU seconds a second, at least 0.01
	CPUSet string  // a list such as "0-1,4"
	Pids   int     // tasks
	// SingleOOMKill has the kernel kill only the process that it picks at the memory
	// limit, as v1 always does. False kills the whole leaf on v2. It is fixed with the first Memory.
	SingleOOMKill bool
}

func (l Limits) quota() int64 { return int64(math.Round(l.CPUs * period)) }

// Fits reports whether Limit can change the leaf's limits to these. It cannot
// lift the memory limit, change the CPU set or follow a Limit that failed.
func (l *Leaf) Fits(limits Limits) bool {
	return !l.limitsUnknown && limits.CPUSet == l.limits.CPUSet && (limits.Memory != 0 || l.limits.Memory == 0)
}

// Limit writes those of the limits that differ from the leaf's.
func (l *Leaf) Limit(limits Limits) error {
	if limits == l.limits {
		return nil
	}
	p := l.parent
	for c, wanted := range [controllers]bool{memory: limits.Memory != 0, cpu: limits.CPUs != 0, pids: limits.Pids != 0, cpuset: limits.CPUSet != ""} {
		if wanted && p.missing[c] != nil {
			return p.missing[c]
		}
	}
	p.swapOnce.Do(p.examineSwap)
	if err := l.write(limits); err != nil {
		l.limitsUnknown = true
		return fmt.Errorf("limit cgroup %s: %w", l.name, err)
	}
	l.limits = limits
	return nil
}

func (l *Leaf) write(limits Limits) error {
	if limits.Memory != l.limits.Memory {
		limitMemory := l.limitLegacyMemory
		if l.unified {
			limitMemory = func(limit int64) error { return l.limitUnifiedMemory(limit, limits.SingleOOMKill) }
		}
		if err := limitMemory(limits.Memory); err != nil {
			return err
		}
	}
	if limits.CPUs != l.limits.CPUs {
		if err := l.limitCPUs(limits); err != nil {
			return err
		}
	}
	if limits.Pids != l.limits.Pids {
		if err := writeAt(l.dir(pids), "pids.max", numberOr(int64(limits.Pids), "max")); err != nil {
			return err
		}
	}
	if limits.CPUSet != l.limits.CPUSet {
		return l.pinCPUs(limits.CPUSet)
	}
	return nil
}

func (l *Leaf) limitCPUs(limits Limits) error {
	if l.unified {
		return writeAt(l.dir(cpu), "cpu.max", numberOr(limits.quota(), "max")+" "+strconv.Itoa(period))
	}
	// v1 refuses a quota above an ancestor's, which then applies instead.
	err := writeAt(l.dir(cpu), "cpu.cfs_quota_us", numberOr(limits.quota(), "-1"))
	if errors.Is(err, unix.EINVAL) && limits.CPUs >= 0.01 && limits.CPUs <= 1e6 {
		return writeAt(l.dir(cpu), "cpu.cfs_quota_us", "-1")
	}
	return err
}

func (l *Leaf) limitUnifiedMemory(limit int64, singleKill bool) error {
	err := writeAt(l.dir(memory), "memory.max", numberOr(limit, "max"))
	if err != nil || l.limits.Memory != 0 {
		return err
	}
	// The first limit also rules out swap, and makes an OOM kill end the whole leaf.
	if l.parent.hasSwapFile {
		if err := writeAt(l.dir(memory), "memory.swap.max", "0"); err != nil {
			return err
		}
	}
	if singleKill {
		return nil
	}
	return writeAt(l.dir(memory), "memory.oom.group", "1")
}

func (l *Leaf) limitLegacyMemory(limit int64) error {
	// The second is memory plus swap, and may never be below the first.
	files := []string{"memory.limit_in_bytes", "memory.memsw.limit_in_bytes"}
	if !l.parent.hasSwapFile {
		files = files[:1]
	} else if l.limits.Memory != 0 && limit > l.limits.Memory {
		files[0], files[1] = files[1], files[0]
	}
	for _, file := range files {
		if err := writeAt(l.dir(memory), file, numberOr(limit, "-1")); err != nil {
			return err
		}
	}
	if err := l.limitLegacySockets(limit); err != nil {
		return err
	}
	if l.parent.oomDisabled {
		return writeAt(l.dir(memory), "memory.oom_control", "0")
	}
	return nil
}

func numberOr(n int64, none string) string {
	if n == 0 {
		return none
	}
	return strconv.FormatInt(n, 10)
}

// pinCPUs checks what it wrote, because v2 quietly runs a leaf on other CPUs when
// the parent has none of those asked for.
func (l *Leaf) pinCPUs(cpus string) error {
	dir, parent, effective := l.dir(cpuset), l.parent.fds[cpuset], "cpuset.cpus.effective"
	if !l.unified {
		effective = "cpuset.effective_cpus"
		nodes, err := readAt(parent, "cpuset.effective_mems")
		if err == nil {
			err = writeAt(dir, "cpuset.mems", nodes)
		}
		if err != nil {
			return err
		}
	}
	if writeAt(dir, "cpuset.cpus", cpus) == nil {
		asked, _ := readAt(dir, "cpuset.cpus")
		if got, err := readAt(dir, effective); err == nil && got == asked {
			return nil
		}
	}
	available, err := readAt(parent, effective)
	if err != nil {
		return err
	}
	return fmt.Errorf("cannot pin to CPUs %q: choose among %s", cpus, strings.TrimSpace(available))
}

// Unthrottle lifts the CPU rate, since a killed process needs CPU time to die.
func (l *Leaf) Unthrottle() error {
	switch {
	case l.limits.CPUs == 0:
		return nil
	case l.unified:
		return writeAt(l.dir(cpu), "cpu.max", "max")
	}
	return writeAt(l.dir(cpu), "cpu.cfs_quota_us", "-1")
}
