package queue

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// lease is how long a worker may be silent before its job goes to another.
	lease     = 10 * time.Second
	heartbeat = time.Second

	// MaxRuns is how often a job is run at most, and RetryDelay the pause between two runs.
	MaxRuns    = 3
	RetryDelay = time.Second
)

// A Handler does the jobs.
type Handler interface {
	// Admit waits for the turn of a job that has waited since then, and is still queued.
	// Unless there is an error, release is called after Run or in its place.
	Admit(ctx context.Context, since time.Time) (release func(), err error)
	// Run returns a job's result. After any error but a [Refusal] it is tried again.
	// ctx ends at the latest when the result has been stored.
	Run(ctx context.Context, record Record) (result any, err error)
	// Finished is called at least once for a job that has become final. The job has
	// given up its slot by then, but stays in the queue until Finished returns nil.
	Finished(ctx context.Context, record Record) error
	// Outdated is called with an [ErrNewer], after which the worker takes no more jobs.
	Outdated(err error)
}

// A Refusal is an error that a second try would meet again.
type Refusal struct{ error }

// Refuse marks err as a [Refusal].
func Refuse(err error) error { return Refusal{err} }

// A Worker takes jobs from the queue.
type Worker struct {
	queue    *Queue
	handler  Handler
	sources  []*source
	arrivals chan arrival
	slots    chan struct{} // holds one value for each job that runs or waits for its turn
	jobs     sync.Map      // has the id of each job that is being handled
	busy     sync.WaitGroup

	// These end in this order. Reporting outlasts running, so that jobs can be handed back.
	taking, running, reporting       context.Context
	stopTaking, abort, stopReporting context.CancelFunc
}

// Work starts a worker, which takes jobs until Drain. languages maps the name of each
// language that it can run to the description that [Languages] returns for it.
func (q *Queue) Work(ctx context.Context, languages map[string]any, concurrency int, handler Handler) (*Worker, error) {
	w := &Worker{queue: q, handler: handler, arrivals: make(chan arrival, len(languages)), slots: make(chan struct{}, concurrency)}
	for name, description := range languages {
		consumer, err := q.offer(ctx, name, description)
		if err != nil {
			return nil, err
		}
		w.sources = append(w.sources, &source{Consumer: consumer, language: name, description: description})
	}
	w.reporting, w.stopReporting = context.WithCancel(context.Background())
	w.running, w.abort = context.WithCancel(w.reporting)
	w.taking, w.stopTaking = context.WithCancel(w.running)
	if len(w.sources) > 0 {
		w.busy.Go(w.fetchJobs)
	}
	return w, nil
}

// Drain takes no more jobs and waits for those that run. When ctx ends, they are
// canceled and go back to the queue, which does not count as one of their runs.
func (w *Worker) Drain(ctx context.Context) {
	w.stopTaking()
	defer w.stopReporting()
	defer context.AfterFunc(ctx, func() {
		w.abort()
		time.AfterFunc(lease/2, w.stopReporting)
	})()
	w.busy.Wait()
}

// start handles a delivery in the background, in the slot that the caller has taken.
func (w *Worker) start(message jetstream.Msg) {
	id := string(message.Data())
	if _, duplicate := w.jobs.LoadOrStore(id, true); duplicate {
		// Its lease ran out during an outage. The run that goes on acknowledges it.
		<-w.slots
		return
	}
	w.busy.Go(func() {
		ctx, release := w.keepLease(message, id)
		record, err := w.runJob(ctx, id, w.waitingSince(ctx, message))
		<-w.slots
		if err == nil {
			err = w.finish(record)
		}
		release()
		w.jobs.Delete(id)
		w.acknowledge(message, err)
	})
}

// finish tells the handler of a final job, and notes that its callback has been sent.
func (w *Worker) finish(record Record) error {
	if err := w.handler.Finished(w.running, record); err != nil || !record.Notify {
		return err
	}
	return w.persist(func(ctx context.Context) error { return w.queue.markNotified(ctx, record.ID) })
}

// acknowledge removes a job from the queue, or returns it after an error. Whenever that
// fails, the job is delivered again once its lease has run out.
func (w *Worker) acknowledge(message jetstream.Msg, err error) {
	switch {
	case err == nil || errors.Is(err, ErrNotFound):
		_ = w.persist(func(ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, lease/2) // a consumer that is gone never answers
			defer cancel()
			return w.queue.retryWrite(ctx, message.DoubleAck)
		})
	case errors.Is(err, ErrNewer):
		w.stopTaking()
		w.handler.Outdated(err)
		_ = message.NakWithDelay(RetryDelay)
	case w.running.Err() != nil || errors.Is(err, errNotBegun):
		w.giveBack([]jetstream.Msg{message})
	default:
		slog.Warn("a job goes back to the queue", "id", string(message.Data()), "error", explain(err))
		_ = message.NakWithDelay(RetryDelay)
	}
}

// persist repeats a write after each outage, so that no job has to run again for one. A
// worker that is stopping does not wait.
func (w *Worker) persist(write func(context.Context) error) error {
	for {
		err := write(w.reporting)
		if !errors.Is(err, ErrUnavailable) || w.queue.CheckWritable() == nil || !w.queue.awaitRecovery(w.taking) {
			return err
		}
	}
}

// keepLease reports progress until release. The job's context ends then too, or when
// another process has made the job final or removed it.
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
			_ = message.InProgress() // a lease outlasts many that are lost
			brief, done := context.WithTimeout(ctx, heartbeat)
			var record Record
			_, err := w.queue.read(brief, id, "", &record)
			done()
			if errors.Is(err, ErrNotFound) || err == nil && record.State.Final() {
				cancel()
			}
		}
	}()
	return job, release
}

// update is [Queue.update] that waits for the end of an outage.
func (w *Worker) update(id string, change func(*Record)) (record Record, err error) {
	err = w.persist(func(ctx context.Context) (err error) {
		record, err = w.queue.update(ctx, id, change)
		return err
	})
	return record, err
}

// runJob runs a job unless it is final or out of runs, and returns its final record.
// With an error, the job has no final record yet.
func (w *Worker) runJob(ctx context.Context, id string, since time.Time) (Record, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	record, endTurn, err := w.awaitTurn(ctx, id, since)
	if err != nil || record.State.Final() {
		return record, err
	}
	result, runErr := w.handler.Run(ctx, record)
	endTurn()
	var payload Payload
	if runErr == nil {
		runErr = w.persist(func(ctx context.Context) (err error) {
			payload, err = w.queue.writeResult(ctx, record, result)
			return err
		})
	}
	_, refused := errors.AsType[Refusal](runErr)
	blameless := w.running.Err() != nil || errors.Is(runErr, ErrUnavailable) || errors.Is(runErr, ErrNewer) || w.queue.CheckWritable() != nil
	runs := record.Runs
	record, err = w.update(id, func(record *Record) {
		switch {
		case runErr == nil:
			record.State, record.Result = Done, payload
		case refused:
			record.State, record.Message = Refused, runErr.Error()
		case errors.Is(runErr, ErrNotFound):
			record.State, record.Message = Failed, "the job's request has expired, or was lost with a damaged file: send it again"
		case blameless:
			record.State, record.Runs = Queued, runs-1
		case runs < MaxRuns:
			record.State = Queued
		default:
			giveUp(record, runErr)
		}
	})
	if lost := errors.Is(err, ErrNotFound) || err == nil && !record.Result.sameAs(payload); lost && runErr == nil {
		// The job was removed or canceled meanwhile, or another run has answered it.
		w.queue.cleanUp(func(ctx context.Context) error { return w.queue.removePayload(ctx, payload) })
	}
	if err != nil || record.State.Final() {
		return record, err
	}
	return record, runErr
}

var errNotBegun = errors.New("the worker stopped before the job's turn")

// awaitTurn marks a job as running once the handler admits it. The caller must call
// endTurn, unless there is an error or the record is final. No turn is held while this
// waits for the end of an outage.
func (w *Worker) awaitTurn(ctx context.Context, id string, since time.Time) (record Record, endTurn func(), err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(w.taking, cancel)()
	err = w.persist(func(reporting context.Context) (err error) {
		if endTurn, err = w.handler.Admit(ctx, since); err != nil {
			// The job has been canceled or removed, or else the worker is stopping.
			if _, err = w.queue.read(reporting, id, "", &record); err == nil && !record.State.Final() {
				err = errNotBegun
			}
			return err
		}
		record, err = w.queue.update(reporting, id, w.beginRun)
		if err != nil || record.State.Final() {
			endTurn()
		}
		return err
	})
	return record, endTurn, err
}

func (w *Worker) beginRun(record *Record) {
	switch {
	case record.State == Running && w.queue.monitor.troubledWithin(2*lease):
		// The outage may be why its lease ran out, so this run takes the last one's place.
	case record.Runs >= MaxRuns:
		giveUp(record, errors.New("its workers stopped answering"))
	default:
		record.State = Running
		record.Runs++
	}
}

func giveUp(record *Record, cause error) {
	slog.Error("a job has failed for good", "id", record.ID, "error", cause)
	record.Fail(cause)
}
