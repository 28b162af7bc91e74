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

	// copies is how often a body or a stored payload is in memory at once: as it
	// came, decoded, and on its way out.
	copies = 3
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

// A share is one request's part of the budget.
type share struct {
	*budget
	held int64
}

// owe counts memory that is in use already, such as the result of a run. While
// that overdraws the budget, no run starts.
func (s *share) owe(bytes int64) {
	s.held += bytes
	s.used.Add(bytes)
}

// take counts memory that is about to be used, unless there is none left.
func (s *share) take(bytes int64) error {
	if s.used.Add(bytes) > s.limit {
		s.used.Add(-bytes)
		return errBusy
	}
	s.held += bytes
	return nil
}

func (s *share) release() { s.owe(-s.held) }

// handOver moves what is held to a share that outlasts the request.
func (s *share) handOver() *share {
	next := *s
	s.held = 0
	return &next
}
