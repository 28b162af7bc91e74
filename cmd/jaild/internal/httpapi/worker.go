package httpapi

import (
	"context"
	"errors"
	"log/slog"
	"time"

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
	held := s.options.Engine.Concurrency
	if !s.sharesQueue() {
		// A job has to be waiting already when a slot falls free, or a later request that
		// skips the queue would get it. No other worker could take the job meanwhile.
		held *= 2
	}
	return s.queue.Work(ctx, languages, held, jobHandler{s, newCallbackLimits(s.memory)})
}

func (h jobHandler) Admit(ctx context.Context, since time.Time) (release func(), err error) {
	h.jobsAhead.Add(1)
	defer h.jobsAhead.Add(-1)
	return h.slots.release, h.slots.acquire(ctx, since)
}

func (h jobHandler) Run(ctx context.Context, record queue.Record) (any, error) {
	j, err := newJob(record.Kind)
	if err != nil {
		return nil, err
	}
	request, err := h.queue.Request(ctx, record.ID)
	if err != nil {
		return nil, err
	}
	memory := &reservation{budget: h.memory}
	defer func() { context.AfterFunc(ctx, memory.release) }() // ctx ends once the result is stored
	// Only the request tells how much its result can take, so this begins with the most.
	if err := memory.await(ctx, request.Bytes*copiesInMemory+largestResult(h.engine.Rules())); err != nil {
		return nil, err
	}
	if err := h.queue.ReadPayload(ctx, request, j); err != nil {
		return nil, err
	}
	needs, err := h.footprintOf(ctx, j)
	if err != nil {
		return nil, asRefusal(err)
	}
	if request, ok := j.(*engine.Judge); ok {
		log := new(verdictLog)
		request.Progress = log.add
		defer h.queue.ShareProgress(record.ID, func(index int) any { return log.from(index) })()
	}
	memory.settle(request.Bytes*copiesInMemory + needs.Result)
	result, err := h.runHere(ctx, j, needs)
	memory.settle(resultSize(result))
	return result, asRefusal(err)
}

// asRefusal keeps a job from being run again if the request is at fault.
func asRefusal(err error) error {
	if _, invalid := errors.AsType[engine.Invalid](err); invalid {
		return queue.Refuse(err)
	}
	return err
}

func (h jobHandler) Outdated(err error) { h.stopWithError(err) }

func (h jobHandler) Finished(ctx context.Context, record queue.Record) error {
	slog.Info("job", "kind", record.Kind, "language", record.Language, "state", record.State, "took", record.FinishedAt.Sub(record.CreatedAt))
	if !record.Notify {
		return nil
	}
	return h.callBack(ctx, record)
}
