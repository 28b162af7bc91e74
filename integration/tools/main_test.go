// Package tools_test runs each sandboxed tool for real, within its grant and beyond it.
package tools_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

func TestMain(m *testing.M) { harness.Main(m) }

// A tool is a built-in profile with some flags.
type tool struct {
	*testing.T
	flags []string
}

func newTool(t *testing.T, name string) tool {
	if os.Getenv("JAIL_TEST_ALL") == "" {
		t.Skip("JAIL_TEST_ALL is not set: `make test-all` runs this")
	}
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	return tool{t, []string{"--profile", name}}
}

func (t tool) with(flags ...string) tool { return tool{t.T, slices.Concat(t.flags, flags)} }

func (t tool) run(args ...string) nsjail.Report {
	t.Helper()
	report, _ := harness.RunJSON(t, slices.Concat(t.flags, []string{"--"}, args)...)
	return report
}

// works returns what the tool printed.
func (t tool) works(args ...string) string {
	t.Helper()
	report := t.run(args...)
	if report.Status != nsjail.OK {
		t.Fatalf("%q %q: %s %s: %s", t.flags, args, report.Status, report.Syscall, report.Stderr)
	} else if report.StdoutBase64 != nil {
		return string(report.StdoutBase64)
	}
	return report.Stdout
}

func (t tool) prints(want string, args ...string) {
	t.Helper()
	if got := t.works(args...); !strings.Contains(got, want) {
		t.Errorf("%q %q: got %.300q, want %q", t.flags, args, got, want)
	}
}

// fails wants the tool to give up by itself, with the reason on stderr.
func (t tool) fails(reason string, args ...string) nsjail.Report {
	t.Helper()
	report := t.run(args...)
	if report.Status != nsjail.NonzeroExit || !strings.Contains(report.Stderr, reason) {
		t.Errorf("%q %q: got %+v, want %q", t.flags, args, report, reason)
	}
	return report
}

// dirWith makes a directory on the host, with the given names and contents.
func dirWith(t *testing.T, files ...string) string {
	dir := t.TempDir()
	for file := range slices.Chunk(files, 2) {
		harness.NoError(t, os.WriteFile(filepath.Join(dir, file[0]), []byte(file[1]), 0o644))
	}
	return dir
}

func checkHolds(t *testing.T, dir string, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	harness.NoError(t, err)
	if !slices.EqualFunc(entries, want, func(e os.DirEntry, name string) bool { return e.Name() == name }) {
		t.Errorf("the folder holds %v, want %q", entries, want)
	}
}

// A webServer serves a directory on the host's loopback.
type webServer struct {
	url, address string
	requests     atomic.Int32
}

func newWebServer(t *testing.T, handler http.Handler) *webServer {
	s := new(webServer)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	s.url, s.address = server.URL, server.Listener.Addr().String()
	return s
}

// checkRefused wants a run to have asked for the server in vain.
func (s *webServer) checkRefused(t *testing.T, report nsjail.Report) {
	t.Helper()
	if !slices.Equal(report.RefusedHosts, []string{s.address}) || s.requests.Load() != 0 {
		t.Errorf("refused %q, and the server saw %d requests", report.RefusedHosts, s.requests.Load())
	}
}
