package httpapi

import (
	"log/slog"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A route's pattern is one of [http.ServeMux].
type route struct {
	pattern string
	handle  func(*exchange) error
}

const healthRoute = "GET /healthz"

func (s *service) operatorRoutes() []route {
	return []route{{healthRoute, (*exchange).health}, {"GET /metrics", (*exchange).scrape}}
}

func (s *service) routes() []route {
	return slices.Concat(s.operatorRoutes(), nativeRoutes, judge0Routes)
}

func (s *service) handler(routes []route) http.Handler {
	mux := http.NewServeMux()
	unknown := func(x *exchange) error {
		var allowed []string
		for _, method := range []string{http.MethodGet, http.MethodPost} {
			if _, pattern := mux.Handler(&http.Request{Method: method, URL: x.r.URL}); pattern != "/" {
				allowed = append(allowed, method)
			}
		}
		if allowed == nil {
			return &httpError{http.StatusNotFound, "there is no such route: programs go to POST /v1/execute, and " + seeOpenAPI}
		}
		x.w.Header().Set("Allow", strings.Join(allowed, ", "))
		return &httpError{http.StatusMethodNotAllowed, "this route takes " + strings.Join(allowed, " or ")}
	}
	for _, route := range append(routes, route{"/", unknown}) {
		mux.HandleFunc(route.pattern, func(w http.ResponseWriter, r *http.Request) { s.exchange(w, r, route) })
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Judge0 takes /submissions/, and the //submissions of a base URL that ends in a slash.
		r.URL.Path = path.Clean(r.URL.Path)
		mux.ServeHTTP(w, r)
	})
}

func (s *service) exchange(w http.ResponseWriter, r *http.Request, route route) {
	start := time.Now()
	x := &exchange{service: s, w: w, r: r, ctx: r.Context(), memory: share{budget: &s.memory}}
	defer x.memory.release()
	if err := x.handle(route); err != nil && x.status == 0 {
		x.fail(err)
	}
	// The answer is out, so the client waits for none of this.
	took := time.Since(start)
	s.metrics.count(x.ran)
	s.metrics.requests.WithLabelValues(route.pattern, strconv.Itoa(x.status)).Inc()
	s.metrics.durations.WithLabelValues(route.pattern).Observe(took.Seconds())
	level := slog.LevelInfo
	if r.Method == http.MethodGet && x.status == http.StatusOK {
		level = slog.LevelDebug // polls and probes
	}
	// The path is left out: a job's id is the key to its result.
	slog.Log(x.ctx, level, "request", "route", route.pattern, "status", x.status, "took", took, "client", r.RemoteAddr)
}

func (x *exchange) health() error {
	if !x.queue.Connected() {
		return errNoQueue
	}
	x.send(http.StatusOK, "text/plain", []byte("ok\n"))
	return nil
}
