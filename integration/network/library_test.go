package network_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

func curl(url string) nsjail.Cmd { return nsjail.Cmd{Args: []string{"curl", "-fsS", url}} }

func eachRunner(t *testing.T, config nsjail.Config, test func(*testing.T, harness.Runner)) {
	harness.Need(t, "/usr/bin/curl")
	for name, open := range map[string]func() (harness.Runner, error){
		"Pool":    func() (harness.Runner, error) { return nsjail.NewPool(config, 2) },
		"Sandbox": func() (harness.Runner, error) { return nsjail.NewSandbox(t.Context(), config) },
	} {
		t.Run(name, func(t *testing.T) {
			defer checkNothingIsLeft(t)()
			runner, err := open()
			harness.NoError(t, err)
			test(t, runner)
			harness.NoError(t, runner.Close())
		})
	}
}

func checkNothingIsLeft(t *testing.T) func() {
	descriptors := func() int {
		entries, err := os.ReadDir("/proc/self/fd")
		harness.NoError(t, err)
		return len(entries)
	}
	harness.Run(t, nsjail.Config{}, nsjail.Cmd{Args: []string{"true"}}) // for what is opened once
	files, goroutines := descriptors(), runtime.NumGoroutine()
	return func() {
		if !t.Failed() {
			harness.Eventually(t, "the descriptors are closed", func() bool { return descriptors() <= files })
			harness.Eventually(t, "the goroutines have ended", func() bool { return runtime.NumGoroutine() <= goroutines })
		}
	}
}

func TestEachRunHasItsOwnRefusals(t *testing.T) {
	server := newWebServer(t, "http", mirror)
	eachRunner(t, nsjail.Config{AllowHosts: []string{server.address}}, func(t *testing.T, runner harness.Runner) {
		var runs sync.WaitGroup
		for i := range 6 {
			runs.Go(func() {
				host := fmt.Sprintf("h%d.example.test:80", i)
				if got, err := runner.Run(t.Context(), curl(host)); err != nil || !slices.Equal(got.RefusedHosts, []string{host}) {
					t.Errorf("%s: %+v, %v", host, got.Report(), err)
				}
				if got, err := runner.Run(t.Context(), curl(server.URL)); err != nil || string(got.Stdout) != "GET / " || got.RefusedHosts != nil {
					t.Errorf("granted: %+v, %v", got.Report(), err)
				}
			})
		}
		runs.Wait()
	})
}

func TestConnectionsEndWithTheirRun(t *testing.T) {
	cancels := make(chan context.CancelFunc, 1)
	server := newWebServer(t, "http", func(_ http.ResponseWriter, r *http.Request) {
		(<-cancels)()
		<-r.Context().Done()
	})
	eachRunner(t, nsjail.Config{AllowHosts: []string{server.address}}, func(t *testing.T, runner harness.Runner) {
		ctx, cancel := context.WithCancel(t.Context())
		cancels <- cancel
		if got, err := runner.Run(ctx, curl(server.URL)); err != nil || got.Status != nsjail.Canceled {
			t.Errorf("%+v, %v", got.Report(), err)
		}
		harness.Eventually(t, "the server's connection is closed", func() bool { return server.open.Load() == 0 })
	})
}

func TestAPoolShowsNoEarlierRunsConnections(t *testing.T) {
	harness.Need(t, "/usr/bin/curl")
	server := newWebServer(t, "http", mirror)
	pool, err := nsjail.NewPool(nsjail.Config{AllowHosts: []string{server.address}}, 1)
	harness.NoError(t, err)
	defer pool.Close()
	// The heading and the proxy's listener, and then the connection's remains too.
	cmd := nsjail.Cmd{Args: []string{"sh", "-ec", `wc -l </proc/net/tcp; curl -fs -o /dev/null "$0"; test $(wc -l </proc/net/tcp) -gt 2`, server.URL}}
	for range 3 {
		if got, err := pool.Run(t.Context(), cmd); err != nil || got.Status != nsjail.OK || string(got.Stdout) != "2\n" {
			t.Errorf("%+v, %v", got.Report(), err)
		}
	}
}
