package engine

import (
	"context"
	"errors"
	"testing"

	"github.com/jail/jail/runner"
)

func TestAcquireWaitsForAFreeSlot(t *testing.T) {
	e := &Engine{slots: make(chan struct{}, 1)}
	release, err := e.Acquire(t.Context())
	if err != nil || e.Busy() != 1 {
		t.Fatalf("got %v with %d busy", err, e.Busy())
	}
	canceled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := e.Acquire(canceled); !errors.Is(err, context.Canceled) {
		t.Errorf("a second request got %v", err)
	}
	release()
	if e.Busy() != 0 {
		t.Errorf("%d are busy after the release", e.Busy())
	}
}

// A worker's rules and languages can be narrower than those of the server that queued
// the job. This engine has no runners, so a request that got past the checks would panic.
func TestRunningChecksAgain(t *testing.T) {
	e := &Engine{options: Options{Rules: testRules}, languages: testLanguages}
	const members = `"tests": [{}], "limits": {"pids": 201}`
	_, _, err := request[Execute](t, members).Run(t.Context(), e)
	wantRefusal(t, err, "limits.pids")
	_, _, err = request[Judge](t, members).Run(t.Context(), e)
	wantRefusal(t, err, "limits.pids")
	_, _, err = request[Call](t, members).Run(t.Context(), e)
	wantRefusal(t, err, "limits.pids")
	_, err = e.Compile(t.Context(), runner.Source{Language: "./own.toml"}, false)
	wantRefusal(t, err, "must be one of")
	_, err = e.Compile(t.Context(), runner.Source{Language: "c"}, true)
	wantRefusal(t, err, "granted no hosts")
}
