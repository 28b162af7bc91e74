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
	given := sha256.Sum256([]byte(cmp.Or(x.r.Header.Get("X-Auth-Token"), bearer)))
	return subtle.ConstantTimeCompare(given[:], x.token[:]) == 1
}
