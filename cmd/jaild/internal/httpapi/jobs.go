package httpapi

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/jail/jail/cmd/jaild/internal/engine"
	"github.com/jail/jail/cmd/jaild/internal/judge0"
	"github.com/jail/jail/cmd/jaild/internal/queue"
	"github.com/jail/jail/nsjail"
)

// A job is the body of a request of any kind, which can run itself.
type job interface {
	// Labels are what it is queued and counted under. Records store them, so a kind
	// must never change.
	Labels() (kind, language string)
	Run(context.Context, *engine.Engine) (result any, status string, err error)
}

// newJob returns an empty job, into which a stored request is read.
func newJob(kind string) (job, error) {
	for _, j := range []job{new(engine.Execute), new(engine.Judge), new(engine.Call), new(judge0.Submission)} {
		if known, _ := j.Labels(); known == kind {
			return j, nil
		}
	}
	return nil, fmt.Errorf("this jaild knows no job of kind %q", kind)
}

// runHere waits for a slot and runs a job on this machine, unless admit then fails.
func (s *service) runHere(ctx context.Context, j job, admit func() error) (any, error) {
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
	result, status, err := s.runWithinJobTime(ctx, j)
	kind, language := j.Labels()
	switch {
	case ctx.Err() != nil:
		status, err = string(nsjail.Canceled), ctx.Err()
	case errors.Is(err, nsjail.ErrOverloaded):
		status = "overloaded"
		slog.Warn("the host spoiled a run", "kind", kind, "language", language, "error", err)
	case err != nil:
		status, err = "error", engine.Classify(err)
	}
	s.metrics.jobs.WithLabelValues(kind, language, status).Inc()
	return result, err
}

// runForClient is runHere for a client that waits. It starts no job while the memory
// budget is exceeded. A run that the host spoils is repeated as the queue would
// repeat it, unless the client has been given some of its output.
func (c *requestContext) runForClient(j job) (any, error) {
	for runs := 1; ; runs++ {
		result, err := c.runHere(c.ctx, j, c.memory.check)
		if !errors.Is(err, nsjail.ErrOverloaded) || runs == queue.MaxRuns || c.streamed.Load() {
			return result, err
		}
		select {
		case <-time.After(queue.RetryDelay):
		case <-c.ctx.Done():
			return nil, c.ctx.Err()
		}
	}
}

// sharesQueue reports whether other machines may take jobs. If none can, a request
// that waits skips the queue.
func (s *service) sharesQueue() bool { return s.options.NATS != "" }

// checkRoom fails unless the queue can take that many jobs. Handlers ask before they
// read a body where they can, so that a refusal is cheap.
func (s *service) checkRoom(ctx context.Context, jobs int) error {
	return s.queue.CheckRoom(ctx, jobs)
}

// runQueued queues a job and returns its final record.
func (s *service) runQueued(ctx context.Context, record queue.Record, j job) (queue.Record, error) {
	if err := s.checkRoom(ctx, 1); err != nil {
		return record, err
	}
	if err := s.queue.Submit(ctx, record, j); err != nil {
		return record, err
	}
	return s.queue.Await(ctx, record.ID)
}
