package nsjail

// This file gives each command of a workspace its result.

import (
	"cmp"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/sandbox/early/wire"
	"github.com/jail/jail/seccomp"
)

// endedJobsKept is how many jobs a workspace lists after their end.
const endedJobsKept = 64

func (w *Workspace) noteExit(m *wire.Exited) {
	job := w.Job(int(m.PID))
	job.result.fill(&m.Done, job.started)
	var facts ending
	if m.Forbidden {
		facts.stoppedFor = ForbiddenSyscall
	} else if m.TimedOut {
		facts.stoppedFor = WallTimeLimit
	}
	if m.Arch != 0 {
		job.result.Syscall = seccomp.SyscallName(m.Arch, m.Call)
	}
	var err error
	if w.inst.leaf != nil {
		err = w.addLeafFacts(job, &facts)
	}
	w.forgetOldJob(job)
	job.end(facts, err)
}

// addLeafFacts adds what the cgroup has counted while the job ran.
//
// The kernel does not say whom it has killed for lack of memory. Each such kill is put
// down to the next job that ends by a SIGKILL of no other cause, or with the exit code
// by which a shell reports one.
func (w *Workspace) addLeafFacts(job *Job, facts *ending) error {
	leaf, r := w.inst.leaf, &job.result
	kills, refusals, err := leaf.Events()
	r.PidsLimitHit = refusals > job.refusalsBefore
	job.mu.Lock()
	explained := cmp.Or(facts.stoppedFor, job.cause) != ""
	job.mu.Unlock()
	if err != nil || explained || r.Signal != unix.SIGKILL && r.ExitCode != 128+int(unix.SIGKILL) {
		return err
	}
	if leaf.Canceled() { // by `jail kill`, which means the whole workspace
		facts.killedByCLI = true
		w.end(ErrClosed, Canceled)
	} else if claimed := max(w.claimedKills, job.killsBefore); kills > claimed {
		w.claimedKills = claimed + 1
		facts.oomKilled = true
		return checkOwnOOM(leaf)
	}
	return nil
}

// forgetOldJob is called as a job ends. It keeps the list bounded.
func (w *Workspace) forgetOldJob(ending *Job) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.endedJobs = append(w.endedJobs, ending)
	if len(w.endedJobs) > endedJobsKept {
		w.jobs = slices.DeleteFunc(w.jobs, func(job *Job) bool { return job == w.endedJobs[0] })
		w.endedJobs = slices.Delete(w.endedJobs, 0, 1)
	}
}

// endWithWorkspace ends a job that the init has not reported on, and that has died with it.
func (j *Job) endWithWorkspace() {
	w := j.workspace
	j.result.fill(killedNow(), j.started)
	var err error
	if w.endStatus == "" {
		err = w.Err()
	}
	j.end(ending{stoppedFor: w.endStatus}, err)
}

// end completes the result, or replaces it with err.
func (j *Job) end(facts ending, err error) {
	defer close(j.done)
	j.mu.Lock()
	closeFD(&j.pidfd)
	facts.stoppedFor = cmp.Or(facts.stoppedFor, j.cause)
	j.mu.Unlock()
	j.input.Close() // It may be nil or closed.

	w, r := j.workspace, &j.result
	var inStderr bool
	facts.overflowed, inStderr = j.log.End()
	r.Status, r.Unenforced = verdict(*r, Limits{WallTime: Unlimited, CPUTime: Unlimited}, facts), w.unenforced
	if r.Status == OutputLimit && inStderr {
		r.Stream = "stderr"
	} else if r.Status == OutputLimit && j.command.Terminal == nil {
		r.Stream = "stdout"
	}
	if w.proxy != nil {
		r.RefusedHosts = w.proxy.TakeRefused()
	}
	if j.err = err; err != nil {
		*r = Result{}
	}
}
