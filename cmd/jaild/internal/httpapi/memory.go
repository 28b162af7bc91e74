package httpapi

import (
	"net/http"
	"sync/atomic"
)

// The budget is for the bodies and results that requests hold, so that neither
// many clients nor slow ones make the process grow.
const (
	minBudget      = 256 << 20
	budgetInBodies = 32

	// A body or a stored payload is in memory three times at once: as it came,
	// decoded, and encoded again.
	copiesInMemory = 3
	// bytesPerValue is what a JSON value as short as {} can take once decoded.
	bytesPerValue = 256
)

var errBusy = &httpError{http.StatusServiceUnavailable, "too much data is in flight: try again, or ask for less at once"}

type budget struct {
	limit int64
	used  atomic.Int64
}

func (b *budget) check() error {
	if b.used.Load() > b.limit {
		return errBusy
	}
	return nil
}

// A reservation is one request's part of the budget.
type reservation struct {
	*budget
	held int64
}

// add counts memory that is in use already, such as the result of a run. While
// that exceeds the budget, no run starts.
func (r *reservation) add(bytes int64) {
	r.held += bytes
	r.used.Add(bytes)
}

// reserve counts memory that is about to be used, unless there is none left.
func (r *reservation) reserve(bytes int64) error {
	used := r.used.Add(bytes)
	if used > r.limit {
		r.used.Add(-bytes)
		return errBusy
	}
	r.held += bytes
	return nil
}

func (r *reservation) release() { r.add(-r.held) }

// detach moves what is held to a reservation that outlasts the request.
func (r *reservation) detach() *reservation {
	next := *r
	r.held = 0
	return &next
}
