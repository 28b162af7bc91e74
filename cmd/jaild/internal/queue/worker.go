package queue

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// lease is how long a worker may be silent before its job goes to another.
	lease     = 10 * time.Second
	heartbeat = time.Second

	// MaxRuns is how often a job is run at most, and RetryDelay the pause between two runs.
	MaxRuns    = 3
	RetryDelay = time.Second
	// Deliveries after the last run only mark a job as failed. There are many of them
	// because that write can fail too.
	maxDeliveries = 20
)

// A Handler does the jobs.
type Handler interface {
	// Run returns a job's result. After any error but a [Refusal] it is tried again.
	Run(ctx context.Context, record Record) (result any, err error)
	// Finished is called at least once for a job that has become final.
	Finished(ctx context.Context, record Record)
	// Outdated is called with an [ErrNewer], after which the worker takes no more
	// jobs: each job that it sent back would use up one of its tries.
	Outdated(err error)
}

// A Refusal is an error that a second try would meet again.
type Refusal struct{ error }

// Refuse marks err as a [Refusal].
func Refuse(err error) error { return Refusal{err} }

// A Worker takes jobs from the queue.
type Worker struct {
	queue   *Queue
	handler Handler
	slots   chan struct{} // holds one value for each job that runs
	busy    sync.WaitGroup

	// stopTaking ends taking, and abort ends both contexts.
	taking, running   context.Context
	stopTaking, abort context.CancelFunc
}

// Work starts a worker, which takes jobs until Drain. languages maps the name of each
// language that it can run to the description that [Languages] returns for it.
func (q *Queue) Work(ctx context.Context, languages map[string]any, concurrency int, handler Handler) (*Worker, error) {
	w := &Worker{queue: q, handler: handler, slots: make(chan struct{}, concurrency)}
	w.running, w.abort = context.WithCancel(context.Background())
	w.taking, w.stopTaking = context.WithCancel(w.running)
	for name, description := range languages {
		consumer, err := q.ensureConsumer(ctx, name, description)
		if err != nil {
			w.abort()
			w.busy.Wait()
			return nil, fmt.Errorf("offer %s to the queue: %w", name, err)
		}
		w.busy.Go(func() { w.fetchJobs(consumer, name, description) })
	}
	return w, nil
}

// Drain takes no more jobs and waits for those that run. When ctx ends, they are
// canceled and go back to the queue.
func (w *Worker) Drain(ctx context.Context) {
	w.stopTaking()
	defer w.abort()
	defer context.AfterFunc(ctx, w.abort)()
	w.busy.Wait()
}

func (w *Worker) acquire(ctx context.Context) bool {
	select {
	case w.slots <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

// fetchJobs asks for a job only while a slot is free, so that other jobs go to idle
// workers. It does not hold the slot while it waits, since other languages need it too.
func (w *Worker) fetchJobs(consumer jetstream.Consumer, language string, description any) {
	for w.taking.Err() == nil && w.acquire(w.taking) {
		<-w.slots
		ctx, cancel := context.WithTimeout(w.taking, lease)
		message, err := consumer.Next(jetstream.FetchContext(ctx))
		cancel()
		switch {
		case err == nil:
			w.start(message)
		case w.taking.Err() == nil && !errors.Is(err, nats.ErrTimeout) && !errors.Is(err, context.DeadlineExceeded):
			slog.Warn("cannot take a job", "language", language, "error", err)
			select {
			case <-time.After(RetryDelay):
				// The consumer may have been deleted. If this fails, so does the next fetch.
				_, _ = w.queue.ensureConsumer(w.taking, language, description)
			case <-w.taking.Done():
			}
		}
	}
}

// start waits for a slot, and then handles a delivery in the background. Errors of
// acknowledgements are ignored: if one is lost, the job is delivered again.
func (w *Worker) start(message jetstream.Msg) {
	id := string(message.Data())
	ctx, release := w.keepLease(message, id)
	if !w.acquire(w.running) {
		_ = message.Nak()
		release()
		return
	}
	w.busy.Go(func() {
		w.handle(ctx, message, id)
		<-w.slots
		release()
	})
}

func (w *Worker) handle(ctx context.Context, message jetstream.Msg, id string) {
	record, err := w.runJob(ctx, message, id)
	switch {
	case err == nil:
		w.handler.Finished(w.running, record)
		_ = message.Ack()
	case errors.Is(err, ErrNotFound):
		_ = message.Term()
	case errors.Is(err, ErrNewer):
		w.stopTaking()
		w.handler.Outdated(err)
		_ = message.NakWithDelay(RetryDelay)
	default:
		slog.Warn("a job goes back to the queue", "id", id, "error", err)
		_ = message.NakWithDelay(RetryDelay)
	}
}

// keepLease reports progress until release. The job's context ends then too, or when
// the job has become final in another process.
func (w *Worker) keepLease(message jetstream.Msg, id string) (job context.Context, release func()) {
	ctx, release := context.WithCancel(w.running)
	job, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		ticks := time.Tick(heartbeat)
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
			_ = message.InProgress()
			brief, done := context.WithTimeout(ctx, heartbeat)
			if record, err := w.queue.Record(brief, id); err == nil && record.State.Final() {
				cancel()
			}
			done()
		}
	}()
	return job, release
}

// runJob runs a job unless it is final or out of tries, and returns its final record.
// With an error, the job has no final record yet.
func (w *Worker) runJob(ctx context.Context, message jetstream.Msg, id string) (Record, error) {
	q, uncanceled := w.queue, context.WithoutCancel(ctx)
	delivery, err := message.Metadata()
	if err != nil {
		return Record{}, err
	}
	giveUp := func(cause error) (Record, error) {
		slog.Error("a job has failed for good", "id", id, "error", cause)
		return q.update(uncanceled, id, func(r *Record) { r.Fail(cause) })
	}
	if delivery.NumDelivered > MaxRuns {
		if record, err := q.Record(uncanceled, id); err != nil || record.State.Final() {
			return record, err
		}
		return giveUp(errors.New("its workers stopped answering"))
	}
	record, err := q.setState(uncanceled, id, Running, Payload{}, "")
	if err != nil || record.State.Final() {
		return record, err
	}
	result, err := w.handler.Run(ctx, record)
	var payload Payload
	if err == nil {
		payload, err = q.writePayload(uncanceled, result)
	}
	_, refused := errors.AsType[Refusal](err)
	switch {
	case err == nil:
		return q.setState(uncanceled, id, Done, payload, "")
	case refused:
		return q.setState(uncanceled, id, Refused, Payload{}, err.Error())
	case delivery.NumDelivered == MaxRuns && !errors.Is(err, ErrNewer):
		return giveUp(err)
	}
	// If this fails, the job only shows as running until its next delivery.
	requeued, _ := q.setState(uncanceled, id, Queued, Payload{}, "")
	if requeued.State.Final() { // another process has finished or canceled it
		return requeued, nil
	}
	return record, err
}
