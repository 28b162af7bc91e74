package queue

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Settings bound a queue. All are required.
type Settings struct {
	// Length counts the jobs that wait or run.
	Length int
	// Keep is how long a job and its result last.
	Keep time.Duration
	// Storage is in bytes, half for small records and half for large ones.
	Storage int64
	// Replicas is the number of copies in a NATS cluster.
	Replicas int
}

// Create sets up the queue, or changes the settings of the one that is there.
func (q *Queue) Create(ctx context.Context, s Settings) error {
	if err := q.checkSettings(ctx, s); err != nil {
		return err
	}
	stream, err := q.js.CreateOrUpdateStream(ctx, jetstream.StreamConfig{
		Name: streamName, Subjects: []string{subjectPrefix + "*"}, Retention: jetstream.WorkQueuePolicy,
		MaxMsgs: int64(s.Length), Discard: jetstream.DiscardNew, MaxAge: s.Keep, Replicas: s.Replicas,
		Metadata: map[string]string{formatKey: strconv.Itoa(format)},
	})
	if err == nil {
		err = checkStream(stream.CachedInfo())
	}
	if err == nil {
		q.records, err = q.js.CreateOrUpdateKeyValue(ctx, jetstream.KeyValueConfig{
			Bucket: recordBucket, TTL: s.Keep, MaxBytes: s.Storage / 2, Replicas: s.Replicas,
		})
	}
	if err == nil {
		q.objects, err = q.js.CreateOrUpdateObjectStore(ctx, jetstream.ObjectStoreConfig{
			Bucket: objectBucket, TTL: s.Keep, MaxBytes: s.Storage / 2, Replicas: s.Replicas,
		})
	}
	if err != nil {
		return fmt.Errorf("set up the queue: %w", err)
	}
	return nil
}

// checkSettings refuses a newer queue, and a Storage that would leave no room for
// the results of the jobs that have been accepted.
func (q *Queue) checkSettings(ctx context.Context, s Settings) error {
	for _, name := range []string{streamName, recordStream, objectStream} {
		info, err := q.streamInfo(ctx, name)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			continue
		} else if err != nil {
			return fmt.Errorf("open the queue: %w", err)
		}
		if found, marked := info.Config.Metadata[formatKey]; marked {
			if err := checkFormat("the queue", found); err != nil {
				return err
			}
		}
		if held := info.State.Bytes; name != streamName && held > uint64(s.Storage/2) {
			return fmt.Errorf("the stored jobs do not fit in --storage: give --storage %dm or more until they have expired", 2*held>>20+1)
		}
	}
	return nil
}

// Open uses the queue that [Queue.Create] has set up, and changes none of its settings.
func (q *Queue) Open(ctx context.Context) error {
	info, err := q.streamInfo(ctx, streamName)
	if err == nil {
		err = checkStream(info)
	}
	if err == nil {
		q.objects, err = q.js.ObjectStore(ctx, objectBucket)
	}
	if err == nil {
		q.records, err = q.js.KeyValue(ctx, recordBucket)
	}
	if errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, jetstream.ErrBucketNotFound) {
		return ErrNotSetUp
	} else if err != nil {
		return fmt.Errorf("open the queue: %w", err)
	}
	return nil
}
