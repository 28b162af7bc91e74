package e2b

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"strconv"
	"strings"
)

const (
	trafficHeader = "E2b-Traffic-Access-Token"
	maxPortHeader = 64 << 10
)

// proxy passes a request to a port inside. Whatever listens there is untrusted.
func (c *call) proxy() error {
	to := targetOf(c.r)
	box := c.find(to.id)
	if box == nil {
		return sandboxNotFound(to.id)
	}
	port, err := strconv.ParseUint(to.port, 10, 16)
	if err != nil || port == 0 {
		return invalid("%.40q is no port", to.port)
	}
	if public := box.request.Network.AllowPublicTraffic; public != nil && !*public && !sameSecret(c.r.Header.Get(trafficHeader), box.trafficToken) {
		return errorf(http.StatusForbidden, "send this sandbox's traffic token as %s", trafficHeader)
	}
	if err := c.enter(box, box.visitors); err != nil {
		return err
	}
	r := c.r.WithContext(c.ctx)
	if r.ContentLength != 0 {
		if r.Body, err = c.pacedBody(); err != nil {
			return err
		}
	}
	var failure error
	proxy := httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "http", "localhost:"+to.port
			r.Out.URL.RawQuery = r.In.URL.RawQuery
			c.removeSecrets(r.Out.Header)
		},
		// No connection is kept, so an idle sandbox holds none.
		Transport: &http.Transport{
			DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return box.Dial(ctx, uint16(port)) },
			DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: maxPortHeader,
		},
		ModifyResponse: func(response *http.Response) error {
			if !to.byHost {
				keepFromOrigin(response.Header)
			}
			return nil
		},
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0), // the program's faults are not the operator's
		ErrorHandler:  func(_ http.ResponseWriter, _ *http.Request, err error) { failure = err },
	}
	proxy.ServeHTTP(c.w, r)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](failure); failure == nil || tooLarge {
		return failure
	}
	return portNotOpen(to.id)
}

// removeSecrets removes the headers of this protocol, and any that holds the service's
// token. An Authorization header that is meant for the program stays.
func (c *call) removeSecrets(header http.Header) {
	for _, name := range []string{trafficHeader, "E2b-Sandbox-Id", "E2b-Sandbox-Port"} {
		header.Del(name)
	}
	isSecret := func(word string) bool {
		return sameSecret(word, c.options.Token) || sameSecret(word, c.box.accessToken)
	}
	for name, values := range header {
		if slices.ContainsFunc(strings.Fields(strings.Join(values, " ")), isSecret) {
			delete(header, name)
		}
	}
}

// keepFromOrigin is for a sandbox's content that goes out under the service's own host
// name. A browser then gives it none of that origin's rights.
func keepFromOrigin(header http.Header) {
	for name := range header {
		if strings.HasPrefix(name, "Access-Control-") {
			delete(header, name)
		}
	}
	header.Del("Set-Cookie")
	header.Set("Content-Security-Policy", "sandbox")
	header.Set("Cache-Control", "no-store")
}
