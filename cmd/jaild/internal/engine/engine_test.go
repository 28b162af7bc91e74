package engine

import (
	"testing"

	"github.com/jail/jail/runner"
)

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
