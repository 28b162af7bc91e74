package queue

import (
	"testing"

	"github.com/nats-io/nats.go/jetstream"
)

// Nobody reads these jobs, as with a client that only waits for its callback.
func TestLostJobsAreFoundWithoutAReader(t *testing.T) {
	t.Parallel()
	for _, fault := range []string{"restart", "outage"} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			q, stop := openIn(t, dir)
			if fault == "outage" {
				sleep(t.Context(), lostAfter+heartbeat) // past the search at the start
			}
			waiting, owing, over := submit(t, q, "c", ""), submit(t, q, "c", ""), submit(t, q, "c", "")
			for id, notify := range map[string]bool{owing: true, over: false} {
				_, err := q.update(t.Context(), id, func(r *Record) { r.State, r.Notify = Refused, notify })
				must(t, err)
			}
			stream, err := q.js.Stream(t.Context(), streamName)
			must(t, err)
			must(t, stream.Purge(t.Context(), jetstream.WithPurgeSubject(jobSubject("c"))))
			if fault == "outage" {
				q.monitor.report(&outage{reason: reasonUnreachable}) // which the next check ends
			} else {
				stop()
				q, _ = openIn(t, dir)
			}
			w := startWorker(t, q, returning("", nil))
			finished := map[string]State{}
			for range 2 {
				record := receive(t, w.finished)
				finished[record.ID] = record.State
			}
			wantEqual(t, finished, map[string]State{waiting: Done, owing: Refused})
			awaitLength(t, q, 0)
			wantEqual(t, []int{len(w.finished), int(w.runs.Load())}, []int{0, 1})
		})
	}
}
