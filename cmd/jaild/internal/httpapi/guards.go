package httpapi

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/jail/jail/cmd/jaild/internal/queue"
)

// guardAndHandle calls a route's handler if the request may be served.
func (c *requestContext) guardAndHandle(route route) error {
	if c.loopback {
		if err := checkOrigin(c.r); err != nil {
			return err
		}
	}
	if route.pattern != healthRoute && !c.hasToken() {
		c.w.Header().Set("WWW-Authenticate", "Bearer")
		return &httpError{http.StatusUnauthorized, "send the token as `Authorization: Bearer TOKEN` or `X-Auth-Token: TOKEN`"}
	}
	if c.r.Method == http.MethodPost {
		select {
		case c.postSlots <- struct{}{}:
			defer func() { <-c.postSlots }()
		default:
			return queue.ErrFull
		}
	}
	return route.handle(c)
}

// checkOrigin keeps a web page in a local browser from using a service on the
// loopback, whether by a cross-origin request or by DNS rebinding.
func checkOrigin(r *http.Request) error {
	host := (&url.URL{Host: r.Host}).Hostname()
	if address, _ := netip.ParseAddr(host); !address.IsLoopback() && !strings.EqualFold(host, "localhost") {
		return &httpError{http.StatusForbidden, "the Host header must be localhost or a loopback address"}
	}
	origin, fetchSite := r.Header.Get("Origin"), r.Header.Get("Sec-Fetch-Site")
	if origin != "" && origin != "http://"+r.Host || fetchSite != "" && fetchSite != "same-origin" && fetchSite != "none" {
		return &httpError{http.StatusForbidden, "cross-origin requests are refused"}
	}
	return nil
}

func (c *requestContext) hasToken() bool {
	if c.options.Token == "" {
		return true
	}
	scheme, bearer, _ := strings.Cut(c.r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		bearer = ""
	}
	// Comparing digests keeps the time taken from revealing the token's length.
	given := sha256.Sum256([]byte(cmp.Or(c.r.Header.Get("X-Auth-Token"), bearer)))
	wanted := sha256.Sum256([]byte(c.options.Token))
	return subtle.ConstantTimeCompare(given[:], wanted[:]) == 1
}
