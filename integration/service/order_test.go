package service_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
)

// threeShells has the languages a, b and c.
var threeShells = setup{profiles: map[string]string{"a": `extends = "bash"`, "b": `extends = "bash"`, "c": `extends = "bash"`}}

func startShellWorker(t *testing.T, url string) *daemon {
	t.Helper()
	return threeShells.start(t, "worker", "--nats", url, "--concurrency", "1", "--max-timeout", "10m", "--lang", "a", "--lang", "b", "--lang", "c")
}

func TestJobsAreTakenOldestFirstAcrossLanguages(t *testing.T) {
	t.Parallel()
	_, url := startNATS(t, t.TempDir(), "-1")
	d := serve(t, "--nats", url, "--no-worker")
	startShellWorker(t, url).stop(t) // its languages stay
	d.awaitLanguage(t, "c")
	var ids []any
	for _, language := range strings.Split("ccccaaabcbbbbaca", "") {
		ids = append(ids, d.queueJob(t, "echo $EPOCHREALTIME", "language", language))
	}
	startShellWorker(t, url)
	var times []string
	for _, id := range ids {
		times = append(times, d.finishedJob(t, id).want(t, 200, "state", "done").at("result.stdout").(string))
	}
	if !slices.IsSorted(times) {
		t.Errorf("the jobs ran at %q", times)
	}
}

func TestABusyWorkerHoldsNoJobOfItsOtherLanguages(t *testing.T) {
	t.Parallel()
	_, url := startNATS(t, t.TempDir(), "-1")
	d := serve(t, "--nats", url, "--no-worker", "--max-timeout", "10m")
	busy := startShellWorker(t, url)
	d.awaitLanguage(t, "c")
	d.post(t, "/v1/jobs", object{"execute": with(endless(), "language", "a")}).want(t, 202)
	busy.awaitMetric(t, "jaild_jobs_running", 1)
	ids := []any{d.queueJob(t, "true", "language", "b"), d.queueJob(t, "true", "language", "c")}
	startShellWorker(t, url)
	for _, id := range ids {
		d.finishedJob(t, id).want(t, 200, "state", "done")
	}
	harness.Eventually(t, "only the endless job is left", func() bool { return d.metric(t, "jaild_queue_jobs") == 1 })
}
