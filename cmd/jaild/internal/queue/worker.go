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

	// The deliveries past maxRuns only record the failure, which can fail too.
	maxRuns       = 3
	maxDeliveries = 20
	retryDelay    = time.Second
)

// A Handler does the jobs.
type Handler interface {
	// Run returns a job's result. After any error but a [Refusal] it is tried again.
	Run(ctx context.Context, record Record) (result any, err error)
	// Answered is called at least once for a job that has become final.
	Answered(ctx context.Context, record Record)
	// Outdated is called with an [ErrNewer], after which the worker takes no more
	// jobs: each that it sent back would be a try nearer to failing.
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
	slots   chan struct{}
	busy    sync.WaitGroup

	taking, running context.Context
	stop, abort     context.CancelFunc
}

// Work takes the jobs of some languages, which are the keys, until Drain. The
// values are for [Languages].
func (q *Queue) Work(ctx context.Context, languages map[string]any, concurrency int, handler Handler) (*Worker, error) {
	w := &Worker{queue: q, handler: handler, slots: make(chan struct{}, concurrency)}
	w.running, w.abort = context.WithCancel(context.Background())
	w.taking, w.stop = context.WithCancel(w.running)
	for name, about := range languages {
		consumer, err := q.offer(ctx, name, about)
		if err != nil {
			w.abort()
			w.busy.Wait()
			return nil, fmt.Errorf("offer %s to the queue: %w", name, err)
		}
		w.busy.Go(func() { w.take(consumer, name, about) })
	}
	return w, nil
}

// Drain takes no more jobs and waits for those that run. When ctx ends, they are
// canceled and go back to the queue.
func (w *Worker) Drain(ctx context.Context) {
	w.stop()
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

// take asks for a job only while a slot is free, which leaves the rest to idle
// workers. It does not hold the slot meanwhile, since other languages want it too.
func (w *Worker) take(consumer jetstream.Consumer, language string, about any) {
	for w.taking.Err() == nil && w.acquire(w.taking) {
		<-w.slots
		ctx, cancel := context.WithTimeout(w.taking, lease)
		message, err := consumer.Next(jetstream.FetchContext(ctx))
		cancel()
		switch {
		case err == nil:
			started := make(chan struct{})
			w.busy.Go(func() { w.handle(message, sync.OnceFunc(func() { close(started) })) })
			<-started
		case w.taking.Err() == nil && !errors.Is(err, nats.ErrTimeout) && !errors.Is(err, context.DeadlineExceeded):
			slog.Warn("cannot take a job", "language", language, "error", err)
			select {
			case <-time.After(retryDelay):
				_, _ = w.queue.offer(w.taking, language, about) // in case it was deleted; the next round tells
			case <-w.taking.Done():
			}
		}
	}
}

func (w *Worker) handle(message jetstream.Msg, started func()) {
	defer started()
	id := string(message.Data())
	ctx, cancel := context.WithCancel(w.running)
	defer cancel()
	defer w.keepLease(message, id, cancel)()
	if !w.acquire(w.running) {
		_ = message.Nak() // like every acknowledgement: if it is lost, the lease runs out
		return
	}
	defer func() { <-w.slots }()
	started()
	record, err := w.answer(ctx, message, id)
	switch {
	case err == nil:
		w.handler.Answered(w.running, record)
		_ = message.Ack()
	case errors.Is(err, ErrNotFound):
		_ = message.Term()
	case errors.Is(err, ErrNewer):
		w.stop()
		w.handler.Outdated(err)
		_ = message.NakWithDelay(retryDelay)
	default:
		slog.Warn("a job goes back to the queue", "id", id, "error", err)
		_ = message.NakWithDelay(retryDelay)
	}
}

// keepLease reports progress until stop, and cancels a job that has become final
// in another process.
func (w *Worker) keepLease(message jetstream.Msg, id string, cancel func()) (stop func()) {
	ctx, stop := context.WithCancel(w.running)
	go func() {
		for ticks := time.Tick(heartbeat); ; {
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
	return stop
}

// answer returns a job's final record.
func (w *Worker) answer(ctx context.Context, message jetstream.Msg, id string) (Record, error) {
	q, lasting := w.queue, context.WithoutCancel(ctx)
	delivery, err := message.Metadata()
	if err != nil {
		return Record{}, err
	}
	giveUp := func(cause any) (Record, error) {
		slog.Error("a job has failed for good", "id", id, "error", cause)
		return q.advance(lasting, id, Failed, Payload{}, fmt.Sprintf("the job failed %d times; the worker's log has the cause", maxRuns))
	}
	if delivery.NumDelivered > maxRuns {
		if record, err := q.Record(lasting, id); err != nil || record.State.Final() {
			return record, err
		}
		return giveUp("its workers stopped answering")
	}
	record, err := q.advance(lasting, id, Running, Payload{}, "")
	if err != nil || record.State.Final() {
		return record, err
	}
	result, err := w.handler.Run(ctx, record)
	var payload Payload
	if err == nil {
		payload, err = q.pack(lasting, result)
	}
	_, refused := errors.AsType[Refusal](err)
	switch {
	case err == nil:
		return q.advance(lasting, id, Done, payload, "")
	case refused:
		return q.advance(lasting, id, Refused, Payload{}, err.Error())
	case delivery.NumDelivered == maxRuns && !errors.Is(err, ErrNewer):
		return giveUp(err)
	}
	if record, _ := q.advance(lasting, id, Queued, Payload{}, ""); record.State.Final() {
		return record, nil
	}
	return record, err
}
