package httpapi

import (
	"context"
	"errors"
	"log/slog"

	"github.com/jail/jail/cmd/jaild/internal/callback"
	"github.com/jail/jail/cmd/jaild/internal/engine"
	"github.com/jail/jail/cmd/jaild/internal/judge0"
	"github.com/jail/jail/cmd/jaild/internal/queue"
)

// A jobHandler is the [queue.Handler] that runs jobs on this machine's engine.
type jobHandler struct{ *service }

func (s *service) startWorker(ctx context.Context) (*queue.Worker, error) {
	languages := map[string]any{}
	for _, l := range s.engine.Languages() {
		languages[l.Name] = l
	}
	return s.queue.Work(ctx, languages, s.options.Engine.Concurrency, jobHandler{s})
}

func (h jobHandler) readRequest(ctx context.Context, id string, into any) error {
	payload, err := h.queue.Request(ctx, id)
	if err != nil {
		return err
	}
	return h.queue.ReadPayload(ctx, payload, into)
}

func (h jobHandler) Run(ctx context.Context, record queue.Record) (any, error) {
	j, err := newJob(record.Kind)
	if err != nil {
		return nil, err
	}
	if err := h.readRequest(ctx, record.ID, j); err != nil {
		return nil, err
	}
	result, err := h.runHere(ctx, j, func() error { return nil })
	if _, invalid := errors.AsType[engine.Invalid](err); invalid {
		return nil, queue.Refuse(err)
	}
	return result, err
}

func (h jobHandler) Outdated(err error) { h.stopWithError(err) }

func (h jobHandler) Finished(ctx context.Context, record queue.Record) {
	slog.Info("job", "kind", record.Kind, "language", record.Language, "state", record.State, "took", record.FinishedAt.Sub(record.CreatedAt))
	if !record.Notify {
		return
	}
	view := judge0.View{Record: record}
	err := h.readRequest(ctx, record.ID, &view.Submission)
	if err == nil && record.State == queue.Done {
		err = h.queue.ReadPayload(ctx, record.Result, &view.Outcome)
	}
	if err == nil && view.Submission.HasCallback() {
		object, _ := view.Render(judge0.DefaultFields, true) // with base64 it cannot fail
		err = callback.Send(ctx, h.engine.Rules().CallbackHosts, *view.Submission.CallbackURL, object)
	}
	if err != nil {
		slog.Warn("a callback failed", "id", record.ID, "error", err)
	}
}
