package queue

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go/jetstream"
)

// A State is how far a job has come.
type State string

// The states. All but the first two are final.
const (
	Queued   State = "queued"
	Running  State = "running"
	Done     State = "done"     // it has a result, whatever the program's fate
	Refused  State = "refused"  // the request is at fault
	Failed   State = "failed"   // the service is
	Canceled State = "canceled" // nobody waits for it any more
)

// Final reports whether the state will never change.
func (s State) Final() bool { return s != Queued && s != Running }

// A Record is what is known of a job.
type Record struct {
	Format   int    `json:"format"`
	ID       string `json:"id"`
	Kind     string `json:"kind"`
	Language string `json:"language"`
	State    State  `json:"state"`
	// Notify is true if the request names somebody to tell of the end.
	Notify bool `json:"notify,omitempty"`
	// FinishedAt is zero until the state is final.
	CreatedAt  time.Time `json:"created_at"`
	FinishedAt time.Time `json:"finished_at,omitzero"`
	// Result is zero unless the job is Done, and Message is empty if it is.
	Result  Payload `json:"result,omitzero"`
	Message string  `json:"message,omitempty"`

	revision uint64
}

// NewRecord names a job. Whoever knows the id can read the job, so it is random.
func NewRecord(kind, language string) Record {
	return Record{Format: format, ID: uuid.NewString(), Kind: kind, Language: language, CreatedAt: time.Now().UTC()}
}

type storedRequest struct {
	Format  int     `json:"format"`
	Request Payload `json:"request"`
}

func (q *Queue) store(ctx context.Context, record Record, request any) error {
	payload, err := q.pack(ctx, request)
	if err != nil {
		return err
	}
	if err := q.write(ctx, record.ID+requestSuffix, storedRequest{format, payload}, 0); err != nil {
		return err
	}
	return q.write(ctx, record.ID, record, 0)
}

// write succeeds only while the key has that revision. Zero is a new key.
func (q *Queue) write(ctx context.Context, key string, value any, revision uint64) error {
	data, err := Encode(value)
	if err == nil {
		_, err = q.records.Update(ctx, key, data, revision)
	}
	return orFull(err)
}

func (q *Queue) read(ctx context.Context, id, suffix string, into any) (revision uint64, err error) {
	if parsed, err := uuid.Parse(id); err != nil || parsed.String() != id {
		return 0, ErrNotFound
	}
	entry, err := q.records.Get(ctx, id+suffix)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return 0, ErrNotFound
	} else if err != nil {
		return 0, err
	}
	return entry.Revision(), decode(entry.Value(), into)
}

// Record returns a job's record. The id need not be trusted.
func (q *Queue) Record(ctx context.Context, id string) (record Record, err error) {
	revision, err := q.read(ctx, id, "", &record)
	record.revision = revision
	return record, err
}

// Request returns what was submitted.
func (q *Queue) Request(ctx context.Context, id string) (Payload, error) {
	var stored storedRequest
	_, err := q.read(ctx, id, requestSuffix, &stored)
	return stored.Request, err
}

// advance moves a job to a state unless it is in a final one, and returns the
// record as it then is.
func (q *Queue) advance(ctx context.Context, id string, state State, result Payload, message string) (Record, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTime)
	defer cancel()
	for {
		record, err := q.Record(ctx, id)
		if err != nil || record.State.Final() {
			return record, err
		}
		if record.State, record.Result, record.Message = state, result, message; state.Final() {
			record.FinishedAt = time.Now().UTC()
		}
		if err := q.write(ctx, id, record, record.revision); !outrun(err) {
			return record, err
		}
	}
}

// outrun reports whether somebody else changed the key first.
func outrun(err error) bool {
	const wrongSequence, wrongSequenceInCluster = 10071, 10164
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && (api.ErrorCode == wrongSequence || api.ErrorCode == wrongSequenceInCluster)
}

// Await returns a job's record once it is final. If ctx ends first, the job is canceled.
func (q *Queue) Await(ctx context.Context, id string) (record Record, err error) {
	defer func() {
		if err != nil {
			_, _ = q.advance(context.WithoutCancel(ctx), id, Canceled, Payload{}, "the client went away") // or else it runs for nobody
		}
	}()
	watcher, err := q.records.Watch(ctx, id)
	if err != nil {
		return record, err
	}
	defer func() {
		_ = watcher.Stop()
		go func() {
			for range watcher.Updates() { // it cannot end while an update is undelivered
			}
		}()
	}()
	for {
		select {
		case <-ctx.Done():
			return record, ctx.Err()
		case entry, open := <-watcher.Updates():
			if !open {
				return record, errors.Join(ctx.Err(), errors.New("the connection to NATS is closed"))
			} else if entry == nil {
				continue
			}
			if err := decode(entry.Value(), &record); err != nil || record.State.Final() {
				return record, err
			}
		case <-time.After(lease): // expiry is announced to nobody
			if now, err := q.Record(ctx, id); errors.Is(err, ErrNotFound) || now.State.Final() {
				return now, err
			}
		}
	}
}
