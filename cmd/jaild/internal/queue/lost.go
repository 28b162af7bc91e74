package queue

// This file finds the jobs that have a record but no message in the queue, as they can
// after a file was damaged or the power failed.

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// lostAfter is how old a record must be before its message is looked for, which spares
// most polls the extra request.
const lostAfter = 2 * heartbeat

// pending reports whether a worker has yet to run the job, or to send its callback.
func (r *Record) pending() bool { return !r.State.Final() || r.owesCallback() }

// requeueIfLost queues a pending job again if its message is gone. Errors are left to the
// next reader.
func (q *Queue) requeueIfLost(ctx context.Context, record Record, stored *server.StoredMsg) {
	if time.Since(stored.Time) < lostAfter {
		return
	}
	// A job's message is at most storeTimeout younger than its record. Jobs leave in
	// order, so a lost one shows once all the messages that remain are younger than that.
	subject := jobSubject(record.Language)
	oldest, err := q.askLeader(ctx, streamName, server.JSApiMsgGetRequest{NextFor: subject})
	lost := errors.Is(err, ErrNotFound) || err == nil && oldest.Time.Sub(stored.Time) > storeTimeout
	if !lost {
		return
	}
	// This write fails if the message is gone only because the job has just finished.
	if record.State == Running {
		record.State = Queued
	}
	if q.write(ctx, record.ID, record, stored.Sequence) != nil {
		return
	}
	err = q.publish(ctx, subject, fmt.Sprint(record.ID, "/", stored.Sequence), []byte(record.ID))
	if err == nil {
		slog.Warn("the queue had lost a job, which is queued again", "id", record.ID)
	}
}

// watchPending reads the jobs that were pending at the start or after an outage, until
// they are over. That requeues the lost ones even if their clients never ask for them.
func (q *Queue) watchPending(ctx context.Context) {
	var ids []string
	for search := true; sleep(ctx, lostAfter); {
		if q.monitor.recovered.Swap(false) || search {
			var err error
			ids, err = q.listPending(ctx)
			search = err != nil
		}
		ids = slices.DeleteFunc(ids, func(id string) bool {
			record, err := q.Record(ctx, id)
			return !errors.Is(err, ErrUnavailable) && (err != nil || !record.pending())
		})
	}
}

// listPending reads every record, since JetStream cannot search by content.
func (q *Queue) listPending(ctx context.Context) (ids []string, err error) {
	next := server.JSApiMsgGetRequest{NextFor: keyPrefix + "*"}
	for {
		message, err := q.askLeader(ctx, recordStream, next)
		if errors.Is(err, ErrNotFound) {
			return ids, nil
		} else if err != nil {
			return ids, err
		}
		var record Record
		if decodeRecord(message.Data, &record) == nil && record.pending() {
			ids = append(ids, record.ID)
		}
		next.Seq = message.Sequence + 1
	}
}
