// Package queue keeps jobs and their results in NATS JetStream.
//
// A job is a message in a work-queue stream, whose subject is the language and
// whose body is the job's id. Its request and its record are keys of a bucket, and
// what is too large for a key goes to an object store. JetStream does the
// delivery, the retries and the expiry. A job may run more than once, but its
// record changes only by compare-and-set, so it is answered once.
package queue

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
)

// These names are on users' disks.
const (
	streamName    = "jail_jobs"
	subjectPrefix = "jail.jobs."
	recordBucket  = "jail_records"
	objectBucket  = "jail_payloads"
	requestSuffix = ".request"

	// JetStream keeps each bucket in a stream.
	recordStream = "KV_" + recordBucket
	objectStream = "OBJ_" + objectBucket
)

// storeTimeout bounds one operation on the store.
const storeTimeout = 30 * time.Second

var (
	// ErrFull means that a job was not accepted, for lack of room.
	ErrFull = errors.New("queue is full")
	// ErrNotFound means that a job never existed, or has expired.
	ErrNotFound = errors.New("there is no such job, or it has expired")
	// ErrNotSetUp means that no server has called [Queue.Create] yet.
	ErrNotSetUp = errors.New("no `jaild serve` has set up the queue yet")
)

// A Queue comes from [Connect] or [Embed], and must be closed. After [Queue.Create] or
// [Queue.Open] it is ready, and safe for concurrent use.
type Queue struct {
	js         jetstream.JetStream
	records    jetstream.KeyValue
	objects    jetstream.ObjectStore
	stopServer func()
}

// Connected reports whether NATS can be reached at the moment.
func (q *Queue) Connected() bool { return q.js.Conn().IsConnected() }

// Length counts the jobs that wait or run.
func (q *Queue) Length(ctx context.Context) (int, error) {
	info, err := q.streamInfo(ctx, streamName)
	if err != nil {
		return 0, err
	}
	return int(info.State.Msgs), nil
}

func (q *Queue) streamInfo(ctx context.Context, name string) (*jetstream.StreamInfo, error) {
	stream, err := q.js.Stream(ctx, name)
	if err != nil {
		return nil, err
	}
	return stream.CachedInfo(), nil
}

// CheckRoom returns [ErrFull] unless n more jobs fit. Asking first spares the
// store a request that [Queue.Submit] would write and then have to delete.
func (q *Queue) CheckRoom(ctx context.Context, n int) error {
	info, err := q.streamInfo(ctx, streamName)
	if err != nil {
		return err
	} else if int64(info.State.Msgs)+int64(n) > info.Config.MaxMsgs {
		return ErrFull
	}
	return q.checkStorage(ctx)
}

func (q *Queue) checkStorage(ctx context.Context) error {
	for _, name := range []string{recordStream, objectStream} {
		info, err := q.streamInfo(ctx, name)
		if err != nil {
			return err
		}
		// The last quarter is for the results of jobs that have been accepted.
		if int64(info.State.Bytes) > info.Config.MaxBytes/4*3 {
			return fmt.Errorf("%w: its storage is taken until results expire", ErrFull)
		}
	}
	return nil
}

// Submit stores a job. Once it returns nil, the job outlives every process.
func (q *Queue) Submit(ctx context.Context, record Record, request any) error {
	// Stopping halfway would leave a record that no worker hears of.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	record.State = Queued
	if err := q.store(ctx, record, request); err != nil {
		return err
	}
	_, err := q.js.Publish(ctx, subjectPrefix+subjectToken(record.Language), []byte(record.ID))
	if err != nil {
		_ = q.records.Delete(ctx, record.ID) // if this fails, the keys expire by themselves
		_ = q.records.Delete(ctx, record.ID+requestSuffix)
	}
	return asErrFull(err)
}

// StoreFinished stores a job that ran without the queue, so that it can be read like any other.
func (q *Queue) StoreFinished(ctx context.Context, record Record, request, result any) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	if err := q.checkStorage(ctx); err != nil {
		return err
	}
	if record.State == Done {
		payload, err := q.writePayload(ctx, result)
		if err != nil {
			return err
		}
		record.Result = payload
	}
	return q.store(ctx, record, request)
}

// asErrFull turns the error of a stream at one of its limits into [ErrFull]. JetStream
// gives every failed write one code, and sends the server's own error as its description.
func asErrFull(err error) error {
	if api, ok := errors.AsType[*jetstream.APIError](err); ok && server.ErrorIdentifier(api.ErrorCode) == server.JSStreamStoreFailedF {
		switch api.Description {
		case server.ErrMaxMsgs.Error(), server.ErrMaxBytes.Error():
			return ErrFull
		}
	}
	return err
}
