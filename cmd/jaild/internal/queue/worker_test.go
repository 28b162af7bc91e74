package queue

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// patience bounds the wait for something that must happen. It is shorter than a
// lease, so that a lease which runs out cannot make up for a missing acknowledgement.
const patience = lease - 2*time.Second

type runFunc func(ctx context.Context, record Record) (any, error)

type testWorker struct {
	*Worker
	run      runFunc
	runs     atomic.Int32
	finished chan Record
	outdated chan error
}

func (*testWorker) Admit(context.Context, time.Time) (func(), error) { return func() {}, nil }

func (w *testWorker) Run(ctx context.Context, record Record) (any, error) {
	w.runs.Add(1)
	return w.run(ctx, record)
}

func (w *testWorker) Finished(_ context.Context, record Record) error {
	w.finished <- record
	return nil
}

func (w *testWorker) Outdated(err error) { w.outdated <- err }

// startWorker starts one with one slot and the language c.
func startWorker(t *testing.T, q *Queue, run runFunc) *testWorker {
	t.Helper()
	w := &testWorker{run: run, finished: make(chan Record, 20), outdated: make(chan error, 20)}
	var err error
	w.Worker, err = q.Work(t.Context(), map[string]any{"c": "about C"}, 1, w)
	must(t, err)
	t.Cleanup(func() { w.Drain(t.Context()) }) // that context has ended by then
	return w
}

func returning(result any, err error) runFunc {
	return func(context.Context, Record) (any, error) { return result, err }
}

// blocking reports each job on started, and holds it until release is closed.
func blocking() (run runFunc, started chan string, release chan struct{}) {
	started, release = make(chan string, 20), make(chan struct{})
	return func(ctx context.Context, record Record) (any, error) {
		started <- record.ID
		select {
		case <-release:
			return "released", nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}, started, release
}

func receive[T any](t *testing.T, from chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatal("nothing came")
	}
	return value
}

// awaitLength waits for acknowledgements, which are sent without waiting for the server.
func awaitLength(t *testing.T, q *Queue, want int) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
		length, err := q.Length(t.Context())
		must(t, err)
		if length == want {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("the queue holds %d jobs, want %d", length, want)
		}
	}
}

func TestAJobIsRunAndAnswered(t *testing.T) {
	q := newTestQueue(t)
	large := strings.Repeat("a", 2<<20)
	other, id := submit(t, q, "python", ""), submit(t, q, "c", "")
	w := startWorker(t, q, returning(large, nil))
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	record, err := q.Await(ctx, id)
	must(t, err)
	wantEqual(t, []any{record.State, record.Message, record.FinishedAt.Before(record.CreatedAt)}, []any{Done, "", false})
	wantEqual(t, textOf(t, q, record.Result), large)
	wantEqual(t, receive(t, w.finished).Result, record.Result)
	awaitLength(t, q, 1)
	wantEqual(t, recordOf(t, q, other).State, Queued)
	languages, err := Languages[string](t.Context(), q)
	must(t, err)
	wantEqual(t, languages, []string{"about C"})
}

func TestABusyWorkerLeavesJobsToOthers(t *testing.T) {
	q := newTestQueue(t)
	first, second := submit(t, q, "c", ""), submit(t, q, "c", "")
	run, started, _ := blocking()
	startWorker(t, q, run)
	wantEqual(t, receive(t, started), first)
	wantEqual(t, recordOf(t, q, first).State, Running)
	load, err := q.Load(t.Context())
	must(t, err)
	wantEqual(t, load, Load{Waiting: 1, Running: 1})
	idle := startWorker(t, q, returning("", nil))
	wantEqual(t, receive(t, idle.finished).ID, second)
}

func TestRetries(t *testing.T) {
	t.Parallel()
	failure := errors.New("a detail of the host")
	for name, c := range map[string]struct {
		errs    []error // of each run
		state   State
		message string
	}{
		"a refusal":      {[]error{Refuse(errors.New("bad request"))}, Refused, "bad request"},
		"one failure":    {[]error{failure, nil}, Done, ""},
		"three failures": {[]error{failure, failure, failure}, Failed, "the job failed 3 times; the worker's log has the cause"},
	} {
		t.Run(name, func(t *testing.T) {
			q := newTestQueue(t)
			id := submit(t, q, "c", "")
			errs := make(chan error, len(c.errs))
			for _, err := range c.errs {
				errs <- err
			}
			close(errs)
			w := startWorker(t, q, func(context.Context, Record) (any, error) { return "", <-errs })
			receive(t, w.finished)
			awaitLength(t, q, 0)
			record := recordOf(t, q, id)
			wantEqual(t, []any{record.State, record.Message, int(w.runs.Load())}, []any{c.state, c.message, len(c.errs)})
		})
	}
}

// loseRuns begins a job and gives it back unanswered, as a worker that is killed does.
func loseRuns(t *testing.T, q *Queue, times int) {
	t.Helper()
	consumer, err := q.ensureConsumer(t.Context(), "c", "")
	must(t, err)
	for range times {
		message, err := consumer.Next(jetstream.FetchMaxWait(patience))
		must(t, err)
		_, err = q.update(t.Context(), string(message.Data()), (&Worker{queue: q}).beginRun)
		must(t, err)
		must(t, message.NakWithDelay(time.Millisecond))
	}
}

func TestAJobIsRedeliveredUntilItsTriesAreUsed(t *testing.T) {
	t.Parallel()
	for lost, want := range map[int][]any{2: {Done, 1}, 3: {Failed, 0}} {
		t.Run(fmt.Sprint(lost, " lost"), func(t *testing.T) {
			q := newTestQueue(t)
			submit(t, q, "c", "")
			loseRuns(t, q, lost)
			w := startWorker(t, q, returning("", nil))
			state := receive(t, w.finished).State
			wantEqual(t, []any{state, int(w.runs.Load())}, want)
		})
	}
}

func TestAFinalJobIsNotRunAgain(t *testing.T) {
	q := newTestQueue(t)
	id := submit(t, q, "c", "")
	_, err := q.setState(t.Context(), id, Refused, Payload{}, "first")
	must(t, err)
	w := startWorker(t, q, returning("", nil))
	wantEqual(t, receive(t, w.finished).Message, "first")
	awaitLength(t, q, 0)
	wantEqual(t, w.runs.Load(), int32(0))
}

func TestARunningJobRenewsItsLease(t *testing.T) {
	q := newTestQueue(t)
	acknowledgements, err := q.js.Conn().SubscribeSync("$JS.ACK.>")
	must(t, err)
	submit(t, q, "c", "")
	run, _, _ := blocking()
	startWorker(t, q, run)
	message, err := acknowledgements.NextMsg(patience)
	must(t, err)
	wantEqual(t, string(message.Data), "+WPI") // JetStream's "work in progress"
}

func TestCancelingAJobStopsItsRun(t *testing.T) {
	q := newTestQueue(t)
	id := submit(t, q, "c", "")
	run, started, _ := blocking()
	w := startWorker(t, q, run)
	receive(t, started)
	_, err := q.setState(t.Context(), id, Canceled, Payload{}, "")
	must(t, err)
	wantEqual(t, receive(t, w.finished).State, Canceled)
}

func TestDrainFinishesWhatRunsAndTakesNoMore(t *testing.T) {
	q := newTestQueue(t)
	first, second := submit(t, q, "c", ""), submit(t, q, "c", "")
	run, started, release := blocking()
	w := startWorker(t, q, run)
	receive(t, started)
	context.AfterFunc(w.taking, func() { close(release) })
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	w.Drain(ctx)
	wantEqual(t, []State{recordOf(t, q, first).State, recordOf(t, q, second).State}, []State{Done, Queued})
}

func TestADrainThatIsCutShortHandsItsJobOn(t *testing.T) {
	q := newTestQueue(t)
	id := submit(t, q, "c", "")
	run, started, _ := blocking()
	w := startWorker(t, q, run)
	receive(t, started)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	w.Drain(ended)
	wantEqual(t, recordOf(t, q, id).State, Queued)
	next := startWorker(t, q, returning("", nil))
	wantEqual(t, receive(t, next.finished).State, Done)
}

func TestAWorkerStopsAtANewerJob(t *testing.T) {
	q := newTestQueue(t)
	newer := NewRecord("test", "c")
	newer.Format = format + 1
	must(t, q.Submit(t.Context(), newer, ""))
	w := startWorker(t, q, returning("", nil))
	wantError(t, receive(t, w.outdated), ErrNewer)
	wantError(t, w.taking.Err(), context.Canceled)
	wantEqual(t, w.runs.Load(), int32(0))
	awaitLength(t, q, 1)
}
