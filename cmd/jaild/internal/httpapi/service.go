// Package httpapi is jaild's HTTP server and its worker.
//
// A request that waits for its result runs on this machine's engine, unless the
// queue is shared with other machines. Everything else goes through the queue.
// docs/service.md states the limits that are set here.
package httpapi

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/net/netutil"

	"github.com/jail/jail/cmd/jaild/internal/engine"
	"github.com/jail/jail/cmd/jaild/internal/queue"
)

const (
	maxHeader        = 16 << 10
	spareConnections = 4096
	// lastWords is how long canceled requests get to say so.
	lastWords = 2 * time.Second
)

// Options configure [Serve] and [Work].
type Options struct {
	// Engine.Rules apply to every request, even with NoWorker.
	Engine engine.Options
	// NATS is a server's URL. Empty embeds one, with its files in Data.
	NATS, NATSCredentials, Data string
	// Listen is an address. It is empty for a worker that has no HTTP server.
	Listen string
	// Token is what clients must send. Empty asks for none, which only a loopback address may.
	Token string
	// ClientTimeout bounds the reading of a request, each write and an idle connection.
	ClientTimeout time.Duration

	// The rest is for Serve alone. NoWorker runs no program in this process.
	Queue    queue.Settings
	MaxBody  int64
	NoWorker bool
	Version  string
}

// A service holds what the handlers share.
type service struct {
	options Options
	engine  *engine.Engine // nil with NoWorker
	queue   *queue.Queue
	metrics *metrics

	loopback bool
	token    [sha256.Size]byte // its digest
	places   chan struct{}     // for requests that bring work
	memory   budget
	halt     context.CancelCauseFunc // stops the service with an error

	// See storeLater.
	storing sync.Map
	backlog chan struct{}

	offered struct {
		sync.Mutex
		languages engine.Languages
		at        time.Time
	}
}

// Serve answers requests until stop ends. Then it drains, until abort ends.
func Serve(stop, abort context.Context, options Options) error {
	return operate(stop, abort, options, (*service).routes, func(conn *nats.Conn) (*queue.Queue, error) {
		return queue.Create(stop, conn, options.Queue)
	})
}

// Work takes jobs from a queue, and ends as Serve does.
func Work(stop, abort context.Context, options Options) error {
	return operate(stop, abort, options, (*service).operatorRoutes, func(conn *nats.Conn) (*queue.Queue, error) {
		for said := false; ; said = true {
			q, err := queue.Open(stop, conn)
			if !errors.Is(err, queue.ErrNotSetUp) {
				return q, err
			} else if !said {
				slog.Info("waiting", "reason", err)
			}
			time.Sleep(200 * time.Millisecond)
		}
	})
}

func operate(stop, abort context.Context, options Options, routes func(*service) []route, open func(*nats.Conn) (*queue.Queue, error)) (err error) {
	stop, halt := context.WithCancelCause(stop)
	defer halt(nil)
	defer func() {
		if stop.Err() != nil && errors.Is(err, context.Canceled) {
			err = nil // told to stop while starting
		}
		if cause := context.Cause(stop); errors.Is(cause, queue.ErrNewer) {
			err = errors.Join(cause, err)
		}
	}()
	s := &service{options: options, halt: halt, token: sha256.Sum256([]byte(options.Token)), memory: budget{limit: max(minBudget, options.MaxBody*budgetInBodies)}}
	s.places, s.backlog = make(chan struct{}, options.Queue.Length+options.Engine.Concurrency), make(chan struct{}, maxBacklog)
	var listener net.Listener
	if options.Listen != "" {
		if listener, err = s.listen(); err != nil {
			return err
		}
		defer listener.Close()
	}
	conn, disconnect, err := connect(options)
	if err != nil {
		return err
	}
	defer disconnect()
	if s.queue, err = open(conn); err != nil {
		return err
	}
	s.metrics = newMetrics(s)
	if !options.NoWorker {
		if s.engine, err = engine.New(stop, options.Engine); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, s.engine.Close()) }()
		worker, err := s.work(stop)
		if err != nil {
			return err
		}
		// After the server, whose requests may be waiting for this worker.
		defer worker.Drain(abort)
	}
	if listener == nil {
		slog.Info("ready")
		<-stop.Done()
		slog.Info("draining")
		return nil
	}
	return s.serve(stop, abort, listener, routes(s))
}

func connect(options Options) (conn *nats.Conn, disconnect func(), err error) {
	stopServer := func() {}
	if options.NATS == "" {
		conn, stopServer, err = queue.Embed(options.Data)
	} else {
		conn, err = queue.Connect(options.NATS, options.NATSCredentials)
	}
	return conn, func() {
		_ = conn.FlushTimeout(lastWords) // an acknowledgement that is lost costs one more delivery
		conn.Close()
		stopServer()
	}, err
}

// listen decides on the resolved address, and before anything is bound to it.
func (s *service) listen() (net.Listener, error) {
	if port, err := strconv.ParseUint(s.options.Listen, 10, 16); err == nil {
		return nil, fmt.Errorf("--listen: %d is only a port: write 127.0.0.1:%[1]d", port)
	}
	address, err := net.ResolveTCPAddr("tcp", s.options.Listen)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w; write an address such as 127.0.0.1:2358", err)
	}
	if s.loopback = address.IP.IsLoopback(); !s.loopback && s.options.Token == "" {
		return nil, fmt.Errorf("%s is not a loopback address, so it needs a token: set JAILD_TOKEN or --token-file", s.options.Listen)
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, err
	}
	return netutil.LimitListener(listener, cap(s.places)+spareConnections), nil
}

func (s *service) serve(stop, abort context.Context, listener net.Listener, routes []route) error {
	server := &http.Server{
		Handler: s.handler(routes), BaseContext: func(net.Listener) context.Context { return abort },
		ReadTimeout: s.options.ClientTimeout, WriteTimeout: s.options.ClientTimeout, MaxHeaderBytes: maxHeader,
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	slog.Info("ready", "address", listener.Addr())
	select {
	case err := <-failed:
		return err
	case <-stop.Done():
	}
	slog.Info("draining")
	if server.Shutdown(abort) != nil {
		ctx, cancel := context.WithTimeout(context.Background(), lastWords)
		defer cancel()
		_ = server.Shutdown(ctx) // Close ends the rest
	}
	s.awaitStores()
	return nil
}

// languages returns those that some worker has offered.
func (s *service) languages(ctx context.Context) engine.Languages {
	if s.options.NATS == "" {
		return s.engine.Languages()
	}
	const fresh = 250 * time.Millisecond
	s.offered.Lock()
	defer s.offered.Unlock()
	if time.Since(s.offered.at) > fresh && s.queue.Connected() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastWords)
		defer cancel()
		if all, err := queue.Languages[engine.Language](ctx, s.queue); err != nil {
			slog.Warn("cannot list the workers' languages", "error", err)
		} else {
			slices.SortFunc(all, func(a, b engine.Language) int { return strings.Compare(a.Name, b.Name) })
			s.offered.languages = all
		}
		s.offered.at = time.Now()
	}
	return s.offered.languages
}
