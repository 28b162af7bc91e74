package httpapi

import (
	"context"
	"slices"
	"sort"
	"sync"
	"time"
)

// slots make the concurrency one bound for all languages and kinds of job. A free slot
// goes to the job that has waited longest.
type slots struct {
	size int

	mu      sync.Mutex
	taken   int
	waiters []*slotWaiter // oldest first
}

type slotWaiter struct {
	since   time.Time
	granted chan struct{}
}

// acquire waits for a slot, for a job that has waited since then. The caller must
// release it, unless there is an error.
func (s *slots) acquire(ctx context.Context, since time.Time) error {
	s.mu.Lock()
	if s.taken < s.size {
		s.taken++
		s.mu.Unlock()
		return nil
	}
	w := &slotWaiter{since, make(chan struct{})}
	place := sort.Search(len(s.waiters), func(i int) bool { return s.waiters[i].since.After(since) })
	s.waiters = slices.Insert(s.waiters, place, w)
	s.mu.Unlock()
	select {
	case <-w.granted:
		return nil
	case <-ctx.Done():
		if !s.withdraw(w) {
			s.release()
		}
		return ctx.Err()
	}
}

// withdraw reports false if the waiter has got a slot meanwhile.
func (s *slots) withdraw(w *slotWaiter) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.Index(s.waiters, w)
	if i >= 0 {
		s.waiters = slices.Delete(s.waiters, i, i+1)
	}
	return i >= 0
}

func (s *slots) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.waiters) == 0 {
		s.taken--
		return
	}
	close(s.waiters[0].granted)
	s.waiters = slices.Delete(s.waiters, 0, 1)
}

func (s *slots) busy() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.taken
}
