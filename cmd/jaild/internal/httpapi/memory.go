package httpapi

// This file bounds the memory of bodies and results, so that neither many clients nor
// slow ones make the process grow. Each is counted before it exists.
//
// Bodies have only a part of the budget, because their requests hold them while they wait
// for a run: a run can always get the rest. When memory is short, clients that hold some
// and have stopped sending or reading are dropped.

import (
	"context"
	"net/http"
	"sync"
	"time"
)

const (
	// The budget is the sum of a part for bodies and a part for results, each the
	// largest of these.
	minForBodies      = 160 << 20
	bodiesInBudget    = 20
	minForResults     = 96 << 20
	outputsInBudget   = 24
	resultsForEachRun = 24 << 20

	// maxCounted keeps multiples of the operator's limits from overflowing.
	maxCounted = 1 << 40

	// A reservation of up to smallReservation passes those that wait. The others leave
	// headroom for it.
	smallReservation = 256 << 10
	headroom         = 8 << 20

	// A body or a stored payload is in memory three times at once: as it came,
	// decoded, and encoded again.
	copiesInMemory = 3
	// bytesPerValue is what a JSON value as short as {} can take once decoded.
	bytesPerValue = 256

	// A transfer has stalled if it moves less than minProgress in stallTime.
	minProgress = 64 << 10
	stallTime   = 2 * time.Second
	// minDropped is the least memory for which it is worth dropping a client.
	minDropped = 16 << 10
	// retryInterval is how often a reservation that does not fit is tried again.
	retryInterval = 20 * time.Millisecond
)

var errBusy = &httpError{http.StatusServiceUnavailable, "too much data is in flight: try again, or ask for less at once"}

type budget struct {
	limit, bodyLimit int64
	line             chan struct{} // has a value while a large reservation waits, with the others behind it

	mu           sync.Mutex // guards what follows, and every reservation
	used, bodies int64
	transfers    map[*transfer]bool
	lastDrop     time.Time
}

func newBudget(options Options) *budget {
	bodies := max(minForBodies, bodiesInBudget*min(options.MaxBody, maxCounted))
	results := max(minForResults, outputsInBudget*min(options.Engine.Rules.Max.OutputBytes, maxCounted))
	if !options.NoWorker {
		results = max(results, resultsForEachRun*int64(options.Engine.Concurrency))
	}
	return &budget{limit: bodies + results, bodyLimit: bodies, line: make(chan struct{}, 1), transfers: map[*transfer]bool{}}
}

func (b *budget) inUse() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.used
}

// largest is the most that a reservation can get whatever the bodies hold.
func (b *budget) largest() int64 { return b.limit - b.bodyLimit - headroom }

// dropStalled ends the transfers that hold memory and do not move. The caller holds mu.
func (b *budget) dropStalled() {
	now := time.Now()
	if now.Sub(b.lastDrop) < retryInterval {
		return
	}
	b.lastDrop = now
	for t := range b.transfers {
		if now.Sub(t.movedAt) > stallTime && t.memory.body+t.memory.result >= minDropped {
			t.dropped = true
			_ = t.setDeadline(now) // if this fails, the connection is closed already
		}
	}
}

// A reservation is the part of the budget that one request or job holds.
type reservation struct {
	*budget
	body, result int64
}

// add changes what is held. The caller holds mu.
func (r *reservation) add(body, result int64) {
	r.body += body
	r.result += result
	r.bodies += body
	r.used += body + result
}

// try takes more memory if it fits. Otherwise it drops stalled clients, and reports
// whether any client is sending or reading, and so will soon give some up.
func (r *reservation) try(body, result int64) (taken, hopeful bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var margin int64
	if r.body+r.result+body+result > smallReservation {
		margin = headroom
	}
	if r.used+body+result <= r.limit-margin && (body == 0 || r.bodies+body <= r.bodyLimit-margin) {
		r.add(body, result)
		return true, false
	}
	r.dropStalled()
	return false, len(r.transfers) > 0
}

// await waits in line for the memory of a result. The caller must hold none for results
// yet, or two callers could wait for each other.
func (r *reservation) await(ctx context.Context, bytes int64) error {
	bytes = min(bytes, r.largest())
	if bytes > smallReservation {
		select {
		case r.line <- struct{}{}:
			defer func() { <-r.line }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	for {
		if taken, _ := r.try(0, bytes); taken {
			return nil
		} else if err := pause(ctx, retryInterval); err != nil {
			return err
		}
	}
}

// grow adds to what a request holds. It waits only for other clients' transfers, and
// for no longer than it takes to drop a few rounds of stalled ones.
func (r *reservation) grow(ctx context.Context, body, result int64) error {
	for range 5 * stallTime / retryInterval {
		taken, hopeful := r.try(body, result)
		if taken {
			return nil
		} else if !hopeful || pause(ctx, retryInterval) != nil {
			break
		}
	}
	return errBusy
}

func (r *reservation) forResult() int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.result
}

func (r *reservation) total() int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.body + r.result
}

// settle replaces the estimate for a result with its size.
func (r *reservation) settle(bytes int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.add(0, bytes-r.result)
}

func (r *reservation) release() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.add(-r.body, -r.result)
}

// detach moves what is held to a reservation that outlasts the request.
func (r *reservation) detach() *reservation {
	r.mu.Lock()
	defer r.mu.Unlock()
	next := *r
	r.body, r.result = 0, 0
	return &next
}

// A transfer is the reading of a body or the writing of an answer, which the budget
// may cut short.
type transfer struct {
	memory      *reservation
	setDeadline func(time.Time) error

	// The budget's mu guards these.
	moved   int // since movedAt
	movedAt time.Time
	dropped bool
}

// begin starts a transfer, or resumes it after a wait that was not the client's fault.
func (t *transfer) begin() {
	t.memory.mu.Lock()
	defer t.memory.mu.Unlock()
	t.movedAt = time.Now()
	t.memory.transfers[t] = true
}

func (t *transfer) advance(bytes int) {
	t.memory.mu.Lock()
	defer t.memory.mu.Unlock()
	t.moved += bytes
	if t.moved >= minProgress {
		t.moved, t.movedAt = 0, time.Now()
	}
}

// end reports whether the transfer was cut short.
func (t *transfer) end() (dropped bool) {
	t.memory.mu.Lock()
	defer t.memory.mu.Unlock()
	delete(t.memory.transfers, t)
	return t.dropped
}

func pause(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
