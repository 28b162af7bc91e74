package httpapi

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/netutil"

	"github.com/jail/jail/cmd/jaild/internal/e2b"
)

const (
	maxHeader = 16 << 10
	// spareConnections are allowed beyond one for each POST that may be in progress.
	spareConnections = 4096
)

// listen resolves the address first, so that a port beyond the loopback is never
// open without a token.
func (s *service) listen() (net.Listener, error) {
	if port, err := strconv.ParseUint(s.options.Listen, 10, 16); err == nil {
		return nil, fmt.Errorf("--listen: %d is only a port: write 127.0.0.1:%[1]d", port)
	}
	address, err := net.ResolveTCPAddr("tcp", s.options.Listen)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w; write an address such as 127.0.0.1:2358", err)
	}
	if slices.Contains(s.options.Origins, AnyOrigin) && s.options.Token == "" {
		return nil, errors.New("--allow-origin * lets every site run programs here, so it needs a token: set JAILD_TOKEN, or name each origin")
	}
	if !address.IP.IsLoopback() && s.options.Token == "" {
		return nil, fmt.Errorf("%s is not a loopback address, so it needs a token: set JAILD_TOKEN or --token-file", s.options.Listen)
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, err
	}
	return netutil.LimitListener(listener, cap(s.postSlots)+spareConnections+s.options.Workspaces.Count*e2b.ConnectionsEach), nil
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
	if err := server.Shutdown(abort); err != nil {
		// abort has canceled the requests. Give them time to tell their clients.
		ctx, cancel := context.WithTimeout(context.Background(), briefWait)
		defer cancel()
		_ = server.Shutdown(ctx) // Close ends the rest
	}
	s.awaitStores()
	return nil
}

func (s *service) handler(routes []route) http.Handler {
	mux := http.NewServeMux()
	unknown := func(c *requestContext) error {
		var allowed []string
		for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete} {
			if _, pattern := mux.Handler(&http.Request{Method: method, URL: c.r.URL}); pattern != "/" {
				allowed = append(allowed, method)
			}
		}
		if allowed == nil {
			return &httpError{http.StatusNotFound, "there is no such route: programs go to POST /v1/execute, and " + seeOpenAPI}
		}
		c.w.Header().Set("Allow", strings.Join(allowed, ", "))
		return &httpError{http.StatusMethodNotAllowed, "this route takes " + strings.Join(allowed, " or ")}
	}
	for _, route := range slices.Concat(routes, []route{{"/", unknown}}) {
		mux.HandleFunc(route.pattern, func(w http.ResponseWriter, r *http.Request) { s.serveRoute(w, r, route) })
	}
	own := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Judge0 takes /submissions/, and the //submissions of a base URL that ends in a slash.
		r.URL.Path = path.Clean(r.URL.Path)
		mux.ServeHTTP(w, r)
	})
	if s.workspaces == nil {
		return own
	}
	return s.workspaces.Handler(s.serveWorkspace, own)
}

// serveRoute answers one request, and then counts and logs it.
func (s *service) serveRoute(w http.ResponseWriter, r *http.Request, route route) {
	start := time.Now()
	c := s.newRequest(w, r)
	defer c.memory.release()
	err := c.guardAndHandle(route)
	if err != nil && c.status == 0 { // an answer that has begun cannot be replaced
		c.replyError(err)
	}
	c.count(route.pattern, start)
}

func (s *service) newRequest(w http.ResponseWriter, r *http.Request) *requestContext {
	return &requestContext{service: s, w: w, r: r, ctx: r.Context(), memory: reservation{budget: s.memory}}
}

// count adds an answered request to the metrics and the log.
func (c *requestContext) count(route string, start time.Time) {
	took := time.Since(start)
	c.metrics.requests.WithLabelValues(route, strconv.Itoa(c.status)).Inc()
	c.metrics.durations.WithLabelValues(route).Observe(took.Seconds())
	level := slog.LevelInfo
	if c.r.Method == http.MethodGet && c.status == http.StatusOK {
		level = slog.LevelDebug // polls and probes
	}
	// The path is left out: a job's id is the key to its result.
	slog.Log(c.ctx, level, "request", "route", route, "status", c.status, "took", took, "client", c.r.RemoteAddr)
}
