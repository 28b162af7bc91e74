// Package queue keeps jobs, their results and the stored problems in NATS JetStream.
//
// A job is a message in a work-queue stream, whose subject is the language and
// whose body is the job's id. Its request and its record are keys of a bucket, and
// what is too large for a key is stored in chunks. JetStream does the
// delivery, the retries and the expiry. A job may run more than once, but its
// record changes only by compare-and-set, so it is answered once.
//
// Any request to NATS may go unanswered, and any replica but the leader may lag. So
// reads and writes go through messages.go, which asks the leader and repeats safely.
package queue

import (
	"cmp"
	"context"
	"errors"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
)

// These names are on users' disks.
const (
	streamName    = "jail_jobs"
	subjectPrefix = "jail.jobs."
	recordBucket  = "jail_records"
	objectBucket  = "jail_payloads"
	problemBucket = "jail_problems"
	requestSuffix = ".request"

	// JetStream keeps each bucket in a stream.
	recordStream  = "KV_" + recordBucket
	objectStream  = "OBJ_" + objectBucket
	problemStream = "OBJ_" + problemBucket
)

var (
	// Every queue has these streams.
	streams = []string{streamName, recordStream, objectStream}
	// The stream of problems is made for the first upload, since NATS reserves its whole size.
	allStreams = []string{streamName, recordStream, objectStream, problemStream}
)

var (
	// ErrFull means that a job was not accepted, for lack of room.
	ErrFull = errors.New("queue is full")
	// ErrNotFound means that a job never existed, or has expired.
	ErrNotFound = errors.New("there is no such job, or it has expired")
	// ErrUnavailable means that NATS or its disk is at fault for the moment. The text
	// of such an error names nothing of the host, so a client may see it.
	ErrUnavailable = errors.New("the queue is unavailable")
	// ErrNotSetUp means that no server has called [Queue.Create] yet.
	ErrNotSetUp = errors.New("no `jaild serve` has set up the queue yet")
)

// A Queue comes from [Connect] or [Embed], and must be closed. After [Queue.Create] or
// [Queue.Open] it is ready, and safe for concurrent use.
type Queue struct {
	js       jetstream.JetStream
	records  jetstream.KeyValue
	payloads jetstream.Stream // of the object store
	embedded *embeddedServer  // nil after Connect
	monitor  *monitor
	evictor  *evictor
}

// Connected reports whether jobs can be read at the moment.
func (q *Queue) Connected() bool { return q.monitor.readError() == nil }

// CheckWritable returns [ErrUnavailable] during an outage. It sends nothing to NATS.
func (q *Queue) CheckWritable() error { return cmp.Or(q.monitor.writeError(), q.checkDisk(0)) }

// Broken ends, with the cause, at a fault from which the queue cannot recover.
func (q *Queue) Broken() context.Context { return q.monitor.broken }

// Length counts the jobs that wait or run.
func (q *Queue) Length(ctx context.Context) (int, error) {
	info, err := q.streamInfo(ctx, streamName)
	if err != nil {
		return 0, err
	}
	return int(info.State.Msgs), nil
}

func (q *Queue) streamInfo(ctx context.Context, name string) (*jetstream.StreamInfo, error) {
	stream, err := q.openStream(ctx, name)
	if err != nil {
		return nil, err
	}
	return stream.CachedInfo(), nil
}

func (q *Queue) openStream(ctx context.Context, name string) (stream jetstream.Stream, err error) {
	err = q.retryRead(ctx, func(ctx context.Context) (err error) {
		stream, err = q.js.Stream(ctx, name)
		return err
	})
	return stream, err
}

// CheckRoom returns [ErrFull] unless n more jobs fit. Asking first spares the
// store a request that [Queue.Submit] would write and then have to delete. With n of
// zero, it checks only the storage.
func (q *Queue) CheckRoom(ctx context.Context, n int) error {
	if err := q.CheckWritable(); err != nil {
		return err
	}
	info, err := q.streamInfo(ctx, streamName)
	if err != nil {
		return err
	} else if n > 0 && int64(info.State.Msgs)+int64(n) > info.Config.MaxMsgs {
		return ErrFull
	}
	return q.checkStorage(ctx)
}

// Submit stores a job. Once it returns nil, the job outlives every process.
func (q *Queue) Submit(ctx context.Context, record Record, request any) error {
	if err := q.CheckWritable(); err != nil {
		return err
	}
	// Stopping halfway would leave a record that no worker hears of.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	record.State = Queued
	err := q.store(ctx, record, request)
	if err == nil {
		err = q.publish(ctx, jobSubject(record.Language), record.ID, []byte(record.ID))
	}
	if err != nil {
		// A write that got no answer may have taken effect. A worker drops a job without a record.
		q.cleanUp(func(ctx context.Context) error { return q.remove(ctx, record) })
	}
	return err
}

// StoreFinished stores a job that ran without the queue, so that it can be read like any other.
func (q *Queue) StoreFinished(ctx context.Context, record Record, request, result any) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	if err := cmp.Or(q.CheckWritable(), q.checkStorage(ctx)); err != nil {
		return err
	}
	var err error
	if record.State == Done {
		record.Result, err = q.writePayload(ctx, record, result)
	}
	if err == nil {
		err = q.store(ctx, record, request)
	}
	if err != nil {
		q.cleanUp(func(ctx context.Context) error { return q.remove(ctx, record) })
	}
	return err
}

// asErrFull turns the error of a stream at one of its limits into [ErrFull]. JetStream
// gives every failed write one code, and sends the server's own error as its description.
func asErrFull(err error) error {
	if api, ok := errors.AsType[*jetstream.APIError](err); ok && server.ErrorIdentifier(api.ErrorCode) == server.JSStreamStoreFailedF {
		switch api.Description {
		case server.ErrMaxMsgs.Error():
			return ErrFull
		case server.ErrMaxBytes.Error():
			return errStorageFull
		}
	}
	return err
}
