package nsjail

// This file enforces the limits of a workspace that the kernel and the init do not: its
// CPU time, and the memory of its sockets.

import (
	"context"
	"time"

	"github.com/jail/jail/internal/overrun"
	"github.com/jail/jail/internal/sandbox/early/wire"
)

// A monitor remembers what it saw last.
type monitor struct {
	*Workspace
	sockets  socketWatch
	gap      time.Duration // until the next look at the sockets
	cpuTime  time.Duration
	lastLook time.Time
}

// monitor returns when the workspace has ended. It sleeps while there is no process.
func (w *Workspace) monitor() {
	m := monitor{Workspace: w, gap: maxSocketGap}
	defer m.sockets.close()
	if w.inst.leaf == nil {
		return
	} else if limit := w.inst.limits.Memory; limit > 0 {
		m.gap = socketGap(limit)
	}
	var due <-chan time.Time // nil while it sleeps
	for {
		woken := w.woken
		if due != nil {
			woken = nil
		}
		select {
		case <-w.ctx.Done():
			return
		case <-woken:
		case <-due:
			idle, err := m.check()
			if err != nil {
				w.endBecauseOf(err) // We cannot watch it, so it must not run.
				return
			} else if idle {
				due = nil
				continue
			}
		}
		wait := m.gap
		if limit := w.limits.CPUTime; limit > 0 && m.cpuTime >= 0 {
			wait = min(wait, overrun.NextCPUCheck(max(limit-m.cpuTime, 0)))
		}
		due = time.After(wait)
	}
}

func (m *monitor) check() (idle bool, err error) {
	leaf, before := m.inst.leaf, m.cpuTime
	if m.cpuTime, err = leaf.CPUTime(); err != nil {
		return false, err
	} else if overrun.Passed(m.cpuTime, m.limits.CPUTime) {
		m.end(ErrExpired, CPUTimeLimit)
		return true, nil
	}
	// Only a program that runs can fill sockets quickly, so a quiet one is looked at less often.
	quiet := m.cpuTime >= 0 && m.cpuTime == before
	if quiet && time.Since(m.lastLook) < maxSocketGap {
		return false, nil
	}
	m.lastLook = time.Now()
	if leaf.Canceled() { // `jail kill` has killed a process that is no job.
		m.end(ErrClosed, Canceled)
		return true, nil
	}
	if m.inst.limits.Memory > 0 {
		var tooMany bool
		if _, tooMany, m.gap, err = m.sockets.look(m.inst); err != nil {
			return false, err
		} else if tooMany {
			// No table says whose a socket is.
			err = m.inTurn(context.Background(), func() error { return m.killAll(MemoryLimit) })
			// What a scan under way finds must not count against later commands.
			m.sockets.close()
			m.sockets = socketWatch{}
			return false, err
		}
	}
	if !quiet {
		return false, nil
	}
	tasks, err := leaf.TaskCount()
	return tasks == 0, err
}

// killAll returns once every process of the workspace is gone. The caller has the turn.
func (w *Workspace) killAll(cause Status) error {
	for _, job := range w.Jobs() {
		job.blame(cause)
	}
	return w.ask(&wire.Kill{}, nil, nil)
}
