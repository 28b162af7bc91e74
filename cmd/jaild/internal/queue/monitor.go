package queue

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// An outage is an [ErrUnavailable]. Its text leaves out the cause, which is for the operator.
type outage struct {
	reason   string
	readable bool // only writes fail
	cause    error
}

const (
	reasonUnreachable = "NATS cannot be reached"
	reasonRefused     = "NATS refuses the credentials"
	reasonNoAnswer    = "NATS does not answer"
	reasonNotSetUp    = "NATS has lost it, and it is not set up again yet"
)

func (o *outage) Error() string   { return ErrUnavailable.Error() + ": " + o.reason }
func (o *outage) Unwrap() []error { return []error{ErrUnavailable, o.cause} }

// explain adds the cause of an outage to its text.
func explain(err error) error {
	if o, ok := errors.AsType[*outage](err); ok {
		return fmt.Errorf("%w: %v", err, o.cause)
	}
	return err
}

// A monitor checks the queue in the background, so that an outage is known before a
// request has to wait for it, and is repaired without one.
type monitor struct {
	ctx     context.Context // ends when the queue is closed
	cancel  context.CancelFunc
	started atomic.Bool
	done    sync.WaitGroup
	woken   chan struct{}

	broken    context.Context
	setBroken context.CancelCauseFunc

	outage     atomic.Pointer[outage]    // nil while the queue works
	troubledAt atomic.Pointer[time.Time] // when a request or a check last failed
	suspected  atomic.Bool               // a request has failed since the last check
	recovered  atomic.Bool               // an outage has ended since watchPending last looked
	replicated atomic.Bool

	// What is set up again if NATS loses it. A worker has no settings.
	settings  atomic.Pointer[Settings]
	format    atomic.Int32
	consumers sync.Map // of names to jetstream.ConsumerConfig
}

func newMonitor() *monitor {
	m := &monitor{woken: make(chan struct{}, 1)}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	m.broken, m.setBroken = context.WithCancelCause(context.Background())
	return m
}

// start calls check until stop, or until it returns an error that is no outage.
func (m *monitor) start(check func(context.Context) error) {
	if !m.started.Swap(true) {
		m.done.Go(func() { m.run(check) })
	}
}

func (m *monitor) run(check func(context.Context) error) {
	for sleep(m.ctx, attemptDelay) { // however often it is woken
		select {
		case <-m.ctx.Done():
			return
		case <-m.woken:
		case <-time.After(heartbeat):
		}
		err := check(m.ctx)
		found, isOutage := errors.AsType[*outage](err)
		if err != nil && !isOutage {
			m.report(&outage{reason: "it has failed for good", cause: err})
			m.setBroken(err)
			return
		}
		m.report(found)
	}
}

func (m *monitor) stop() {
	m.cancel()
	m.done.Wait()
}

// report notes an outage, or with nil its end. Only changes are logged.
func (m *monitor) report(now *outage) {
	if !m.started.Load() || m.ctx.Err() != nil { // nothing would end the outage
		return
	}
	before := m.outage.Swap(now)
	if now != nil {
		m.troubledAt.Store(new(time.Now()))
	}
	switch {
	case now == nil && before != nil:
		m.recovered.Store(true)
		slog.Info("the queue is available again")
	case now != nil && (before == nil || before.reason != now.reason):
		slog.Warn(now.Error(), "detail", now.cause)
	}
}

// disconnected reports why there is no connection.
func (m *monitor) disconnected(err error) {
	if isRefusedLogin(err) {
		m.report(&outage{reason: reasonRefused, cause: fmt.Errorf("%w: %s", err, credentialsHint)})
	} else if m.readError() == nil { // which keeps a refusal as the reason between attempts
		m.report(&outage{reason: reasonUnreachable, cause: err})
	}
}

func (m *monitor) wake() {
	select {
	case m.woken <- struct{}{}:
	default:
	}
}

// suspect asks for a thorough check, because a request has failed.
func (m *monitor) suspect() {
	m.troubledAt.Store(new(time.Now()))
	m.suspected.Store(true)
	m.wake()
}

func (m *monitor) troubledWithin(period time.Duration) bool {
	at := m.troubledAt.Load()
	return at != nil && time.Since(*at) < period
}

func (m *monitor) readError() error {
	if o := m.outage.Load(); o != nil && !o.readable {
		return o
	}
	return nil
}

func (m *monitor) writeError() error {
	if o := m.outage.Load(); o != nil {
		return o
	}
	return nil
}

// awaitRecovery waits until there is no outage. It reports whether ctx has lasted.
func (q *Queue) awaitRecovery(ctx context.Context) bool {
	for q.CheckWritable() != nil && ctx.Err() == nil {
		sleep(ctx, attemptDelay)
	}
	return ctx.Err() == nil
}

// check finds an outage, and repairs what it can. Any other error is for good.
func (q *Queue) check(ctx context.Context) error {
	m, conn := q.monitor, q.js.Conn()
	if q.embedded != nil {
		if err := q.embedded.repair(); err != nil {
			return err
		}
	}
	if conn.IsClosed() {
		return fmt.Errorf("NATS has closed the connection for good: %w; see its log, and start jaild again", conn.LastError())
	} else if !conn.IsConnected() {
		m.disconnected(conn.LastError())
		return m.readError()
	}
	// Writes are tried only after a failure, so that an idle service leaves its disk alone.
	tryWrites := m.suspected.Swap(false) || m.writeError() != nil
	for _, name := range streams {
		err := q.probe(ctx, func(ctx context.Context) error { return q.ensureStream(ctx, name) })
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			return &outage{reason: reasonNotSetUp, cause: fmt.Errorf("the stream %s is gone, and `jaild serve` makes it", name)}
		} else if err != nil {
			return &outage{reason: reasonNoAnswer, cause: fmt.Errorf("see its log, and that most of its nodes run: the stream %s: %w", name, err)}
		}
	}
	if !tryWrites {
		return nil
	}
	for _, name := range streams {
		if err := q.probe(ctx, func(ctx context.Context) error { return q.writeProbe(ctx, name) }); err != nil {
			return &outage{reason: "NATS stores nothing", readable: true,
				cause: fmt.Errorf("if its disk was full, free some space and restart nats-server: the stream %s: %w", name, err)}
		}
	}
	return nil
}

// probe gives a request a second chance, since this process may be the one that was
// stopped. An embedded server loses no request, so it can be given longer on a busy machine.
func (q *Queue) probe(ctx context.Context, request func(context.Context) error) (err error) {
	timeout := heartbeat
	if q.embedded != nil {
		timeout = lease / 2
	}
	for range 2 {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		err = request(ctx)
		cancel()
		if err == nil {
			break
		}
	}
	return err
}

// ensureStream checks that a stream has a leader. On a server, it makes one that is missing.
func (q *Queue) ensureStream(ctx context.Context, name string) error {
	m := q.monitor
	stream, err := q.js.Stream(ctx, name)
	if settings := m.settings.Load(); errors.Is(err, jetstream.ErrStreamNotFound) && settings != nil {
		m.report(&outage{reason: reasonNotSetUp, cause: fmt.Errorf("the stream %s is made again, without what it held", name)})
		ctx, cancel := context.WithTimeout(m.ctx, lease) // this takes longer than a probe
		defer cancel()
		if err := q.createStream(ctx, name, *settings); err != nil {
			return err
		}
		return q.restoreConsumers(ctx)
	} else if err != nil {
		return err
	}
	info := stream.CachedInfo()
	m.replicated.Store(info.Config.Replicas > 1)
	if info.Config.Replicas > 1 && (info.Cluster == nil || info.Cluster.Leader == "") {
		return errors.New("it has no leader")
	}
	return nil
}
