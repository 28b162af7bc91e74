package nsjail

import (
	"fmt"
	"time"

	"github.com/jail/jail/internal/sandbox/sockmem"
)

// The kernel alone does not hold sockets to the memory limit. It lets each TCP socket
// have a packet or two beyond any limit, and charges some queues to nobody. No event
// reports either, so the watchdog looks.

const (
	// fillRate is how fast a program can fill sockets, in bytes a second.
	fillRate = 4 << 30

	minSocketGap = 2 * time.Millisecond
	maxSocketGap = time.Second
)

// socketGap returns the time between two looks, in which a program can add half its limit.
func socketGap(limit int64) time.Duration {
	seconds := min(float64(limit)/2/fillRate, maxSocketGap.Seconds())
	return max(time.Duration(seconds*float64(time.Second)), minSocketGap)
}

// A socketWatch looks at the sockets of one instance, which has a memory limit.
type socketWatch struct {
	meter    *sockmem.Meter // nil until the first look
	lastTook time.Duration
}

// look returns the bytes that the leaf holds, or zero if sockets play no part. They are too
// many at a quarter more than the memory limit. The margin is for an ordinary program
// that is near its limit as it sends. The next look is due after gap.
func (s *socketWatch) look(inst *instance) (held int64, tooMany bool, gap time.Duration, err error) {
	limit, began := inst.limits.Memory, time.Now()
	ceiling := limit + limit/4 + inst.extraMemory.Load()
	if held, err = s.held(inst, ceiling); err != nil {
		return 0, false, 0, fmt.Errorf("measure the program's sockets: %w", err)
	}
	// Slow looks must not take a whole CPU. One slow look only means that we had to wait.
	took := time.Since(began)
	gap = max(socketGap(limit), 3*min(took, s.lastTook))
	s.lastTook = took
	return held, held > ceiling, gap, nil
}

func (s *socketWatch) close() {
	if s.meter != nil {
		s.meter.Close()
	}
}

// checkSockets ends a run whose sockets take it past its memory limit.
func (w *watchdog) checkSockets(now time.Duration) error {
	if now < w.sockets {
		return nil
	}
	held, tooMany, gap, err := w.socketWatch.look(w.instance)
	w.peakWithSockets = max(w.peakWithSockets, held)
	w.sockets = w.elapsed() + gap
	if tooMany {
		w.sockets = never
		w.stop(MemoryLimit)
	}
	return err
}

func (s *socketWatch) held(inst *instance, ceiling int64) (_ int64, err error) {
	leaf, ownSockets := inst.leaf, false
	// In the host's network, the tables do not say whose a socket is.
	if !inst.HostNetwork {
		if s.meter == nil {
			s.meter = sockmem.New(inst.init.PID)
		}
		if ownSockets, err = s.meter.InUse(); err != nil {
			return 0, err
		}
		if !ownSockets {
			return 0, nil
		}
	}
	charged, err := leaf.SocketMemory()
	if err != nil || charged == 0 && !ownSockets {
		return 0, err
	}
	own, _, err := leaf.Memory()
	if err != nil || !ownSockets || own > ceiling {
		return own, err
	}
	uncharged, err := s.meter.Uncharged(charged, ceiling-own)
	return own + uncharged, err
}
