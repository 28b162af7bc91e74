// Package callback sends a finished job to the URL that its client gave, if the
// operator has granted that URL's host.
package callback

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/jail/jail/cmd/jaild/internal/jsonparts"
	"github.com/jail/jail/internal/sandbox/egress"
)

// A callback is tried Tries times at most, and each try may take Timeout.
const (
	Tries   = 3
	Timeout = 5 * time.Second

	pause  = 500 * time.Millisecond
	maxURL = 2048
)

// Allowed reports whether text is an HTTP URL of a granted host.
func Allowed(hosts egress.Grants, text string) bool {
	to, err := url.Parse(text)
	if err != nil || len(text) > maxURL {
		return false
	}
	port, known := map[string]string{"http": "80", "https": "443"}[to.Scheme]
	if to.Port() != "" {
		port = to.Port()
	}
	return known && hosts.Lists(net.JoinHostPort(to.Hostname(), port))
}

// Send puts a value's JSON to a URL. It follows no redirect and uses no proxy, so it
// reaches nothing but a granted host.
func Send(ctx context.Context, hosts egress.Grants, to string, value any) error {
	body, err := jsonparts.Split(value)
	if err != nil {
		return err
	}
	client := &http.Client{
		Timeout:       Timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			DisableKeepAlives: true, MaxResponseHeaderBytes: 64 << 10, TLSHandshakeTimeout: Timeout,
			DialContext: func(ctx context.Context, _, address string) (net.Conn, error) { return hosts.Dial(ctx, address) },
		},
	}
	length := body.Len()
	for try := 1; ; try++ {
		err := put(ctx, client, to, body.Reader(), length)
		if err == nil || try == Tries {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return err
		}
	}
}

func put(ctx context.Context, client *http.Client, to string, body io.ReadCloser, length int64) error {
	defer body.Close()
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, to, body)
	if err != nil {
		return err
	}
	request.ContentLength = length
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return errors.Unwrap(err) // leave out the URL, which may hold a secret: this is logged
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusInternalServerError {
		return fmt.Errorf("the answer was %d", response.StatusCode)
	}
	return nil
}
