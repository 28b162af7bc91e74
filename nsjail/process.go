package nsjail

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/sandbox/early/wire"
	"github.com/jail/jail/internal/sandbox/egress"
	"github.com/jail/jail/internal/sandbox/stream"
)

// grace is how long the init's own deadline trails the watchdog's, and how long
// a writer gets for the last output of a run that is out of time.
const grace = 500 * time.Millisecond

// A Process is a started program. Its limits hold whether or not anybody waits
// for it. It is safe for concurrent use.
type Process struct {
	job     *job
	lender  lender
	box     *box
	started int64 // on the wire's clock

	streams        stream.Set
	stdout, stderr *stream.Output
	proxy          *egress.Proxy

	ctx, lenderCtx context.Context
	unhook         [2]func() bool

	mu       sync.Mutex
	ended    bool   // the box and the terminal are no longer ours to touch
	cause    Status // why we killed it, if we did
	overflow bool
	lastStop *time.Timer
	terminal int

	done   chan struct{}
	result Result
	err    error
}

// begin borrows a box and starts j in it. With confirm, it returns only once
// execve has succeeded; without, supervise reports that it has not.
func begin(ctx context.Context, from lender, j *job, confirm bool) (*Process, error) {
	b, lenderCtx, err := from.borrow(ctx)
	if err != nil {
		return nil, err
	}
	p := &Process{job: j, lender: from, box: b, ctx: ctx, lenderCtx: lenderCtx, terminal: -1, done: make(chan struct{})}
	p.streams.Stock, p.streams.Limit = &b.stock, j.limits.Output
	p.streams.Overflow = func() { p.stop(OutputLimit) }
	if err := p.start(confirm || len(j.ExtraFiles) > 0); err != nil {
		_ = p.release() // no stream has been started
		return nil, err
	}
	return p, nil
}

func (p *Process) start(confirm bool) (err error) {
	b, limits := p.box, p.job.limits
	request := &wire.Exec{Args: p.job.Args, Dir: p.job.Dir, Terminal: p.job.Terminal != nil, Confirm: confirm}
	if request.Stack, err = rlimit("stack limit", limits.Stack, limits.defaultStack(), b.maxStack); err != nil {
		return err
	}
	if request.OpenFiles, err = rlimit("open file limit", int64(limits.OpenFiles), defaultOpenFiles, b.maxOpenFiles); err != nil {
		return err
	}
	if p.result.Unenforced, err = b.fit(limits); err != nil {
		return err
	}
	if err := b.copyIn(p.job.In); err != nil {
		return err
	}
	if err := p.connect(); err != nil {
		return err
	}
	if request.Env, err = p.startProxy(); err != nil {
		return err
	}
	if p.started = wire.Now(); limits.WallTime > 0 {
		request.Deadline = p.started + int64(limits.WallTime+grace)
	}
	if err := b.send(request, p.streams.Files()...); err != nil {
		return err
	}
	// The program is on its way: the rest is off its path.
	cancel := func() { p.stop(Canceled) }
	p.unhook = [2]func() bool{context.AfterFunc(p.ctx, cancel), context.AfterFunc(p.lenderCtx, cancel)}
	if confirm {
		if _, _, err := receive[*wire.Started](b); err != nil {
			p.end()
			return err
		}
	}
	p.streams.Start()
	return nil
}

// supervise watches the program to its end and gives the box back.
func (p *Process) supervise() {
	defer close(p.done)
	done, err := p.watch()
	p.end()
	if p.job.only && len(p.job.Out) == 0 {
		p.box.init.Kill() // dying takes it longer than all that is left to do here
	}
	if err == nil {
		err = p.measure(done)
	}
	delivered := p.deliver()
	if err == nil {
		p.judge(delivered)
		p.result.Files, err = p.box.copyOut(p.job.Out, p.result.Status == OK)
	} else {
		p.result = Result{}
	}
	p.err = cmp.Or(err, p.release())
}

// end is called when nothing runs in the leaf any more.
func (p *Process) end() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ended = true
	p.box.stock.Discard(p.box.child)
	p.box.child = -1
	if p.lastStop != nil {
		p.lastStop.Stop()
	}
	for _, unhook := range p.unhook {
		unhook()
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
	if limit := p.job.limits.WallTime; limit > 0 {
		deadline = time.After(limit - p.elapsed())
	}
	select {
	case <-delivered:
		return true
	case <-deadline:
	case <-p.ctx.Done():
	case <-p.lenderCtx.Done():
	}
	select {
	case <-delivered:
		return true
	case <-time.After(grace):
		return false
	}
}

// release gives everything back, and returns the error of the caller's streams.
func (p *Process) release() error {
	err := p.streams.Close()
	closeFD(&p.terminal)
	if p.proxy != nil {
		p.result.RefusedHosts = p.proxy.Stop()
	}
	p.lender.giveBack(p.box)
	return err
}

func (p *Process) elapsed() time.Duration { return time.Duration(wire.Now() - p.started) }

// Wait waits until the program and all that it started are gone. It may be
// called any number of times. The Result is valid beside an error from copying
// files out or from the caller's own streams.
func (p *Process) Wait() (Result, error) {
	<-p.done
	return p.result, p.err
}

// Signal sends sig to the program. It returns [os.ErrProcessDone] once that has
// ended.
func (p *Process) Signal(sig os.Signal) error {
	number, ok := sig.(syscall.Signal)
	if !ok {
		return fmt.Errorf("unknown signal %v", sig)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ended {
		return os.ErrProcessDone
	}
	err := unix.PidfdSendSignal(p.box.child, number, nil, 0)
	if errors.Is(err, unix.ESRCH) {
		return os.ErrProcessDone
	}
	return err
}

// Usage returns the program's figures so far. It returns [os.ErrProcessDone]
// once that has ended, when Wait has the final ones.
func (p *Process) Usage() (Usage, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ended {
		return Usage{}, os.ErrProcessDone
	}
	usage, leaf := Usage{WallTime: p.elapsed()}, p.box.leaf
	if leaf == nil {
		return usage, nil
	}
	used, err := leaf.Figures()
	if usage.CPUTime = max(used.CPUTime, 0); err == nil && p.box.parent.Lacks("memory") == nil {
		usage.Memory, _, err = leaf.Memory()
	}
	return usage, err
}
