package httpapi

import (
	"context"
	"log/slog"
	"time"

	"github.com/jail/jail/cmd/jaild/internal/judge0"
	"github.com/jail/jail/cmd/jaild/internal/queue"
)

// load reads a stored payload within the budget.
func (x *exchange) load(payload queue.Payload, into any) error {
	if err := x.memory.take(min(payload.Bytes*copies, x.memory.limit/2)); err != nil {
		return err
	}
	return x.queue.ReadPayload(x.ctx, payload, into)
}

// record returns a job of one API, which the other does not see.
func (x *exchange) record(id string, ofJudge0 bool) (queue.Record, error) {
	if stored, ok := x.storing.Load(id); ok {
		<-stored.(chan struct{})
	}
	if !x.queue.Connected() {
		return queue.Record{}, errNoQueue
	}
	record, err := x.queue.Record(x.ctx, id)
	if err == nil && (record.Kind == kindJudge0) != ofJudge0 {
		err = queue.ErrNotFound
	}
	return record, err
}

const (
	// courtesy lets a client on this machine take its answer before the store takes the CPUs.
	courtesy   = time.Millisecond
	maxBacklog = 64
)

// storeLater keeps a submission that skipped the queue. That takes longer than a
// short run, so it is begun only once the answer is out, and leaves the connection
// free for the next request. Until it is done, a request for the submission waits.
func (x *exchange) storeLater(v *judge0.View) (begin func()) {
	stored := make(chan struct{})
	x.storing.Store(v.Record.ID, stored)
	store := func() {
		defer close(stored)
		defer x.storing.Delete(v.Record.ID)
		if err := x.queue.StoreFinished(context.Background(), v.Record, &v.Submission, v.Outcome); err != nil {
			slog.Warn("a submission was answered but not stored", "error", err)
		}
	}
	return func() {
		select {
		case x.backlog <- struct{}{}:
			memory := x.memory.handOver()
			time.AfterFunc(courtesy, func() {
				store()
				memory.release()
				<-x.backlog
			})
		default: // the store cannot keep up, so the client's next request waits after all
			store()
		}
	}
}

// awaitStores returns once every submission that was answered is stored.
func (s *service) awaitStores() {
	for range cap(s.backlog) {
		s.backlog <- struct{}{}
	}
}
