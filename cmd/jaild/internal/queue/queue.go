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

// storeTime bounds one exchange with JetStream.
const storeTime = 30 * time.Second

var (
	// ErrFull means that a job was not accepted, for lack of room.
	ErrFull = errors.New("queue is full")
	// ErrNotFound means that a job never existed, or has expired.
	ErrNotFound = errors.New("there is no such job, or it has expired")
	// ErrNotSetUp means that no server has called [Create] yet.
	ErrNotSetUp = errors.New("no `jaild serve` has set up the queue yet")
)

// A Queue is safe for concurrent use.
type Queue struct {
	js      jetstream.JetStream
	records jetstream.KeyValue
	objects jetstream.ObjectStore
}

// Connected reports whether NATS can be reached at the moment.
func (q *Queue) Connected() bool { return q.js.Conn().IsConnected() }

// Length counts the jobs that wait or run.
func (q *Queue) Length(ctx context.Context) (int, error) {
	info, err := q.info(ctx, streamName)
	if err != nil {
		return 0, err
	}
	return int(info.State.Msgs), nil
}

func (q *Queue) info(ctx context.Context, name string) (*jetstream.StreamInfo, error) {
	stream, err := q.js.Stream(ctx, name)
	if err != nil {
		return nil, err
	}
	return stream.CachedInfo(), nil
}

// Room returns [ErrFull] unless n more jobs fit. It spares the store the requests
// that [Queue.Submit] would write and then take back.
func (q *Queue) Room(ctx context.Context, n int) error {
	info, err := q.info(ctx, streamName)
	if err != nil {
		return err
	} else if int64(info.State.Msgs)+int64(n) > info.Config.MaxMsgs {
		return ErrFull
	}
	return q.storageRoom(ctx)
}

func (q *Queue) storageRoom(ctx context.Context) error {
	for _, name := range []string{recordStream, objectStream} {
		info, err := q.info(ctx, name)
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
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTime)
	defer cancel()
	record.State = Queued
	if err := q.store(ctx, record, request); err != nil {
		return err
	}
	_, err := q.js.Publish(ctx, subjectPrefix+token(record.Language), []byte(record.ID))
	if err != nil {
		_ = q.records.Delete(ctx, record.ID) // or else they expire
		_ = q.records.Delete(ctx, record.ID+requestSuffix)
	}
	return orFull(err)
}

// Remember stores a job that was done without the queue.
func (q *Queue) Remember(ctx context.Context, record Record, request, result any) (err error) {
	ctx, cancel := context.WithTimeout(ctx, storeTime)
	defer cancel()
	if err = q.storageRoom(ctx); err == nil && record.State == Done {
		record.Result, err = q.pack(ctx, result)
	}
	if err != nil {
		return err
	}
	return q.store(ctx, record, request)
}

// orFull recognises a stream that is at one of its limits.
func orFull(err error) error {
	const storeFailed = 10077
	if api, ok := errors.AsType[*jetstream.APIError](err); ok && api.ErrorCode == storeFailed {
		switch api.Description {
		case "maximum messages exceeded", "maximum bytes exceeded":
			return ErrFull
		}
	}
	return err
}
