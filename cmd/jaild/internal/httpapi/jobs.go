package httpapi

import (
	"context"
	"fmt"

	"github.com/jail/jail/cmd/jaild/internal/engine"
	"github.com/jail/jail/cmd/jaild/internal/judge0"
	"github.com/jail/jail/cmd/jaild/internal/queue"
	"github.com/jail/jail/nsjail"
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

// An order is a task that has been checked, so that its labels are the service's own.
type order struct {
	kind, language string
	task           task
}

// A run is an order's end, as the metrics count it. It is zero if nothing ran.
type run struct{ kind, language, status string }

// runHere waits for a turn and runs an order on this machine. admit may refuse the turn.
func (s *service) runHere(ctx context.Context, o order, admit func() error) (any, run, error) {
	s.metrics.waiting.Inc()
	release, err := s.engine.Acquire(ctx)
	s.metrics.waiting.Dec()
	if err != nil {
		return nil, run{}, err
	}
	defer release()
	if err := admit(); err != nil {
		return nil, run{}, err
	}
	result, status, err := o.task.Run(ctx, s.engine)
	if ctx.Err() != nil {
		status, err = string(nsjail.Canceled), ctx.Err()
	} else if err != nil {
		status, err = "error", engine.Classify(err)
	}
	return result, run{o.kind, o.language, status}, err
}

// runNow is runHere for a client that waits.
func (x *exchange) runNow(o order) (result any, err error) {
	result, x.ran, err = x.runHere(x.ctx, o, x.memory.check)
	return result, err
}

// runsHere reports whether a request that waits can skip the queue.
func (s *service) runsHere() bool { return s.options.NATS == "" }

// room is asked before a body is read, where it can be.
func (s *service) room(ctx context.Context, jobs int) error {
	if !s.queue.Connected() {
		return errNoQueue
	}
	return s.queue.CheckRoom(ctx, jobs)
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
