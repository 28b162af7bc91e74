// Package httpapi is what `jaild serve` and `jaild worker` run: the HTTP routes, and
// the handler of queued jobs. It joins the packages engine, judge0, queue and e2b.
//
// Every route is a line in routes.go, which says how to add one.
//
// A request that waits for its result runs on this machine's engine, unless the
// queue is shared with other machines. Everything else goes through the queue.
// docs/service.md states the limits that are set here.
package httpapi

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/jail/jail/cmd/jaild/internal/e2b"
	"github.com/jail/jail/cmd/jaild/internal/engine"
	"github.com/jail/jail/cmd/jaild/internal/queue"
	"github.com/jail/jail/internal/toolcache"
)

// briefWait bounds the waits that must not hold up a request or the exit.
const briefWait = 2 * time.Second

// Options configure [Serve] and [Work].
type Options struct {
	// Engine.Rules apply to every request, even with NoWorker.
	Engine engine.Options
	// NATS is a server's URL. Empty embeds one, with its files in Data.
	NATS, NATSCredentials, Data string
	// Listen is an address. It is empty for a worker that has no HTTP server.
	Listen string
	// Token is what clients must send. It may be empty only on a loopback address.
	Token string
	// Origins are those of the web pages that may use the service, from [ParseOrigin].
	Origins []string
	// ClientTimeout bounds the reading of a request, each write and an idle connection.
	ClientTimeout time.Duration
	// MaxJobTime bounds all the runs of one job together. It is required.
	MaxJobTime time.Duration

	// The rest is for Serve alone. NoWorker runs no program in this process.
	Queue      queue.Settings
	MaxBody    int64
	MaxProblem int64
	NoWorker   bool
	Version    string
	// Workspaces needs only what no other option says.
	Workspaces e2b.Options
}

// A service holds what the handlers share.
type service struct {
	options Options
	engine  *engine.Engine // nil with NoWorker
	queue   *queue.Queue
	metrics *metrics
	fills   *toolcache.Background // nil with NoWorker

	workspaces *e2b.Server // nil in a worker

	// A job takes from these in this order, and then runs.
	slots      slots
	memory     *budget
	hostMemory hostMemory
	// jobsAhead counts the jobs that the worker has fetched and that wait for a slot.
	jobsAhead atomic.Int64

	postSlots     chan struct{}       // holds one value for each POST in progress whose body has arrived
	uploads       *semaphore.Weighted // counts the problems that are being received or checked
	watchers      *semaphore.Weighted // counts the clients that wait for the events of a job
	stopWithError context.CancelCauseFunc

	// See storeLater.
	pendingStores sync.Map
	storeSlots    chan struct{}

	workerLanguages languageCache
}

// Serve answers requests until stop ends. Then it lets those in progress finish,
// until abort ends.
func Serve(stop, abort context.Context, options Options) error {
	return run(stop, abort, options, allRoutes, func(q *queue.Queue) error { return q.Create(stop, options.Queue) })
}

// Work takes jobs from a queue, and ends as Serve does.
func Work(stop, abort context.Context, options Options) error {
	return run(stop, abort, options, operatorRoutes, func(q *queue.Queue) error {
		err := q.Open(stop)
		if errors.Is(err, queue.ErrNotSetUp) {
			slog.Info("waiting", "reason", err)
		}
		for errors.Is(err, queue.ErrNotSetUp) {
			time.Sleep(200 * time.Millisecond)
			err = q.Open(stop)
		}
		return err
	})
}

// run starts the parts of the service in order, and stops them in the reverse order.
func run(stop, abort context.Context, options Options, routes []route, open func(*queue.Queue) error) (err error) {
	stop, stopWithError := context.WithCancelCause(stop)
	defer stopWithError(nil)
	defer func() {
		if stop.Err() != nil && errors.Is(err, context.Canceled) {
			err = nil // told to stop while starting
		}
		if cause := context.Cause(stop); cause != nil && !errors.Is(cause, context.Canceled) {
			err = errors.Join(cause, err)
		}
	}()
	var host hostMemory
	if !options.NoWorker {
		if err := toolcache.CheckSettings(); err != nil {
			return err
		}
		if host, err = fitToHost(&options); err != nil {
			return err
		}
	}
	s := &service{
		slots:         slots{size: options.Engine.Concurrency},
		hostMemory:    host,
		options:       options,
		postSlots:     make(chan struct{}, options.Queue.Length+options.Engine.Concurrency),
		uploads:       semaphore.NewWeighted(maxUploads),
		watchers:      semaphore.NewWeighted(maxWatchers),
		memory:        newBudget(options),
		stopWithError: stopWithError,
		storeSlots:    make(chan struct{}, maxPendingStores),
	}
	go limitHeap(stop, s.memory)
	var listener net.Listener
	if options.Listen != "" {
		if listener, err = s.listen(); err != nil {
			return err
		}
		defer listener.Close()
	}
	if options.NATS == "" {
		s.queue, err = queue.Embed(options.Data)
	} else {
		s.queue, err = queue.Connect(options.NATS, options.NATSCredentials)
	}
	if err != nil {
		return err
	}
	defer s.queue.Close()
	if err := open(s.queue); err != nil {
		return err
	}
	context.AfterFunc(s.queue.Broken(), func() { stopWithError(context.Cause(s.queue.Broken())) })
	s.metrics = newMetrics(s)
	if s.isServer() {
		if err := s.startWorkspaces(stop); err != nil {
			return err
		}
		defer s.workspaces.Close()
		options.Engine.Problems.OtherToolchains = s.workspaces.Toolchains()
	}
	if !options.NoWorker {
		options.Engine.Problems.Store, options.Engine.Problems.StoreDir = problemStore{s.queue}, options.Data
		if s.engine, err = engine.New(stop, options.Engine); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, s.engine.Close()) }()
		stopFills := s.startFills(stop)
		defer stopFills()
		worker, err := s.startWorker(stop)
		if err != nil {
			return err
		}
		// It drains after the HTTP server, whose requests may be waiting for it.
		defer worker.Drain(abort)
	}
	if s.isServer() && s.sharesQueue() {
		go s.refreshLanguages(stop)
	}
	if listener == nil {
		slog.Info("ready")
		<-stop.Done()
		slog.Info("draining")
		return nil
	}
	return s.serve(stop, abort, listener, routes)
}

// isServer reports whether this is [Serve], which alone has the queue's settings.
func (s *service) isServer() bool { return s.options.Queue != queue.Settings{} }

// refreshLanguages keeps the workers' languages known without a request. They are
// then still known during an outage.
func (s *service) refreshLanguages(ctx context.Context) {
	for ticks := time.Tick(briefWait); ; {
		_, _ = s.languages(ctx) // It logs a failure itself.
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}
