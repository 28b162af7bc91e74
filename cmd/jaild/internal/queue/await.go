package queue

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
)

// Await returns a job's record once it is final. It waits through an outage as long as
// a cluster may take to elect a leader. With an error, the job is canceled.
func (q *Queue) Await(ctx context.Context, id string) (Record, error) {
	record, err := q.Watch(ctx, id)
	if errors.Is(err, ErrNotFound) {
		return record, &outage{reason: "the job has expired, or NATS has lost it"}
	} else if err != nil {
		// If this fails, the job runs although nobody waits for it.
		q.cleanUp(func(ctx context.Context) error {
			_, err := q.setState(ctx, id, Canceled, Payload{}, "the client went away")
			return err
		})
	}
	return record, err
}

// Watch is [Queue.Await] that leaves the job alone.
//
// It reads the record at growing intervals, and at once when it sees a final one being
// written. JetStream's watcher would be a new consumer for each job, on a node that may
// lag or have stopped.
func (q *Queue) Watch(ctx context.Context, id string) (Record, error) {
	finishing := make(chan struct{}, 1)
	writes, err := q.js.Conn().Subscribe(keyPrefix+id, func(write *nats.Msg) {
		var record Record
		if decodeRecord(write.Data, &record) != nil || record.State.Final() {
			select {
			case finishing <- struct{}{}:
			default:
			}
		}
	})
	if err == nil { // without it, the answer only comes later
		defer func() { _ = writes.Unsubscribe() }()
	}
	readAt := time.Now()
	for delay := attemptDelay; ; {
		record, err := q.Record(ctx, id)
		switch {
		case err == nil && !record.State.Final():
			readAt = time.Now()
		case !errors.Is(err, ErrUnavailable) || time.Since(readAt) > lease:
			return record, err
		}
		select {
		case <-ctx.Done():
			return record, ctx.Err()
		case <-finishing: // the write may not have been stored yet, or may fail
			delay = time.Millisecond
		case <-time.After(delay):
			delay = min(2*delay, heartbeat)
		}
	}
}
