package service_test

import (
	"slices"
	"testing"

	"github.com/jail/jail/integration/harness"
)

const outOfTime = containing("--max-job-time")

// judging has that many tests, each of which passes if code prints nothing.
func judging(code string, tests int) object {
	return bash(code, "tests", slices.Repeat([]object{{"answer": ""}}, tests), "limits", object{"timeout_ms": 60_000, "cpu_time_ms": 60_000})
}

func TestL9AJobsWholeTimeIsBounded(t *testing.T) {
	t.Parallel()
	_, url := startNATS(t, t.TempDir(), "-1")
	for name, args := range map[string][]string{"alone": nil, "through NATS": {"--nats", url}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := serve(t, append(args, "--max-job-time", "1s", "--concurrency", "5")...)
			jobs := []any{
				d.post(t, "/v1/jobs", object{"judge": judging("sleep 50", 200)}).want(t, 202).at("id"),
				d.post(t, "/v1/jobs", object{"judge": judging("sleep 0.05", 200)}).want(t, 202).at("id"),
			}
			spinning := d.later(t.Context(), "/v1/judge", judging("for ((i = 0; i < 50000; i++)); do :; done", 200))
			repeated := d.later(t.Context(), "/submissions?wait=true", bashSubmission("sleep 0.5", "number_of_runs", 20))
			d.post(t, "/v1/judge", judging("sleep 0.5", 200)).want(t, 422, "error.message", outOfTime)
			(<-spinning).want(t, 422, "error.message", outOfTime)
			(<-repeated).want(t, 201, "status.id", 13, "message", outOfTime)
			for _, id := range jobs {
				d.finishedJob(t, id).want(t, 200, "state", "refused", "error.message", outOfTime, "result", absent)
			}
			d.awaitMetric(t, "jaild_jobs_running", 0)
			d.post(t, "/v1/judge", judging("sleep 0.05", 2)).want(t, 200, "verdict", "AC")
		})
	}
}

// Each test waits for a CPU many times as long as it runs.
func TestV9ABusyHostDoesNotUseUpAJobsTime(t *testing.T) {
	harness.SkipInVM(t)
	patient := setup{}.serveOnOneCPU(t, 60_000, "--max-job-time", "500ms")
	impatient := setup{}.serveOnOneCPU(t, 60_000, "--max-job-time", "500ms", "--max-cpu-wait", "400ms")
	harness.Crowd(t, 12)
	job := judging("for ((i = 0; i < 1500; i++)); do :; done", 15)
	spoiled := impatient.later(t.Context(), "/v1/judge", job)
	patient.post(t, "/v1/judge", job).want(t, 200, "verdict", "AC")
	// This is the control too: it shows that the job lasts longer than its limit.
	(<-spoiled).want(t, 503, "error.message", blameless)
}
