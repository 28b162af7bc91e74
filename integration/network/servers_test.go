// Package network_test reaches servers of its own, on the host's loopback, from
// inside the sandbox.
package network_test

import (
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/jail/jail/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// A webServer counts its connections.
type webServer struct {
	*httptest.Server
	address        string
	accepted, open atomic.Int32
}

func newWebServer(t *testing.T, scheme string, handler http.HandlerFunc) *webServer {
	s := &webServer{Server: httptest.NewUnstartedServer(handler)}
	s.address = s.Listener.Addr().String()
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.accepted.Add(1)
			s.open.Add(1)
		} else if state == http.StateClosed {
			s.open.Add(-1)
		}
	}
	s.EnableHTTP2 = scheme == "https"
	if s.EnableHTTP2 {
		s.StartTLS()
	} else {
		s.Start()
	}
	t.Cleanup(s.Close)
	return s
}

// flags grant the server, and make every client trust its certificate.
func (s *webServer) flags(t *testing.T) []string {
	flags := []string{"--allow-host", s.address}
	if s.TLS == nil {
		return flags
	}
	file := filepath.Join(t.TempDir(), "ca.pem")
	harness.NoError(t, os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw}), 0o644))
	for _, name := range []string{"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO"} {
		flags = append(flags, "--env", name+"=/box/ca.pem")
	}
	return append(flags, "--in", file)
}

// mirror answers with the request's method, path and body.
func mirror(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	fmt.Fprintf(w, "%s %s %s", r.Method, r.URL, body)
}

func eachScheme(t *testing.T, test func(t *testing.T, scheme string)) {
	for _, scheme := range []string{"http", "https"} {
		t.Run(scheme, func(t *testing.T) { test(t, scheme) })
	}
}
