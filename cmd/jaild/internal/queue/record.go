package queue

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/jail/jail/internal/jsonenc"
	"github.com/jail/jail/nsjail"
)

// A State is how far a job has come.
type State string

// The states. All but the first two are final.
const (
	Queued   State = "queued"
	Running  State = "running"
	Done     State = "done"     // it has a result, however the program ended
	Refused  State = "refused"  // the request is at fault
	Failed   State = "failed"   // the service is at fault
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
	// Notify is true while a callback is owed, to be sent once the job is final.
	// CallbackURL is empty for a submission of Judge0's, whose request has it.
	Notify      bool   `json:"notify,omitempty"`
	CallbackURL string `json:"callback_url,omitempty"`
	// Runs counts the runs that have begun, without those that an orderly stop or an
	// outage cut short. JetStream's count of deliveries cannot tell them apart.
	Runs int `json:"runs,omitempty"`
	// FinishedAt is zero until the state is final.
	CreatedAt  time.Time `json:"created_at"`
	FinishedAt time.Time `json:"finished_at,omitzero"`
	// Result is zero unless the job is Done, and Message is empty if it is.
	Result  Payload `json:"result,omitzero"`
	Message string  `json:"message,omitempty"`
	// Overloaded is true if the job is Failed because the host spoiled its last run.
	Overloaded bool `json:"overloaded,omitempty"`
}

// OverloadedMessage is what a client is told in place of an [nsjail.ErrOverloaded].
const OverloadedMessage = "the host is short of CPU time or memory, which is no fault of the submitted code: try again later"

// Fail marks a job that has used up its runs. The cause's own text is kept from
// clients, since it can describe the host.
func (r *Record) Fail(cause error) {
	r.State, r.Message = Failed, fmt.Sprintf("the job failed %d times; the worker's log has the cause", MaxRuns)
	if errors.Is(cause, nsjail.ErrOverloaded) {
		r.Overloaded, r.Message = true, OverloadedMessage
	} else if errors.Is(cause, ErrFull) {
		r.Message = "the job ran, but the storage has no room for its result"
	}
}

// NewRecord gives a new job its id. Whoever knows the id can read the job, so it is random.
func NewRecord(kind, language string) Record {
	return Record{Format: formatWithoutProblems, ID: uuid.NewString(), Kind: kind, Language: language, CreatedAt: time.Now().UTC()}
}

// RequireProblems keeps a new job from being run by a release that stores no problems.
func (r *Record) RequireProblems() { r.Format = format }

type storedRequest struct {
	Format  int     `json:"format"`
	Request Payload `json:"request"`
}

func (q *Queue) store(ctx context.Context, record Record, request any) error {
	payload, err := q.writePayload(ctx, record, request)
	if err != nil {
		return err
	}
	if err := q.write(ctx, record.ID+requestSuffix, storedRequest{record.Format, payload}, 0); err != nil {
		return err
	}
	return q.write(ctx, record.ID, record, 0)
}

// write succeeds only while the key has that revision. Zero is a new key.
func (q *Queue) write(ctx context.Context, key string, value any, revision uint64) error {
	data, err := jsonenc.Line(value)
	if err != nil {
		return err
	}
	return q.updateKey(ctx, key, data, revision)
}

func (q *Queue) read(ctx context.Context, id, suffix string, into any) (*server.StoredMsg, error) {
	if parsed, err := uuid.Parse(id); err != nil || parsed.String() != id {
		return nil, ErrNotFound
	}
	stored, err := q.getKey(ctx, id+suffix)
	if err != nil {
		return nil, err
	}
	return stored, decodeRecord(stored.Data, into)
}

// Record returns a job's record. The id need not be trusted.
func (q *Queue) Record(ctx context.Context, id string) (record Record, err error) {
	stored, err := q.read(ctx, id, "", &record)
	if err == nil && record.pending() {
		q.requeueIfLost(ctx, record, stored)
	}
	return record, err
}

// Request returns what was submitted.
func (q *Queue) Request(ctx context.Context, id string) (Payload, error) {
	var stored storedRequest
	_, err := q.read(ctx, id, requestSuffix, &stored)
	return stored.Request, err
}

// setState is update for the fields that go with a state.
func (q *Queue) setState(ctx context.Context, id string, state State, result Payload, message string) (Record, error) {
	return q.update(ctx, id, func(r *Record) { r.State, r.Result, r.Message = state, result, message })
}

// update changes a job's record unless it is final, and returns the record as it
// then is. It starts again if another process changes the record first.
func (q *Queue) update(ctx context.Context, id string, change func(*Record)) (Record, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	for {
		var record Record
		stored, err := q.read(ctx, id, "", &record)
		if err != nil || record.State.Final() {
			return record, err
		}
		change(&record)
		if record.State.Final() {
			record.FinishedAt = time.Now().UTC()
		}
		err = q.write(ctx, id, record, stored.Sequence)
		if !errors.Is(err, jetstream.ErrKeyRevisionMismatch) {
			return record, err
		}
	}
}

// markNotified notes that a final job owes no callback any more.
func (q *Queue) markNotified(ctx context.Context, id string) error {
	var record Record
	stored, err := q.read(ctx, id, "", &record)
	if err != nil {
		return err
	}
	record.Notify, record.CallbackURL = false, ""
	return q.write(ctx, id, record, stored.Sequence)
}
