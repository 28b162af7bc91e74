package httpapi

import (
	"context"
	"encoding/json"
	"log/slog"
	"time"

	"github.com/jail/jail/cmd/jaild/internal/jsonparts"
	"github.com/jail/jail/cmd/jaild/internal/judge0"
	"github.com/jail/jail/cmd/jaild/internal/queue"
)

// readPayload reads a stored payload within the memory budget.
func (c *requestContext) readPayload(payload queue.Payload, into any) error {
	if err := c.reserveResult(payload.Bytes * copiesInMemory); err != nil {
		return err
	}
	return c.queue.ReadPayload(c.ctx, payload, into)
}

// readResult reads a job's result. It leaves into as it is for a job that has none.
func (c *requestContext) readResult(record queue.Record, into any) error {
	if record.State != queue.Done {
		return nil
	}
	return c.readPayload(record.Result, into)
}

// readText reads a result that is only to be passed on, within the memory budget.
func (c *requestContext) readText(payload queue.Payload) (*jsonparts.Text, error) {
	if err := c.reserveResult(payload.TextSize()); err != nil {
		return nil, err
	}
	return c.queue.ReadText(c.ctx, payload)
}

// resultAs returns a job's result as its type, whether it ran here or came through the queue.
func resultAs[T any](c *requestContext, result any) (value T, err error) {
	text, wasStored := result.(*jsonparts.Text)
	if !wasStored {
		return result.(T), nil
	}
	if err := c.reserveResult(text.Len() * (copiesInMemory - 1)); err != nil {
		return value, err
	}
	data, err := text.MarshalJSON()
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	return value, err
}

// reserveResult makes room for something stored.
func (c *requestContext) reserveResult(bytes int64) error {
	if c.memory.forResult() > 0 {
		return c.memory.grow(c.ctx, 0, min(bytes, c.memory.largest()))
	}
	ctx, cancel := context.WithTimeout(c.ctx, c.options.ClientTimeout)
	defer cancel()
	if c.memory.await(ctx, bytes) != nil {
		return errBusy
	}
	return nil
}

// The values of record's isJudge0.
const nativeAPI, judge0API = false, true

// record returns a job's record. Each API sees only its own jobs.
func (c *requestContext) record(id string, isJudge0 bool) (queue.Record, error) {
	if stored, ok := c.pendingStores.Load(id); ok {
		<-stored.(chan struct{})
	}
	if !c.queue.Connected() {
		return queue.Record{}, errNoQueue
	}
	record, err := c.queue.Record(c.ctx, id)
	if err == nil && (record.Kind == judge0.Kind) != isJudge0 {
		err = queue.ErrNotFound
	}
	return record, err
}

const (
	// storeDelay lets a client on this machine read its answer before the store
	// competes with it for a CPU.
	storeDelay       = time.Millisecond
	maxPendingStores = 64
)

// storeLater prepares to store a submission that skipped the queue. Storing adds much
// to a short run, so the caller calls begin only after it has answered, and the work
// goes on in the background. Until it is done, a request for the submission waits.
func (c *requestContext) storeLater(v *judge0.View) (begin func()) {
	stored := make(chan struct{})
	c.pendingStores.Store(v.Record.ID, stored)
	store := func() {
		defer close(stored)
		defer c.pendingStores.Delete(v.Record.ID)
		if err := c.queue.StoreFinished(context.Background(), v.Record, &v.Submission, v.Outcome); err != nil {
			slog.Warn("a submission was answered but not stored", "error", err)
		}
	}
	return func() {
		select {
		case c.storeSlots <- struct{}{}:
			memory := c.memory.detach()
			time.AfterFunc(storeDelay, func() {
				store()
				memory.release()
				<-c.storeSlots
			})
		default: // the store cannot keep up, so make this connection wait for it
			store()
		}
	}
}

// awaitStores returns once every submission that was answered is stored.
func (s *service) awaitStores() {
	for range cap(s.storeSlots) {
		s.storeSlots <- struct{}{}
	}
}
