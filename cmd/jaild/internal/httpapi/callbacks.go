package httpapi

import (
	"context"
	"errors"
	"log/slog"

	"golang.org/x/sync/semaphore"

	"github.com/jail/jail/cmd/jaild/internal/callback"
	"github.com/jail/jail/cmd/jaild/internal/judge0"
	"github.com/jail/jail/cmd/jaild/internal/queue"
)

// A worker sends maxCallbacks at a time, which share callbackMemory of the budget. Small ones do not
// draw on that memory, so that they never wait behind large ones.
const (
	maxCallbacks   = 128
	callbackMemory = 64 << 20
	smallCallback  = 128 << 10
)

// callbackLimits bound the callbacks that are being sent. The others wait in the queue.
type callbackLimits struct {
	count, memory *semaphore.Weighted
	budget        *budget
}

func newCallbackLimits(b *budget) callbackLimits {
	return callbackLimits{semaphore.NewWeighted(maxCallbacks), semaphore.NewWeighted(callbackMemory), b}
}

// acquire waits for the turn of a callback that needs that much memory.
func (l callbackLimits) acquire(ctx context.Context, bytes int64) (release func(), err error) {
	bytes = min(bytes, callbackMemory)
	if bytes <= smallCallback {
		return func() { l.count.Release(1) }, l.count.Acquire(ctx, 1)
	}
	if err := l.memory.Acquire(ctx, bytes); err != nil {
		return nil, err
	}
	if err := l.count.Acquire(ctx, 1); err != nil {
		l.memory.Release(bytes)
		return nil, err
	}
	counted := &reservation{budget: l.budget}
	release = func() {
		counted.release()
		l.count.Release(1)
		l.memory.Release(bytes)
	}
	if err := counted.await(ctx, bytes); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// callBack sends a job's callback. It returns an error only if the callback is still
// owed, because this process is stopping or the queue could not be read.
func (h jobHandler) callBack(ctx context.Context, record queue.Record) error {
	send := h.sendJob
	if record.Kind == judge0.Kind {
		send = h.sendSubmission
	}
	err := send(ctx, record)
	if err == nil || ctx.Err() != nil || errors.Is(err, queue.ErrUnavailable) {
		return err
	}
	slog.Warn("a callback failed", "id", record.ID, "error", err)
	return nil
}

// sendJob sends what GET /v1/jobs/ID answers.
func (h jobHandler) sendJob(ctx context.Context, record queue.Record) error {
	release, err := h.callbacks.acquire(ctx, record.Result.TextSize())
	if err != nil {
		return err
	}
	defer release()
	state := stateOf(record)
	if record.State == queue.Done {
		if state.Result, err = h.queue.ReadText(ctx, record.Result); err != nil {
			return err
		}
	}
	return callback.Send(ctx, h.engine.Rules().CallbackHosts, record.CallbackURL, state)
}

// sendSubmission sends what Judge0 does: the default fields, in base64.
func (h jobHandler) sendSubmission(ctx context.Context, record queue.Record) error {
	request, err := h.queue.Request(ctx, record.ID)
	if err != nil {
		return err
	}
	release, err := h.callbacks.acquire(ctx, (request.Bytes+record.Result.Bytes)*copiesInMemory)
	if err != nil {
		return err
	}
	defer release()
	view := judge0.View{Record: record}
	if err := h.queue.ReadPayload(ctx, request, &view.Submission); err != nil || !view.Submission.HasCallback() {
		return err
	}
	if record.State == queue.Done {
		if err := h.queue.ReadPayload(ctx, record.Result, &view.Outcome); err != nil {
			return err
		}
	}
	object, _ := view.Render(judge0.DefaultFields, true) // with base64 it cannot fail
	return callback.Send(ctx, h.engine.Rules().CallbackHosts, *view.Submission.CallbackURL, object)
}
