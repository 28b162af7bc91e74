package service

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jail/jail/internal/queue"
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
			return &httpError{http.StatusNotFound, "there is no such route"}
		}
		x.w.Header().Set("Allow", strings.Join(allowed, ", "))
		return &httpError{http.StatusMethodNotAllowed, "this route takes " + strings.Join(allowed, " or ")}
	}
	for _, route := range append(routes, route{"/", unknown}) {
		mux.HandleFunc(route.pattern, func(w http.ResponseWriter, r *http.Request) { s.exchange(w, r, route) })
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Judge0's own examples post to /submissions/.
		if r.URL.Path != "/" {
			r.URL.Path = strings.TrimSuffix(r.URL.Path, "/")
		}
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
	took := time.Since(start)
	s.metrics.requests.WithLabelValues(route.pattern, strconv.Itoa(x.status)).Inc()
	s.metrics.durations.WithLabelValues(route.pattern).Observe(took.Seconds())
	level := slog.LevelInfo
	if r.Method == http.MethodGet && x.status == http.StatusOK {
		level = slog.LevelDebug // polls and probes
	}
	// The path is left out: a job's id is the key to its result.
	slog.Log(x.ctx, level, "request", "route", route.pattern, "status", x.status, "took", took, "client", r.RemoteAddr)
}

func (x *exchange) handle(route route) error {
	if x.loopback {
		if err := checkOrigin(x.r); err != nil {
			return err
		}
	}
	if route.pattern != healthRoute && !x.authentic() {
		x.w.Header().Set("WWW-Authenticate", "Bearer")
		return &httpError{http.StatusUnauthorized, "send the token as `Authorization: Bearer TOKEN` or `X-Auth-Token: TOKEN`"}
	}
	if x.r.Method == http.MethodPost {
		select {
		case x.places <- struct{}{}:
			defer func() { <-x.places }()
		default:
			return queue.ErrFull
		}
	}
	return route.handle(x)
}

// checkOrigin keeps a web page from using a service that trusts its machine:
// directly, or by pointing a name of its own at the loopback.
func checkOrigin(r *http.Request) error {
	host := (&url.URL{Host: r.Host}).Hostname()
	if address, _ := netip.ParseAddr(host); !address.IsLoopback() && !strings.EqualFold(host, "localhost") {
		return &httpError{http.StatusForbidden, "the Host header must be localhost or a loopback address"}
	}
	origin, site := r.Header.Get("Origin"), r.Header.Get("Sec-Fetch-Site")
	if origin != "" && origin != "http://"+r.Host || site != "" && site != "same-origin" && site != "none" {
		return &httpError{http.StatusForbidden, "cross-origin requests are refused"}
	}
	return nil
}

func (x *exchange) authentic() bool {
	if x.options.Token == "" {
		return true
	}
	scheme, bearer, _ := strings.Cut(x.r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		bearer = ""
	}
	// Digests have one length, so the token's does not show either.
	given, wanted := sha256.Sum256([]byte(cmp.Or(x.r.Header.Get("X-Auth-Token"), bearer))), sha256.Sum256([]byte(x.options.Token))
	return subtle.ConstantTimeCompare(given[:], wanted[:]) == 1
}

func (x *exchange) health() error {
	if !x.queue.Connected() {
		return errNoQueue
	}
	x.send(http.StatusOK, "text/plain", []byte("ok\n"))
	return nil
}
