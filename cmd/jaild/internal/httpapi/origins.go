package httpapi

import (
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// AnyOrigin allows the pages of every site.
const AnyOrigin = "*"

// ParseOrigin returns an origin as a browser spells it in its Origin header.
func ParseOrigin(text string) (string, error) {
	if text == AnyOrigin {
		return text, nil
	}
	origin := strings.ToLower(strings.TrimSuffix(text, "/"))
	u, err := url.Parse(origin)
	if err != nil || u.Hostname() == "" || origin != u.Scheme+"://"+u.Host || strings.ContainsFunc(origin, func(r rune) bool { return r == '*' || r > '~' }) {
		return "", errors.New("write * or SCHEME://HOST[:PORT] in ASCII, such as https://ide.example.org")
	}
	usualPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return strings.TrimSuffix(origin, usualPort), nil
}

// shareWithOrigin lets a page read the answer, and reports whether its origin is allowed.
func (c *requestContext) shareWithOrigin() bool {
	allowed, origin, header := c.options.Origins, c.r.Header.Get("Origin"), c.w.Header()
	if allowed == nil {
		return false
	}
	header.Set("Vary", "Origin")
	if origin == "" || !slices.Contains(allowed, origin) && !slices.Contains(allowed, AnyOrigin) {
		return false
	}
	header.Set("Access-Control-Allow-Origin", origin)
	header.Set("Access-Control-Expose-Headers", "Location, Retry-After")
	return true
}

// isPreflight reports whether a browser asks if it may send a request. It sends no token then.
func isPreflight(r *http.Request) bool {
	return r.Method == http.MethodOptions && r.Header.Get("Access-Control-Request-Method") != ""
}

// answerPreflight allows whatever the page asks for: the request itself is checked like
// any other, and its page can then read why it is refused.
func (c *requestContext) answerPreflight() {
	header := c.w.Header()
	header.Set("Access-Control-Allow-Methods", c.r.Header.Get("Access-Control-Request-Method"))
	header["Access-Control-Allow-Headers"] = c.r.Header.Values("Access-Control-Request-Headers")
	header.Set("Access-Control-Allow-Private-Network", "true") // for a public page and a local service
	header.Set("Access-Control-Max-Age", "600")
	c.writeHeader(http.StatusNoContent, "text/plain")
}

var errForeignOrigin = &httpError{http.StatusForbidden, "cross-origin requests are refused: --allow-origin lets a site's pages in"}

// checkOrigin keeps a web page in a local browser from using a service that has no
// token, whether by a cross-origin request or by DNS rebinding.
func checkOrigin(r *http.Request) error {
	host := (&url.URL{Host: r.Host}).Hostname()
	if address, _ := netip.ParseAddr(host); !address.IsLoopback() && !strings.EqualFold(host, "localhost") {
		return &httpError{http.StatusForbidden, "without a token, the Host header must be localhost or a loopback address"}
	}
	origin, fetchSite := r.Header.Get("Origin"), r.Header.Get("Sec-Fetch-Site")
	if origin != "" && origin != "http://"+r.Host || fetchSite != "" && fetchSite != "same-origin" && fetchSite != "none" {
		return errForeignOrigin
	}
	return nil
}
