package queue

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
)

// Only format 1 has objects. They have the layout of JetStream's object store: chunks, and then a description.
// The client library's Put and Get are not used, because they ask any replica, even one
// that lags or has stopped, and start from the beginning after one lost message.

func objectSubject(name string) string {
	return objectPrefix + base64.URLEncoding.EncodeToString([]byte(name))
}

// writeObject stores data under a name that has not been used, and can be part of a subject.
func (q *Queue) writeObject(ctx context.Context, name string, data []byte) (err error) {
	if err := cmp.Or(q.monitor.writeError(), q.checkDisk(len(data))); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			q.cleanUp(func(ctx context.Context) error { return q.purge(ctx, objectStream, chunkPrefix+name) })
		}
	}()
	digest := sha256.New()
	info := jetstream.ObjectInfo{
		ObjectMeta: jetstream.ObjectMeta{Name: name}, Bucket: objectBucket, NUID: name, Size: uint64(len(data)), ModTime: time.Now().UTC(),
	}
	for chunk := range slices.Chunk(data, chunkSize) {
		digest.Write(chunk)
		info.Chunks++
		if err := q.publish(ctx, chunkPrefix+name, fmt.Sprint(name, "/", info.Chunks), chunk); err != nil {
			return err
		}
	}
	info.Digest = jetstream.GetObjectDigestValue(digest)
	description, err := json.Marshal(info)
	if err != nil {
		return err
	}
	return q.publish(ctx, objectSubject(name), name, description)
}

// describeObject returns what writeObject stores last, or [ErrNotFound].
func (q *Queue) describeObject(ctx context.Context, name string) (info jetstream.ObjectInfo, err error) {
	description, err := q.getMessage(ctx, objectStream, server.JSApiMsgGetRequest{LastFor: objectSubject(name)})
	if err != nil {
		return info, err
	}
	if err := json.Unmarshal(description.Data, &info); err != nil {
		return info, fmt.Errorf("a stored object is damaged: %w", err)
	} else if info.Deleted {
		return info, ErrNotFound
	}
	return info, nil
}

// removeObject frees an object, if it exists.
func (q *Queue) removeObject(ctx context.Context, name string) error {
	info, err := q.describeObject(ctx, name)
	if errors.Is(err, ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	if err := q.purge(ctx, objectStream, chunkPrefix+info.NUID); err != nil {
		return err
	}
	return q.purge(ctx, objectStream, objectSubject(name))
}

// readObject copies an object to a writer, or returns [ErrNotFound].
func (q *Queue) readObject(ctx context.Context, name string, to io.Writer) error {
	info, err := q.describeObject(ctx, name)
	if err != nil {
		return err
	}
	digest := sha256.New()
	next := server.JSApiMsgGetRequest{NextFor: chunkPrefix + info.NUID}
	for range info.Chunks {
		chunk, err := q.getMessage(ctx, objectStream, next)
		if err != nil {
			return err
		}
		if _, err := io.MultiWriter(to, digest).Write(chunk.Data); err != nil {
			return err
		}
		next.Seq = chunk.Sequence + 1
	}
	if jetstream.GetObjectDigestValue(digest) != info.Digest {
		return errors.New("a stored object is damaged: its digest does not match")
	}
	return nil
}
