package nsjail

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/jail/jail/internal/defaults"
	"github.com/jail/jail/internal/overrun"
	"github.com/jail/jail/internal/sandbox/early/wire"
	"github.com/jail/jail/internal/sandbox/egress"
	"github.com/jail/jail/internal/sandbox/explain"
	"github.com/jail/jail/internal/sandbox/stream"
	"github.com/jail/jail/internal/sandbox/transfer"
)

// grace is how long the init's own deadline trails the watchdog's, and how long
// a writer gets for the last output of a run that is out of time.
const grace = 500 * time.Millisecond

// A Process is a started program. Its limits hold whether or not anybody waits
// for it. It is safe for concurrent use.
type Process struct {
	cmd      *checkedCmd
	owner    owner
	instance *instance
	started  int64         // as wire.Now counts
	deadline time.Duration // the most that it may last on the clock, or never
	execOOM  bool          // execve failed at the memory limit

	streams        stream.Set
	stdout, stderr *stream.Output
	proxy          *egress.Proxy
	watcher        *explain.Watcher // nil without Config.Explain

	ctx, ownerCtx   context.Context
	stopCancelHooks [2]func() bool

	mu            sync.Mutex
	ended         bool           // the program is gone, and the instance and the terminal must be left alone
	cause         Status         // why we killed it, if we did
	overflowed    *stream.Output // the first that passed its limit, or nil
	killInitTimer *time.Timer
	terminal      int
	wait          *waitMeter // nil if the wall time limit is hard

	peakWithSockets int64 // the most memory that the watchdog saw it hold

	done   chan struct{}
	result Result
	err    error
}

// startProcess acquires an instance and starts c in it. With confirm, it returns
// only once execve has succeeded. Without, supervise reports a failed execve.
func startProcess(ctx context.Context, from owner, c *checkedCmd, confirm bool) (*Process, error) {
	inst, ownerCtx, err := from.acquire(ctx)
	if err != nil {
		return nil, err
	}
	p := &Process{cmd: c, owner: from, instance: inst, ctx: ctx, ownerCtx: ownerCtx, terminal: -1, done: make(chan struct{})}
	p.streams.FDCache, p.streams.Limit = &inst.fdCache, c.limits.Output
	p.streams.Overflow = p.stopForOutput
	if err := p.start(confirm || len(c.ExtraFiles) > 0); err != nil {
		_ = p.closeAndRelease() // no stream has been started
		return nil, err
	}
	return p, nil
}

func (p *Process) start(confirm bool) (err error) {
	inst, limits := p.instance, p.cmd.limits
	request := &wire.Exec{Args: p.cmd.Args, Env: p.cmd.Env, Dir: p.cmd.Dir, Terminal: p.cmd.Terminal != nil, Confirm: confirm}
	if err := inst.setRlimits(request, limits); err != nil {
		return err
	}
	if p.result.Unenforced, err = inst.applyLimits(limits, request); err != nil {
		return err
	}
	if inst.Explain {
		if p.watcher, err = explain.NewWatcher(inst.explained(limits), inst.Seccomp, inst.listener); err != nil {
			return err
		}
	}
	if err := inst.copyIn(p.cmd.In); err != nil {
		return err
	}
	if err := p.connect(); err != nil {
		return err
	}
	if request.Env, err = p.startProxy(); err != nil {
		return err
	}
	request.Env = withoutLeakCheck(request.Env, inst.Seccomp)
	if p.wait, err = p.newWaitMeter(); err != nil {
		return err
	}
	p.started = wire.Now()
	p.deadline = p.hardDeadline()
	if p.deadline != never {
		request.Deadline = p.started + int64(p.deadline+grace)
	}
	if err := inst.send(request, p.streams.Files()...); err != nil {
		return err
	}
	// The rest comes after the request, so that it does not delay the program.
	cancel := func() { p.stop(Canceled) }
	p.stopCancelHooks = [2]func() bool{context.AfterFunc(p.ctx, cancel), context.AfterFunc(p.ownerCtx, cancel)}
	if confirm {
		if _, _, err := receive[*wire.Started](inst); err != nil && !p.noteExecOOM(err) {
			p.end()
			return err
		}
	}
	p.streams.Start()
	return nil
}

// setRlimits fills in the limits that each process has for itself.
func (inst *instance) setRlimits(request *wire.Exec, limits Limits) (err error) {
	if request.Stack, err = rlimit("stack limit", limits.Stack, defaults.Stack(limits.Memory), inst.maxStack); err != nil {
		return err
	}
	request.MaxStack = request.Stack
	if limits.Stack == 0 || (limits.Memory > 0 && limits.Stack >= limits.Memory) {
		// Nobody has asked for a smaller stack than memory allows, so the program may lift the limit.
		request.MaxStack = inst.maxStack
	}
	request.OpenFiles, err = rlimit("open file limit", int64(limits.OpenFiles), defaults.OpenFiles, inst.maxOpenFiles)
	return err
}

func (p *Process) hardDeadline() time.Duration {
	switch limits := p.cmd.limits; {
	case limits.WallTime == Unlimited:
		return never
	case p.wait == nil:
		return limits.WallTime
	case limits.CPUWait == Unlimited:
		return never
	default:
		return limits.WallTime + limits.CPUWait
	}
}

// supervise watches the program to its end and releases the instance.
func (p *Process) supervise() {
	defer close(p.done)
	if group := overrun.GroupOf(p.ctx); group != nil {
		group.Join(groupMember{p})
		defer func() { group.Leave(groupMember{p}, p.result.CPUTime) }()
	}
	done, err := p.watch()
	p.end()
	mountsNeeded := p.watcher != nil || err == nil && done.WaitStatus != 0 && explain.WantsGlance(p.ctx)
	if p.cmd.singleUse && !mountsNeeded && len(p.cmd.Out) == 0 && len(p.cmd.Collect.Patterns) == 0 {
		// The init takes longer to exit than the rest of this function, so they overlap.
		p.instance.init.Kill()
	}
	var facts ending
	if err == nil {
		facts, err = p.measure(done)
	}
	delivered := p.deliver()
	if err == nil {
		err = p.setStatus(facts, delivered)
	}
	if err == nil {
		p.glanceAtFailure(done)
		p.listDenials()
		p.result.Files, err = p.instance.copyOut(p.cmd.Out, p.result.Status == OK)
		err = cmp.Or(err, p.collect())
		var listErr error
		if p.result.Changes, listErr = p.instance.changes(p.ownerCtx); listErr != nil {
			err = errors.Join(err, listErr)
		}
	} else {
		p.result = Result{}
	}
	closeErr := p.closeAndRelease()
	if _, onlySkipped := errors.AsType[*transfer.SkippedError](err); onlySkipped && closeErr != nil {
		err = nil // Lost output matters more than a link that was left out.
	}
	p.err = cmp.Or(err, closeErr)
}

// end is called when nothing runs in the leaf any more.
func (p *Process) end() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ended = true
	p.instance.fdCache.CloseLater(p.instance.child)
	p.instance.child = -1
	if p.killInitTimer != nil {
		p.killInitTimer.Stop()
	}
	for _, stop := range p.stopCancelHooks {
		stop()
	}
}

// deliver collects the last output. It reports whether the caller's writers took
// all of it in time.
func (p *Process) deliver() bool {
	delivered := p.streams.End()
	if p.stdout != nil {
		p.result.Stdout = p.stdout.Data
	}
	if p.stderr != nil {
		p.result.Stderr = p.stderr.Data
	}
	if delivered == nil {
		return true
	}
	var deadline <-chan time.Time
	if p.deadline != never {
		deadline = time.After(p.deadline - p.elapsed())
	}
	select {
	case <-delivered:
		return true
	case <-deadline:
	case <-p.ctx.Done():
	case <-p.ownerCtx.Done():
	}
	select {
	case <-delivered:
		return true
	case <-time.After(grace):
		return false
	}
}

// closeAndRelease closes the streams and the proxy, and releases the instance. It
// returns the error of the caller's streams.
func (p *Process) closeAndRelease() error {
	err := p.streams.Close()
	closeFD(&p.terminal)
	p.stopProxy()
	if p.watcher != nil {
		p.watcher.Close()
	}
	p.owner.release(p.instance)
	return err
}

func (p *Process) stopProxy() {
	if p.proxy != nil {
		p.result.RefusedHosts = p.proxy.Stop()
		p.proxy = nil
	}
}

func (p *Process) elapsed() time.Duration { return time.Duration(wire.Now() - p.started) }

// Wait waits until the program and all that it started are gone. It may be
// called any number of times. The Result is valid beside an error from copying
// files out or from the caller's own streams.
func (p *Process) Wait() (Result, error) {
	<-p.done
	return p.result, p.err
}

// Usage returns the program's figures so far. It returns [os.ErrProcessDone]
// once that has ended, when Wait has the final ones.
func (p *Process) Usage() (Usage, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ended {
		return Usage{}, os.ErrProcessDone
	}
	elapsed := p.elapsed()
	if err := p.sampleWait(elapsed); err != nil {
		return Usage{}, err
	}
	usage, err := p.instance.usage()
	usage.WallTime, usage.CPUWait = elapsed, p.wait.waited(elapsed)
	return usage, err
}

// usage returns the figures that come from the leaf, if there is one.
func (inst *instance) usage() (usage Usage, err error) {
	if inst.leaf == nil {
		return usage, nil
	}
	used, err := inst.leaf.CPUTime()
	usage.CPUTime = max(used, 0)
	if err == nil && inst.parent.Lacks("memory") == nil {
		usage.Memory, _, err = inst.leaf.Memory()
	}
	return usage, err
}

// CPUTime returns that figure of Usage, at a fraction of the cost. The error is
// [os.ErrProcessDone] once the program has ended, and also, beside the figure, once
// the kernel has killed a part of it for lack of memory. Wait then says why.
func (p *Process) CPUTime() (time.Duration, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ended {
		return 0, os.ErrProcessDone
	} else if p.instance.leaf == nil {
		return 0, nil
	}
	used, err := p.instance.leaf.Figures()
	if err == nil && used.OOMKilled {
		err = os.ErrProcessDone
	}
	return max(used.CPUTime, 0), err
}
