package image

import (
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

// unplugged sends nothing anywhere.
type unplugged struct{}

var errPassed = errors.New("the request was passed on")

func (unplugged) RoundTrip(*http.Request) (*http.Response, error) { return nil, errPassed }

func TestPlainHTTPIsOnlyForLoopback(t *testing.T) {
	for url, want := range map[string]bool{
		"https://registry.test/v2/": true, "http://localhost:5000/v2/": true, "http://127.0.0.1/v2/": true, "http://[::1]:5000/v2/": true,
		"http://registry.test/v2/": false, "http://10.0.0.1:5000/v2/": false, "http://localhost.test/v2/": false,
	} {
		_, err := tlsOnly{unplugged{}}.RoundTrip(httptest.NewRequest(http.MethodGet, url, nil)) //nolint:bodyclose // there is no response
		if errors.Is(err, errPassed) != want {
			t.Errorf("%s: %v", url, err)
		}
	}
}

func TestASilentRegistryIsGivenUp(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}))
	defer server.Close()
	response, err := (&http.Client{Transport: newTransport(false, 200*time.Millisecond)}).Get(server.URL)
	if err == nil {
		defer response.Body.Close()
		_, err = io.ReadAll(response.Body)
	}
	if timeout, ok := errors.AsType[net.Error](err); !ok || !timeout.Timeout() {
		t.Errorf("the error is %v", err)
	}
}
