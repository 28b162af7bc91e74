package nsjail

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/sandbox/early/wire"
)

// smallPeak is a peak in which the file cache is not worth another read.
const smallPeak = 4 << 20

// measure fills in how the program ended and what it used.
func (p *Process) measure(done *wire.Done) error {
	r := &p.result
	status := unix.WaitStatus(done.WaitStatus)
	if r.ExitCode = status.ExitStatus(); status.Signaled() {
		r.Signal = status.Signal()
	}
	r.WallTime = time.Duration(done.Ended - p.started)
	// What wait4 says stands in where the leaf cannot.
	r.CPUTime, r.PeakMemory = time.Duration(done.CPUTime), done.MaxRSS
	leaf := p.box.leaf
	if leaf == nil {
		return nil
	}
	figures, err := leaf.Figures()
	if err != nil {
		return err
	}
	if r.PidsLimitHit = figures.PidsLimitHit; figures.CPUTime >= 0 {
		r.CPUTime = figures.CPUTime
	}
	if figures.PeakMemory >= 0 {
		r.PeakMemory = figures.PeakMemory
	}
	switch {
	case figures.OOMKilled:
		r.Status = MemoryLimit
	case r.Signal == unix.SIGKILL && leaf.Canceled():
		r.Status = Canceled
	}
	if figures.PeakMemory > smallPeak && !figures.OOMKilled {
		// Whether a file was cached already is luck, so its cache is left out. The
		// largest process's own peak is the floor.
		_, cache, err := leaf.Memory()
		r.PeakMemory = max(r.PeakMemory-cache, min(r.PeakMemory, done.MaxRSS))
		return err
	}
	return nil
}

// judge settles the status. A limit counts even if the program ended before we
// could kill it, so that a verdict does not depend on how fast we were.
func (p *Process) judge(delivered bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	r, limits := &p.result, p.job.limits
	switch {
	case r.Status == MemoryLimit:
	case p.cause == ForbiddenSyscall || p.cause == CPUTimeLimit || p.cause != "" && r.Signal == unix.SIGKILL:
		r.Status = p.cause
	case r.Status == Canceled:
	case p.overflow:
		r.Status = OutputLimit
	case limits.CPUTime > 0 && r.CPUTime > limits.CPUTime:
		r.Status = CPUTimeLimit
	case limits.WallTime > 0 && r.WallTime > limits.WallTime:
		r.Status = WallTimeLimit
	case !delivered && (p.ctx.Err() != nil || p.lenderCtx.Err() != nil):
		r.Status = Canceled
	case !delivered:
		r.Status = WallTimeLimit
	case r.Signal != 0:
		r.Status = Signaled
	case r.ExitCode != 0:
		r.Status = NonzeroExit
	default:
		r.Status = OK
	}
	if r.Status != ForbiddenSyscall {
		r.Syscall = ""
	}
}
