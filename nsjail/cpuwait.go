package nsjail

// This file measures how long a program waits for a CPU.
//
// At any moment a program runs, sleeps or waits. The cgroup counts its running
// exactly, and samples of its threads' states estimate its sleeping. What is left
// of the time on the clock is waiting.

import (
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/overrun"
	"github.com/jail/jail/internal/sandbox/early/rawfs"
)

// A waitMeter holds the samples of one run. The Process's mutex guards it.
type waitMeter struct {
	limit     time.Duration // the wall time limit
	last, due time.Duration // when the last sample was taken and the next is due
	asleep    time.Duration
	// sleptLate is how late the last sample was, if the program slept all the while.
	sleptLate time.Duration
	// The CPU time of the program, and what its peer has used since the program started.
	ran, peerRan time.Duration
	peerBefore   time.Duration
	rate         float64 // the program's own CPU rate, where that is below 1
}

// newWaitMeter returns nil if the run has no allowance for waiting, or no cgroup
// to measure it by.
func (p *Process) newWaitMeter() (*waitMeter, error) {
	limits, inst := p.cmd.limits, p.instance
	if limits.CPUWait == 0 || !inst.countsCPUTime() {
		return nil, nil
	}
	m := &waitMeter{limit: limits.WallTime, rate: 1}
	if inst.limits.CPUs > 0 {
		m.rate = min(inst.limits.CPUs, 1)
	}
	m.schedule(0)
	peer, err := p.cmd.Peer.peerActivity()
	m.peerBefore = peer.cpuTime
	return m, err
}

func (m *waitMeter) schedule(now time.Duration) {
	m.last = now
	m.due = now + overrun.NextSample(m.limit)
}

// unsampled returns the time since the last sample. It leaves out any delay of the
// next one, during which the supervisor itself had no CPU.
func (m *waitMeter) unsampled(now time.Duration) time.Duration {
	return max(min(now, m.due)-m.last, 0)
}

// add records a sample, which stands for the time since the one before.
//
// The delay of a sample counts as sleep only if the program slept through it, and on
// until the next sample. One that wakes sooner may have been waiting for the supervisor.
func (m *waitMeter) add(now time.Duration, own, peer activity) {
	peerRan := max(m.peerRan, peer.cpuTime-m.peerBefore) // A peer that has ended reports nothing.
	asleep := !own.ready && !peer.ready
	if asleep {
		m.asleep += m.unsampled(now)
	}
	if asleep && own.cpuTime == m.ran && peerRan == m.peerRan {
		m.asleep += m.sleptLate
		m.sleptLate = max(now-m.due, 0)
	} else {
		m.sleptLate = 0
	}
	m.ran, m.peerRan = own.cpuTime, peerRan
	m.schedule(now)
}

// waited returns how much of the time up to now was waiting. Being held back by
// its own CPU rate is not. A nil meter returns zero.
func (m *waitMeter) waited(now time.Duration) time.Duration {
	if m == nil {
		return 0
	}
	ran := time.Duration(float64(m.ran)/m.rate) + m.peerRan
	return max(now-ran-m.asleep-m.unsampled(now), 0)
}

// An activity is one sample of a program.
type activity struct {
	cpuTime time.Duration
	// ready is false if the program is asleep for reasons of its own.
	ready bool
}

// sampleWait takes a sample, unless the last one is very recent. The caller holds p.mu.
func (p *Process) sampleWait(now time.Duration) error {
	if p.wait == nil || now-p.wait.last < overrun.MinSampleGap/2 {
		return nil
	}
	own, err := p.activity()
	if err != nil {
		return err
	}
	peer, err := p.cmd.Peer.peerActivity()
	if err != nil {
		return err
	}
	p.wait.add(now, own, peer)
	return nil
}

// activity samples a running program. The caller holds p.mu.
func (p *Process) activity() (activity, error) {
	leaf := p.instance.leaf
	tasks, err := leaf.Tasks()
	if err != nil {
		return activity{}, err
	}
	// The kernel stops listing a process when it begins to exit, which takes a CPU too.
	exiting := len(tasks) == 0
	// The init starts the program and reports its end, so its waiting is the program's.
	tasks = append(tasks, strconv.Itoa(p.instance.init.PID))
	ready := exiting || p.streams.Backlogged() || slices.ContainsFunc(tasks, isRunnable)
	figures, err := leaf.Figures()
	return activity{cpuTime: figures.CPUTime, ready: ready}, err
}

// peerActivity samples another run's peer. It is zero for one that is nil, has
// ended or has no cgroup to measure it by.
func (p *Process) peerActivity() (activity, error) {
	if p == nil {
		return activity{}, nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ended || !p.instance.countsCPUTime() {
		return activity{}, nil
	}
	return p.activity()
}

// A groupMember makes a Process an [overrun.Run], without exporting the method.
type groupMember struct{ p *Process }

func (m groupMember) Sample() (cpuTime time.Duration, asleep bool) {
	m.p.mu.Lock()
	defer m.p.mu.Unlock()
	if m.p.ended {
		return 0, false
	} else if !m.p.instance.countsCPUTime() {
		return 0, true // waiting cannot be told apart, so all its time counts
	}
	sample, err := m.p.activity()
	return sample.cpuTime, err == nil && !sample.ready
}

func (inst *instance) countsCPUTime() bool {
	return inst.leaf != nil && inst.parent.Lacks("cpu_time") == nil
}

// isRunnable reports whether a thread is on a CPU or in the queue for one. That
// includes a thread that the CPU quota of a container holds back.
func isRunnable(task string) bool {
	stat, _ := rawfs.ReadProcStat(unix.AT_FDCWD, "/proc/"+task) // The thread may have ended.
	return stat.Text(rawfs.StatState) == "R"
}
