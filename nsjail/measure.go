package nsjail

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/sandbox/early/wire"
)

// smallPeak is a peak so low that the file cache in it is not worth another read.
const smallPeak = 4 << 20

// measure fills in how the program ended and what it used. It returns what only
// the leaf knows of the cause.
func (p *Process) measure(done *wire.Done) (ending, error) {
	r := &p.result
	r.fill(done, p.started) // The leaf's figures replace these where it has any.
	leaf := p.instance.leaf
	if leaf == nil {
		return ending{}, nil
	}
	figures, err := leaf.Figures()
	if err != nil {
		return ending{}, err
	}
	if figures.OOMKilled {
		if err := checkOwnOOM(leaf); err != nil {
			return ending{}, err
		}
	}
	outOfMemory := figures.OOMKilled || p.execOOM
	r.PidsLimitHit = figures.PidsLimitHit
	if figures.CPUTime >= 0 {
		r.CPUTime = figures.CPUTime
	}
	if figures.PeakMemory >= 0 {
		r.PeakMemory = figures.PeakMemory
	}
	if figures.PeakMemory > smallPeak && !outOfMemory {
		// The cache of files on disk is left out, since it depends on what was cached
		// before the run. The peak is never less than the largest process's own.
		_, cache, err := leaf.Memory()
		if err != nil {
			return ending{}, err
		}
		r.PeakMemory = max(r.PeakMemory-cache, min(r.PeakMemory, done.MaxRSS))
	}
	r.PeakMemory = max(r.PeakMemory, p.peakWithSockets)
	if limit := p.instance.limits.Memory; limit > 0 && figures.PeakMemory >= 0 && r.PeakMemory/2 > limit {
		// Only sockets get this far, between two of the watchdog's checks. Where the kernel
		// keeps no peak, the figure can include pages that are not the program's.
		outOfMemory = true
	}
	return ending{oomKilled: outOfMemory, killedByCLI: r.Signal == unix.SIGKILL && leaf.Canceled()}, nil
}

// fill sets what the init has learned from wait4.
func (r *Result) fill(done *wire.Done, started int64) {
	status := unix.WaitStatus(done.WaitStatus)
	r.ExitCode = status.ExitStatus()
	if status.Signaled() {
		r.Signal = status.Signal()
	}
	r.WallTime = time.Duration(done.Ended - started)
	r.CPUTime, r.PeakMemory = time.Duration(done.CPUTime), done.MaxRSS
}

// setStatus adds what the supervisor saw to e, and gives the result its status.
// A run that the host spoiled gets an error instead.
func (p *Process) setStatus(e ending, delivered bool) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	e.stoppedFor, e.overflowed = p.cause, p.overflowed != nil
	e.outputLost = !delivered
	e.contextEnded = p.ctx.Err() != nil || p.ownerCtx.Err() != nil
	e.waitedOut = p.wait != nil && p.elapsed() >= p.deadline
	p.result.CPUWait = min(p.wait.waited(p.result.WallTime), max(p.result.WallTime-p.result.CPUTime, 0))
	p.result.Status = verdict(p.result, p.cmd.limits, e)
	if p.result.Status == overloaded {
		return fmt.Errorf("%w: the program waited for a CPU, or for its output to be taken, longer than the %v allowed", ErrOverloaded, p.cmd.limits.CPUWait)
	}
	if p.result.Status == OutputLimit {
		p.result.Stream = p.streamName(p.overflowed)
	}
	if p.result.Status != ForbiddenSyscall {
		p.result.Syscall = ""
	}
	return nil
}
