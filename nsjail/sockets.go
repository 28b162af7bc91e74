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

// checkSockets ends a run that holds a quarter more than its memory limit, with its
// sockets. The margin is for an ordinary program that is near its limit as it sends.
func (w *watchdog) checkSockets(now time.Duration) error {
	if now < w.sockets {
		return nil
	}
	limit := w.instance.limits.Memory
	ceiling := limit + limit/4
	held, err := w.heldWithSockets(ceiling)
	if err != nil {
		return fmt.Errorf("measure the program's sockets: %w", err)
	}
	w.peakWithSockets = max(w.peakWithSockets, held)
	if held > ceiling {
		w.sockets = never
		w.stop(MemoryLimit)
		return nil
	}
	// Slow checks must not take a whole CPU. One slow check only means that we had to wait.
	end := w.elapsed()
	w.sockets = end + max(socketGap(limit), 3*min(end-now, w.socketCheckTime))
	w.socketCheckTime = end - now
	return nil
}

// heldWithSockets returns the bytes that the run holds, or zero if sockets play no part.
func (w *watchdog) heldWithSockets(ceiling int64) (_ int64, err error) {
	leaf, ownSockets := w.instance.leaf, false
	// In the host's network, the tables do not say whose a socket is.
	if !w.instance.HostNetwork {
		if w.socketMeter == nil {
			w.socketMeter = sockmem.New(w.instance.init.PID)
		}
		if ownSockets, err = w.socketMeter.InUse(); err != nil {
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
	uncharged, err := w.socketMeter.Uncharged(charged, ceiling-own)
	return own + uncharged, err
}
