package queue

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Settings bound a queue. All but Evict are required.
type Settings struct {
	// Length counts the jobs that wait or run.
	Length int
	// Keep is how long a job and its result last.
	Keep time.Duration
	// Storage is in bytes, half for small records and half for large ones.
	Storage int64
	// ProblemStorage is in bytes, for all problems together.
	ProblemStorage int64
	// Replicas is the number of copies in a NATS cluster.
	Replicas int
	// Evict lets the jobs that ended first give way when the storage is full.
	Evict bool
}

// Create sets up the queue, or changes the settings of the one that is there. From then
// on it is set up again whenever NATS has lost it.
func (q *Queue) Create(ctx context.Context, s Settings) error {
	if err := q.checkJetStream(ctx); err != nil {
		return err
	}
	if err := q.checkSettings(ctx, s); err != nil {
		return err
	}
	hasProblems, err := q.hasProblemStore(ctx)
	if err != nil {
		return fmt.Errorf("open the queue: %w", explain(err))
	}
	wanted := streams
	q.monitor.format.Store(formatWithoutProblems)
	if hasProblems {
		wanted = allStreams
		q.monitor.format.Store(format)
	}
	if q.embedded != nil {
		if err := raiseDirFormat(q.embedded.dir, q.monitor.format.Load()); err != nil {
			return err
		}
	}
	for _, name := range wanted {
		if err := q.retryWrite(ctx, func(ctx context.Context) error { return q.createStream(ctx, name, s) }); err != nil {
			return fmt.Errorf("set up the queue: the stream %s: %w", name, explain(err))
		}
	}
	first := q.monitor.settings.Swap(&s) == nil
	if err := q.Open(ctx); err != nil {
		return err
	}
	if first {
		q.monitor.done.Go(func() { q.watchPending(q.monitor.ctx) })
		q.monitor.done.Go(func() { q.keepSweeping(q.monitor.ctx) })
	}
	return nil
}

func (q *Queue) createStream(ctx context.Context, name string, s Settings) (err error) {
	switch name {
	case streamName:
		_, err = q.js.CreateOrUpdateStream(ctx, jetstream.StreamConfig{
			Name: streamName, Subjects: []string{subjectPrefix + "*"}, Retention: jetstream.WorkQueuePolicy,
			MaxMsgs: int64(s.Length), Discard: jetstream.DiscardNew, MaxAge: s.Keep, Replicas: s.Replicas,
			Metadata: map[string]string{formatKey: strconv.Itoa(int(q.monitor.format.Load())), evictKey: strconv.FormatBool(s.Evict)},
		})
	case recordStream:
		_, err = q.js.CreateOrUpdateKeyValue(ctx, jetstream.KeyValueConfig{
			Bucket: recordBucket, TTL: s.Keep, MaxBytes: s.Storage / 2, Replicas: s.Replicas,
		})
	case objectStream:
		_, err = q.js.CreateOrUpdateObjectStore(ctx, jetstream.ObjectStoreConfig{
			Bucket: objectBucket, TTL: s.Keep, MaxBytes: s.Storage / 2, Replicas: s.Replicas,
		})
	case problemStream:
		_, err = q.js.CreateOrUpdateObjectStore(ctx, jetstream.ObjectStoreConfig{
			Bucket: problemBucket, MaxBytes: s.ProblemStorage, Replicas: s.Replicas,
		})
	}
	return err
}

// checkJetStream refuses a NATS without JetStream, which would otherwise be waited for.
func (q *Queue) checkJetStream(ctx context.Context) error {
	err := attempt(ctx, func(ctx context.Context) error {
		_, err := q.js.AccountInfo(ctx)
		return err
	})
	if errors.Is(err, jetstream.ErrJetStreamNotEnabled) || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount) {
		return fmt.Errorf("%w: start nats-server with --jetstream, and enable it for this account", err)
	}
	return nil
}

// checkSettings refuses a newer queue, a Storage that would leave no room for the results
// of the jobs that have been accepted, and a ProblemStorage that would make NATS drop problems.
func (q *Queue) checkSettings(ctx context.Context, s Settings) error {
	for _, name := range allStreams {
		info, err := q.streamInfo(ctx, name)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			continue
		} else if err != nil {
			return fmt.Errorf("open the queue: %w", explain(err))
		}
		if found, marked := info.Config.Metadata[formatKey]; marked {
			if err := checkFormat("the queue", found); err != nil {
				return err
			}
		}
		switch held := info.State.Bytes; {
		case name == problemStream && held > uint64(s.ProblemStorage):
			return fmt.Errorf("the stored problems do not fit in --problem-storage: give --problem-storage %dm or more until some are deleted", held>>20+1)
		case name != problemStream && name != streamName && held > uint64(s.Storage/2):
			return fmt.Errorf("the stored jobs do not fit in --storage: give --storage %dm or more until they have expired", 2*held>>20+1)
		}
	}
	return nil
}

// Open uses the queue that [Queue.Create] has set up, and changes none of its settings.
func (q *Queue) Open(ctx context.Context) error {
	if err := q.checkJetStream(ctx); err != nil {
		return err
	}
	info, err := q.streamInfo(ctx, streamName)
	if err == nil {
		err = checkStream(info)
	}
	if err == nil {
		err = q.retryRead(ctx, q.openBuckets)
	}
	if errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, jetstream.ErrBucketNotFound) {
		return ErrNotSetUp
	} else if err != nil {
		return fmt.Errorf("open the queue: %w", explain(err))
	}
	q.monitor.replicated.Store(info.Config.Replicas > 1)
	q.monitor.start(q.check)
	return nil
}

// openBuckets makes handles that hold only names, so they outlast a NATS that is emptied.
func (q *Queue) openBuckets(ctx context.Context) (err error) {
	q.payloads, err = q.js.Stream(ctx, objectStream)
	if err == nil {
		q.records, err = q.js.KeyValue(ctx, recordBucket)
	}
	return err
}
