package service

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/jail/jail/internal/engine"
	"github.com/jail/jail/internal/judge0"
	"github.com/jail/jail/internal/queue"
)

// The kinds of job, as records store them.
const (
	kindExecute = "execute"
	kindJudge   = "judge"
	kindCall    = "call"
	kindJudge0  = "judge0"
)

// A task is a request of any kind.
type task interface {
	Run(context.Context, *engine.Engine) (result any, status string, err error)
}

func newTask(kind string) (task, error) {
	switch kind {
	case kindExecute:
		return new(engine.Execute), nil
	case kindJudge:
		return new(engine.Judge), nil
	case kindCall:
		return new(engine.Call), nil
	case kindJudge0:
		return new(judge0.Submission), nil
	}
	return nil, fmt.Errorf("this jaild knows no job of kind %q", kind)
}

// runHere waits for a turn and runs a task on this machine. admit may refuse the turn.
func (s *service) runHere(ctx context.Context, record queue.Record, t task, admit func() error) (any, error) {
	s.metrics.waiting.Inc()
	release, err := s.engine.Acquire(ctx)
	s.metrics.waiting.Dec()
	if err != nil {
		return nil, err
	}
	defer release()
	if err := admit(); err != nil {
		return nil, err
	}
	s.metrics.running.Inc()
	defer s.metrics.running.Dec()
	result, status, err := t.Run(ctx, s.engine)
	if ctx.Err() != nil {
		status, err = "canceled", ctx.Err()
	} else if err != nil {
		status, err = "error", engine.Blame(err)
	}
	s.metrics.jobs.WithLabelValues(record.Kind, record.Language, status).Inc()
	return result, err
}

// runsHere reports whether a request that waits can skip the queue.
func (s *service) runsHere() bool { return s.options.NATS == "" }

// room is asked before a body is read, where it can be.
func (s *service) room(ctx context.Context, jobs int) error {
	if !s.queue.Connected() {
		return errNoQueue
	}
	return s.queue.Room(ctx, jobs)
}

// runQueued queues a task and returns its final record.
func (s *service) runQueued(ctx context.Context, record queue.Record, t task) (queue.Record, error) {
	if err := s.room(ctx, 1); err != nil {
		return record, err
	} else if err := s.queue.Submit(ctx, record, t); err != nil {
		return record, err
	}
	return s.queue.Await(ctx, record.ID)
}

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
	return h.queue.Unpack(ctx, payload, into)
}

func (h handler) Run(ctx context.Context, record queue.Record) (result any, err error) {
	t, err := newTask(record.Kind)
	if err == nil {
		err = h.request(ctx, record.ID, t)
	}
	if err == nil {
		result, err = h.runHere(ctx, record, t, func() error { return nil })
	}
	if _, ok := errors.AsType[engine.Invalid](err); ok {
		err = queue.Refuse(err)
	}
	return result, err
}

func (h handler) Answered(ctx context.Context, record queue.Record) {
	slog.Info("job", "kind", record.Kind, "language", record.Language, "state", record.State, "took", record.FinishedAt.Sub(record.CreatedAt))
	if !record.Notify {
		return
	}
	view := judge0.View{Record: record}
	err := h.request(ctx, record.ID, &view.Submission)
	if err == nil && record.State == queue.Done {
		err = h.queue.Unpack(ctx, record.Result, &view.Outcome)
	}
	if err == nil && view.Submission.HasCallback() {
		err = h.options.Rules.CallBack(ctx, &view)
	}
	if err != nil {
		slog.Warn("a callback failed", "id", record.ID, "error", err)
	}
}
