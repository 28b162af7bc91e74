package queue

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// evictKey is "true" in the stream's metadata if [Settings.Evict] is set, so that
// all servers and workers follow it.
const evictKey = "jail_evict"

// minKeep is how long a result lasts at least, so that a client that waits can read it.
const minKeep = 2 * time.Second

var errStorageFull = fmt.Errorf("%w: its storage is taken until results expire or are deleted", ErrFull)

// checkStorage returns [ErrFull] unless there is storage for new jobs. With
// [Settings.Evict], it removes old jobs to make room.
func (q *Queue) checkStorage(ctx context.Context) error {
	for _, name := range []string{recordStream, objectStream} {
		full, err := q.isFull(ctx, name)
		if err == nil && full {
			err = q.makeRoom(ctx, name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// isFull keeps the last quarter of a stream for the results of accepted jobs.
func (q *Queue) isFull(ctx context.Context, name string) (bool, error) {
	info, err := q.streamInfo(ctx, name)
	return err == nil && int64(info.State.Bytes) > info.Config.MaxBytes/4*3, err
}

// checkRoomBesideRecords keeps payloads out of the last eighth of the records' stream. A
// record grows as its job goes on, so in a full stream no job could end, or be canceled.
func (q *Queue) checkRoomBesideRecords(ctx context.Context, size int64) error {
	info, err := q.streamInfo(ctx, recordStream)
	if err == nil && int64(info.State.Bytes)+size > info.Config.MaxBytes/8*7 {
		return errStorageFull
	}
	return err
}

// An evictor remembers how far the search for old jobs has come. It never has to go
// back, because a record that changes moves to the end of its stream.
type evictor struct {
	mu      sync.Mutex
	created time.Time         // of the records' stream, whose numbers start again if it is made anew
	next    map[string]uint64 // by the stream that needs room
}

// makeRoom removes jobs from a full stream, in the order in which they ended.
func (q *Queue) makeRoom(ctx context.Context, name string) error {
	info, err := q.streamInfo(ctx, streamName)
	if err != nil {
		return err
	} else if info.Config.Metadata[evictKey] != "true" {
		return errStorageFull
	}
	e := q.evictor
	e.mu.Lock()
	defer e.mu.Unlock()
	for {
		if full, err := q.isFull(ctx, name); !full {
			return err
		}
		if err := q.evictOne(ctx, e, name); err != nil {
			return err
		}
	}
}

// evictOne removes the oldest job that is final, owes no callback and takes room in
// the named stream.
func (q *Queue) evictOne(ctx context.Context, e *evictor, name string) error {
	records, err := q.streamInfo(ctx, recordStream)
	if err != nil {
		return err
	}
	if !records.Created.Equal(e.created) {
		e.created, e.next = records.Created, map[string]uint64{}
	}
	for {
		message, err := q.askLeader(ctx, recordStream, server.JSApiMsgGetRequest{Seq: e.next[name], NextFor: keyPrefix + "*"})
		if errors.Is(err, ErrNotFound) || err == nil && time.Since(message.Time) < minKeep {
			return errStorageFull
		} else if err != nil {
			return err
		}
		var record Record
		// What cannot be decoded is the marker of a deleted key, or of a later format.
		evict := decodeRecord(message.Data, &record) == nil && record.State.Final() && !record.owesCallback()
		if evict && name == objectStream {
			if evict, err = q.hasLargePayload(ctx, record); err != nil {
				return err
			}
		}
		if evict {
			slog.Debug("an old job gives way", "kind", record.Kind, "finished", record.FinishedAt)
			return q.Remove(ctx, record)
		}
		e.next[name] = message.Sequence + 1
	}
}

// owesCallback is false for format 1, whose writers left Notify set for good.
func (r *Record) owesCallback() bool { return r.Notify && r.Format > 1 }

func (q *Queue) hasLargePayload(ctx context.Context, record Record) (bool, error) {
	request, err := q.Request(ctx, record.ID)
	if errors.Is(err, ErrNotFound) {
		err = nil
	}
	return request.isLarge() || record.Result.isLarge(), err
}
