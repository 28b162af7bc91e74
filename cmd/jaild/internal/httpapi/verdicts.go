package httpapi

// This file sends each test's verdict as an event. The judging never waits for the
// client: it adds to a log, which the request reads at intervals, on this machine or
// through NATS. What the request has missed by the end, it takes from the result.

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/jail/jail/cmd/jaild/internal/engine"
	"github.com/jail/jail/cmd/jaild/internal/queue"
	"github.com/jail/jail/judge"
)

const (
	verdictInterval = 50 * time.Millisecond
	// keepAliveInterval is well within the minute after which proxies end a silent answer.
	keepAliveInterval = 10 * time.Second
	// maxVerdictsAtOnce keeps a part of the log within one message of NATS.
	maxVerdictsAtOnce = 100
	// maxWatchers bounds the clients that follow jobs, since each keeps asking NATS.
	maxWatchers = 512
)

var errTooManyWatchers = &httpError{http.StatusServiceUnavailable, "too many clients wait for the events of jobs: try again, or ask without events"}

// A verdictLog holds the tests that a job's present run has judged.
type verdictLog struct {
	mu    sync.Mutex
	tests []judge.TestResult
}

func (l *verdictLog) add(p judge.Progress) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p.Done == 1 {
		l.tests = nil
	}
	l.tests = append(l.tests, p.Test)
}

// from returns the next few tests, starting at an index.
func (l *verdictLog) from(index int) []judge.TestResult {
	l.mu.Lock()
	defer l.mu.Unlock()
	rest := l.tests[min(index, len(l.tests)):]
	return slices.Clone(rest[:min(len(rest), maxVerdictsAtOnce)])
}

// A testEvent is the data of an event named test.
type testEvent struct {
	// Number counts from 1. It starts again if the job is run again.
	Number int `json:"number"`
	judge.TestResult
}

// verdictEvents are those of one job.
type verdictEvents struct {
	*events
	sent int
	last judge.TestResult
}

// overlap is the index from which tests are to be read. That includes the last one that
// was sent, whose figures show whether the run is still the same.
func (v *verdictEvents) overlap() int { return max(v.sent-1, 0) }

// sendTests takes the tests from overlap on. If they are another run's, it sends none
// and goes back to the start. It reports whether there may be more to read at once.
func (v *verdictEvents) sendTests(tests []judge.TestResult) (more bool) {
	if v.sent > 0 && len(tests) > 0 {
		if first := tests[0]; first.Verdict != v.last.Verdict || first.WallTimeMS != v.last.WallTimeMS {
			v.sent = 0
			return true
		}
		tests = tests[1:]
	}
	for _, test := range tests {
		v.sent++
		v.last = test
		v.send("test", testEvent{v.sent, test})
	}
	return len(tests) >= maxVerdictsAtOnce-1
}

// follow sends what read finds, until stop has returned.
func (v *verdictEvents) follow(read func(ctx context.Context, index int) []judge.TestResult) (stop func()) {
	ctx, cancel := context.WithCancel(v.c.ctx)
	var following sync.WaitGroup
	following.Go(func() {
		keepAlive := time.NewTicker(keepAliveInterval)
		defer keepAlive.Stop()
		for ctx.Err() == nil {
			select {
			case <-keepAlive.C:
				v.sendComment()
			default:
			}
			if !v.sendTests(read(ctx, v.overlap())) {
				_ = pause(ctx, verdictInterval) // the loop looks at ctx
			}
		}
	})
	return func() {
		cancel()
		following.Wait()
	}
}

// followQueued is follow for a job that any machine may run.
func (v *verdictEvents) followQueued(id string) (stop func()) {
	return v.follow(func(ctx context.Context, index int) (tests []judge.TestResult) {
		if !v.c.queue.Progress(ctx, id, index, &tests) {
			_ = pause(ctx, 4*verdictInterval) // The job is still queued, and may be for long.
		}
		return tests
	})
}

// sendRest sends the tests of a result that have not been sent.
func (v *verdictEvents) sendRest(result any) error {
	judged, err := resultAs[engine.Judged](v.c, result)
	if err != nil {
		return err
	}
	if len(judged.Tests) < v.sent {
		v.sent = 0
	}
	defer v.limitRest().Stop()
	for v.sendTests(judged.Tests[v.overlap():]) {
	}
	return nil
}

// judge runs a request, and returns once all its tests are sent.
func (e *events) judge(request *engine.Judge) (result any, err error) {
	v := &verdictEvents{events: e}
	if e.c.sharesQueue() {
		record := newRecord(request)
		stop := v.followQueued(record.ID)
		result, err = e.c.awaitQueued(record, request)
		stop()
	} else {
		log := new(verdictLog)
		request.Progress = log.add
		stop := v.follow(func(_ context.Context, index int) []judge.TestResult { return log.from(index) })
		result, err = e.c.runForClient(request)
		stop()
	}
	if err != nil {
		return nil, err
	}
	return result, v.sendRest(result)
}

// watchJob returns a job's state once that is final. If the job judges, its tests are sent first.
func (e *events) watchJob(record queue.Record) (any, error) {
	if !e.c.watchers.TryAcquire(1) {
		return nil, errTooManyWatchers
	}
	defer e.c.watchers.Release(1)
	kind, _ := new(engine.Judge).Labels()
	v, stop := &verdictEvents{events: e}, func() {}
	if record.Kind == kind && !record.State.Final() {
		stop = v.followQueued(record.ID)
	} else if !record.State.Final() {
		stop = v.follow(func(context.Context, int) []judge.TestResult { return nil })
	}
	record, err := e.c.queue.Watch(e.c.ctx, record.ID)
	stop()
	if err != nil {
		return nil, err
	}
	state, err := e.c.stateWithResult(record)
	if err == nil && record.Kind == kind && state.Result != nil {
		err = v.sendRest(state.Result)
	}
	return state, err
}
