package httpapi

import (
	"context"
	"errors"
	"log/slog"

	"github.com/jail/jail/cmd/jaild/internal/engine"
	"github.com/jail/jail/cmd/jaild/internal/queue"
)

// A jobHandler is the [queue.Handler] that runs jobs on this machine's engine.
type jobHandler struct {
	*service
	callbacks callbackLimits
}

func (s *service) startWorker(ctx context.Context) (*queue.Worker, error) {
	languages := map[string]any{}
	for _, l := range s.engine.Languages() {
		languages[l.Name] = l
	}
	return s.queue.Work(ctx, languages, s.options.Engine.Concurrency, jobHandler{s, newCallbackLimits()})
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

func (h jobHandler) Finished(ctx context.Context, record queue.Record) error {
	slog.Info("job", "kind", record.Kind, "language", record.Language, "state", record.State, "took", record.FinishedAt.Sub(record.CreatedAt))
	if !record.Notify {
		return nil
	}
	return h.callBack(ctx, record)
}
