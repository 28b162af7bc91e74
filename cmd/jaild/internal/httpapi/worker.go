package httpapi

import (
	"context"
	"errors"
	"log/slog"

	"github.com/jail/jail/cmd/jaild/internal/engine"
	"github.com/jail/jail/cmd/jaild/internal/judge0"
	"github.com/jail/jail/cmd/jaild/internal/queue"
)

// A handler does the queue's jobs.
type handler struct{ *service }

func (s *service) work(ctx context.Context) (*queue.Worker, error) {
	languages := map[string]any{}
	for _, l := range s.engine.Languages() {
		languages[l.Name] = l
	}
	return s.queue.Work(ctx, languages, s.engine.Concurrency(), handler{s})
}

func (h handler) request(ctx context.Context, id string, into any) error {
	payload, err := h.queue.Request(ctx, id)
	if err != nil {
		return err
	}
	return h.queue.ReadPayload(ctx, payload, into)
}

func (h handler) Run(ctx context.Context, record queue.Record) (result any, err error) {
	t, err := newTask(record.Kind)
	if err == nil {
		err = h.request(ctx, record.ID, t)
	}
	if err == nil {
		var ran run
		result, ran, err = h.runHere(ctx, order{record.Kind, record.Language, t}, func() error { return nil })
		h.metrics.count(ran)
	}
	if _, ok := errors.AsType[engine.Invalid](err); ok {
		err = queue.Refuse(err)
	}
	return result, err
}

func (h handler) Outdated(err error) { h.halt(err) }

func (h handler) Finished(ctx context.Context, record queue.Record) {
	slog.Info("job", "kind", record.Kind, "language", record.Language, "state", record.State, "took", record.FinishedAt.Sub(record.CreatedAt))
	if !record.Notify {
		return
	}
	view := judge0.View{Record: record}
	err := h.request(ctx, record.ID, &view.Submission)
	if err == nil && record.State == queue.Done {
		err = h.queue.ReadPayload(ctx, record.Result, &view.Outcome)
	}
	if err == nil && view.Submission.HasCallback() {
		err = judge0.CallBack(ctx, h.engine.Rules().CallbackHosts, &view)
	}
	if err != nil {
		slog.Warn("a callback failed", "id", record.ID, "error", err)
	}
}
