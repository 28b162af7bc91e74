package queue

import (
	"context"
	"errors"

	"github.com/nats-io/nats-server/v2/server"
)

// Cancel ends a job that is queued or running, and frees its request and its place in
// the queue. Its worker notices within a heartbeat, and no callback is sent. A job that
// was final already is left alone, and canceled is then false.
func (q *Queue) Cancel(ctx context.Context, id string) (record Record, canceled bool, err error) {
	const message = "the job was canceled by a client"
	// Stopping halfway would leave storage taken.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	record, err = q.update(ctx, id, func(r *Record) {
		r.State, r.Message, r.Notify = Canceled, message, false
		canceled = true
	})
	if err != nil || !canceled || record.State != Canceled {
		return record, false, err
	}
	err = q.retryWrite(ctx, func(ctx context.Context) error { return q.removePayloads(ctx, record) })
	_ = q.removeMessage(ctx, record) // if this fails, a worker drops the job, or has just done so
	return record, true, err
}

// Remove frees all that is stored for a job. If the job runs, its worker stops it.
func (q *Queue) Remove(ctx context.Context, record Record) error {
	return q.retryWrite(context.WithoutCancel(ctx), func(ctx context.Context) error { return q.remove(ctx, record) })
}

func (q *Queue) remove(ctx context.Context, record Record) error {
	if err := q.removePayloads(ctx, record); err != nil {
		return err
	}
	// The record goes last, so that a second try can finish what a first one left.
	return q.purge(ctx, recordStream, keyPrefix+record.ID)
}

// removePayloads frees a job's request and the results of all its runs.
func (q *Queue) removePayloads(ctx context.Context, record Record) error {
	if record.Format == 1 { // the names of its objects have nothing of its id
		request, err := q.Request(ctx, record.ID)
		if err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
		if err := errors.Join(q.removePayload(ctx, request), q.removePayload(ctx, record.Result)); err != nil {
			return err
		}
	}
	for stream, prefix := range chunkPrefixes {
		if err := q.purge(ctx, stream, prefix+record.ID+".>"); err != nil {
			return err
		}
	}
	return nil
}

// removeMessage takes a job out of the queue. It has to search, since JetStream finds
// a message only by its subject or its number.
func (q *Queue) removeMessage(ctx context.Context, record Record) error {
	next := server.JSApiMsgGetRequest{NextFor: jobSubject(record.Language)}
	for {
		message, err := q.askLeader(ctx, streamName, next)
		if err != nil {
			return err
		}
		if string(message.Data) == record.ID {
			stream, err := q.js.Stream(ctx, streamName)
			if err != nil {
				return err
			}
			return stream.DeleteMsg(ctx, message.Sequence)
		}
		next.Seq = message.Sequence + 1
	}
}
