package nsjail

// This file lets a command that has a workspace to itself be limited and measured as a run
// in a Sandbox is, although it shares its cgroup with the files of earlier commands.

import (
	"context"
	"slices"
	"time"

	"github.com/jail/jail/cgroup"
)

// oomCheckGap is how long the rest of a command may go on after an OOM kill.
const oomCheckGap = 10 * time.Millisecond

// A Baseline is what a workspace had used when [Workspace.RenewMemory] was called.
type Baseline struct {
	workspace   *Workspace
	figures     cgroup.Figures
	kills       int64
	held, cache int64
}

// RenewMemory makes all of [Limits.Memory] available again, on top of what the workspace's
// files hold. It adds at most twice the size of its directories in memory. While a job
// runs, and without a cgroup that counts memory, it does nothing and returns nil.
func (w *Workspace) RenewMemory(ctx context.Context) (baseline *Baseline, err error) {
	err = w.inTurn(ctx, func() (err error) {
		inst, b := w.inst, &Baseline{workspace: w}
		if inst.leaf == nil || inst.parent.Lacks("memory") != nil || slices.ContainsFunc(w.Jobs(), func(j *Job) bool { return !j.ended() }) {
			return nil
		} else if b.held, b.cache, err = inst.leaf.Memory(); err != nil {
			return err
		} else if err := w.addToMemoryLimit(inst.roomForFiles(b.held)); err != nil {
			return err
		} else if err := inst.leaf.ResetPeak(); err != nil {
			return err
		} else if b.figures, err = inst.leaf.Figures(); err != nil {
			return err
		}
		b.kills, _, err = inst.leaf.Events()
		baseline = b
		return err
	})
	return baseline, err
}

// roomForFiles returns how much of held can be files. The rest, such as System V shared
// memory, could otherwise raise the limit without end.
func (inst *instance) roomForFiles(held int64) (room int64) {
	for _, e := range inst.plan {
		if e.Size < 0 {
			return held
		}
		size := min(e.Size, held)
		room = min(room+2*size, held) // Inodes and names can take as much as the content.
	}
	return room
}

func (w *Workspace) addToMemoryLimit(extra int64) error {
	limits := w.inst.limits
	if limits.Memory == 0 {
		return nil
	}
	limits.Memory += extra
	w.mu.Lock() // end uses the leaf's limits
	defer w.mu.Unlock()
	w.inst.extraMemory.Store(extra)
	return w.inst.leaf.Limit(limits)
}

// Wait waits for the only job that has started since RenewMemory, which should have
// [Command.LeaveNothing]. It ends the job with [MemoryLimit] once the kernel has killed any
// of its processes. The result's CPUTime and PeakMemory cover them all.
func (b *Baseline) Wait(job *Job) (Result, error) {
	var peak int64
	var oomKilled bool
	for ended := false; !ended; {
		select {
		case <-job.done:
			ended = true
		case <-time.After(oomCheckGap):
		}
		if b.workspace.use(func() (err error) {
			oomKilled, peak, err = b.look(peak)
			return err
		}) == nil && oomKilled {
			_ = job.kill(MemoryLimit) // It may have ended.
		}
	}
	result, err := job.Wait(context.Background())
	if err == nil {
		err = b.workspace.use(func() error { return b.complete(&result, peak, oomKilled) })
	}
	if err != nil && b.workspace.Err() != nil { // The job's own result says how the workspace ended.
		return job.Wait(context.Background())
	}
	return result, err
}

// look raises peak to what the job holds now.
func (b *Baseline) look(peak int64) (oomKilled bool, _ int64, err error) {
	leaf := b.workspace.inst.leaf
	kills, _, err := leaf.Events()
	if err != nil {
		return false, peak, err
	}
	held, _, err := leaf.Memory()
	return kills > b.kills, max(peak, held-b.held), err
}

// complete takes the peak that was seen, for where the kernel's own is that of an earlier job.
func (b *Baseline) complete(r *Result, seen int64, oomKilled bool) error {
	leaf := b.workspace.inst.leaf
	figures, err := leaf.Figures()
	if err != nil {
		return err
	}
	_, cache, err := leaf.Memory()
	if err != nil {
		return err
	}
	if figures.CPUTime >= 0 {
		r.CPUTime = figures.CPUTime - b.figures.CPUTime
	}
	if figures.PeakMemory > b.figures.PeakMemory {
		// As for a run, the cache of files on disk is left out.
		peak := figures.PeakMemory - b.held
		r.PeakMemory = max(peak-cache, min(peak-b.cache, r.PeakMemory))
	}
	r.PeakMemory = max(r.PeakMemory, seen)
	if !oomKilled {
		return nil
	}
	r.Status = MemoryLimit
	return checkOwnOOM(leaf)
}
