package judge0

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/jail/jail/internal/jsonenc"
	"github.com/jail/jail/internal/sandbox/egress"
)

const (
	callbackTries = 3
	callbackTime  = 5 * time.Second
	callbackPause = 500 * time.Millisecond
)

// CallBack sends a finished submission to its callback_url. It follows no
// redirect and uses no proxy, so it reaches nothing but a granted host.
func CallBack(ctx context.Context, hosts egress.Grants, v *View) error {
	object, _ := v.Render(DefaultFields, true) // with base64 it cannot fail
	body, err := jsonenc.Marshal(object)
	if err != nil {
		return err
	}
	client := &http.Client{
		Timeout:       callbackTime,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			DisableKeepAlives: true, MaxResponseHeaderBytes: 64 << 10, TLSHandshakeTimeout: callbackTime,
			DialContext: func(ctx context.Context, _, address string) (net.Conn, error) { return hosts.Dial(ctx, address) },
		},
	}
	for try := 1; ; try++ {
		err := put(ctx, client, *v.Submission.CallbackURL, body)
		if err == nil || try == callbackTries {
			return err
		}
		select {
		case <-time.After(callbackPause):
		case <-ctx.Done():
			return err
		}
	}
}

func put(ctx context.Context, client *http.Client, to string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, to, bytes.NewReader(body))
	if err != nil {
		return err
	}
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

func mayCallBack(hosts egress.Grants, text string) bool {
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
