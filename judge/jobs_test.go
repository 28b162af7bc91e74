package judge

import (
	"context"
	"sync/atomic"
	"testing"
)

func TestJobsKeepTheirOrderAndRunOnlySoFarAhead(t *testing.T) {
	const jobs, count, stop = 3, 10 * maxAhead, 5 * maxAhead
	var started, running atomic.Int64
	full := make(chan struct{})
	run := func(_ context.Context, i int) (int, error) {
		running.Add(1)
		defer running.Add(-1)
		if started.Add(1) == jobs*maxAhead {
			close(full)
		}
		if i == 0 {
			<-full // the others must not wait for this one
		}
		return i, nil
	}
	want := 0
	for got, err := range inOrder(t.Context(), jobs, count, run) {
		if got != want || err != nil || started.Load() > int64(want+jobs*maxAhead) {
			t.Fatalf("want %d, got %d, %v, with %d started", want, got, err, started.Load())
		}
		want++
		if want == stop {
			break
		}
	}
	if want != stop || running.Load() != 0 {
		t.Errorf("it ended after %d, with %d still running", want, running.Load())
	}
}
