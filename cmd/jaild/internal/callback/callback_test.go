package callback

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jail/jail/internal/sandbox/egress"
)

func grant(t *testing.T, hosts ...string) egress.Grants {
	t.Helper()
	grants, err := egress.ParseGrants(hosts)
	if err != nil {
		t.Fatal(err)
	}
	return grants
}

func TestCallbackURLsNameGrantedHosts(t *testing.T) {
	hosts := grant(t, "any.test", "secure.test:443")
	longest := "http://any.test/" + strings.Repeat("a", 2048-len("http://any.test/"))
	for url, want := range map[string]bool{
		"http://any.test/a": true, "https://any.test:8443": true, "https://secure.test": true, "http://secure.test:443": true, longest: true,
		"http://secure.test": false, "https://secure.test:8443": false, "http://other.test": false, "http://any.test@other.test": false,
		"ftp://any.test:21": false, "any.test": false, "http://any.test/%": false, longest + "a": false,
	} {
		if Allowed(hosts, url) != want {
			t.Errorf("%.40s: want %v", url, want)
		}
	}
}

// receiver answers each callback with the next status, and counts them.
func receiver(t *testing.T, statuses ...int) (server *httptest.Server, calls *atomic.Int32) {
	calls = new(atomic.Int32)
	server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		got := fmt.Sprintln(r.Method, r.RequestURI, r.Header.Get("Content-Type"), r.ContentLength, string(body))
		if want := `PUT /?secret application/json 14 {"stdout":"<"}` + "\n"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(statuses[min(int(calls.Add(1)), len(statuses))-1])
	}))
	t.Cleanup(server.Close)
	return server, calls
}

func callBack(t *testing.T, hosts egress.Grants, server *httptest.Server) error {
	return Send(t.Context(), hosts, server.URL+"/?secret", map[string]string{"stdout": "<"})
}

func TestCallbacksAreRetriedOnlyAfterServerErrors(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		statuses []int
		fails    bool
	}{
		"taken":                  {[]int{200}, false},
		"refused":                {[]int{404}, false},
		"redirected":             {[]int{307}, false},
		"taken the second time":  {[]int{500, 204}, false},
		"given up after a third": {[]int{503, 503, 503}, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, calls := receiver(t, c.statuses...)
			err := callBack(t, grant(t, server.Listener.Addr().String()), server)
			if (err != nil) != c.fails || int(calls.Load()) != len(c.statuses) {
				t.Errorf("got %v after %d calls", err, calls.Load())
			}
		})
	}
}

// A worker's grants can be narrower than those of the server that checked the URL.
func TestACallbackReachesOnlyAGrantedHost(t *testing.T) {
	t.Parallel()
	granted, _ := receiver(t, 200)
	other, calls := receiver(t, 200)
	err := callBack(t, grant(t, granted.Listener.Addr().String()), other)
	if err == nil || calls.Load() != 0 {
		t.Fatalf("got %v after %d calls", err, calls.Load())
	}
	if strings.Contains(err.Error(), "secret") {
		t.Errorf("the error, which is logged, has the URL: %v", err)
	}
}
