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
	Footprint(*engine.Engine) engine.Footprint
	Run(context.Context, *engine.Engine) (result any, status string, err error)
}

// newJob returns an empty job, into which a stored request is read.
func newJob(kind string) (job, error) {
	for _, j := range []job{new(engine.Execute), new(engine.Judge), new(engine.Call), new(engine.ProblemCheck), new(judge0.Submission)} {
		if known, _ := j.Labels(); known == kind {
			return j, nil
		}
	}
	return nil, fmt.Errorf("this jaild knows no job of kind %q", kind)
}

// newRecord gives a job the oldest format in which a worker understands it.
func newRecord(j job) queue.Record {
	record := queue.NewRecord(j.Labels())
	_, isCheck := j.(*engine.ProblemCheck)
	if request, isJudge := j.(*engine.Judge); isCheck || isJudge && request.Problem != "" {
		record.RequireProblems()
	}
	return record
}

// footprintOf returns what a job needs whose turn has come. That is the moment at which
// it gets the version of its problem.
func (s *service) footprintOf(ctx context.Context, j job) (engine.Footprint, error) {
	if request, ok := j.(*engine.Judge); ok {
		if err := request.Prepare(ctx, s.engine); err != nil {
			return engine.Footprint{}, err
		}
	}
	return j.Footprint(s.engine), nil
}

// runHere runs a job on this machine, once the host has the memory for its sandboxes.
// The caller holds a slot, and the memory for the result.
func (s *service) runHere(ctx context.Context, j job, needs engine.Footprint) (any, error) {
	release, err := s.hostMemory.acquire(ctx, needs.Sandboxes+needs.Result)
	if err != nil {
		return nil, err
	}
	defer release()
	result, status, err := s.runWithinJobTime(s.withFills(ctx), j)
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

// runForClient is runHere for a client that waits. A run that the host spoils is
// repeated as the queue would repeat it, unless the client has been given some of its output.
func (c *requestContext) runForClient(j job) (any, error) {
	for runs := 1; ; runs++ {
		result, err := c.runInTurn(j)
		if !errors.Is(err, nsjail.ErrOverloaded) || runs == queue.MaxRuns || c.streamed.Load() > 0 {
			return result, err
		}
		c.memory.settle(0)
		if err := pause(c.ctx, queue.RetryDelay); err != nil {
			return nil, err
		}
	}
}

// runInTurn waits for a slot and for the memory of the largest result, and runs a job.
// The memory that the result does take stays reserved.
func (c *requestContext) runInTurn(j job) (any, error) {
	c.metrics.waiting.Inc()
	err := c.slots.acquire(c.ctx, time.Now())
	c.metrics.waiting.Dec()
	if err != nil {
		return nil, err
	}
	defer c.slots.release()
	needs, err := c.footprintOf(c.ctx, j)
	if err != nil {
		return nil, err
	}
	if err := c.memory.await(c.ctx, needs.Result); err != nil {
		return nil, err
	}
	result, err := c.runHere(c.ctx, j, needs)
	c.memory.settle(resultSize(result) + c.streamed.Load())
	return result, err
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
