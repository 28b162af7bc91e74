package service_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
)

// listen returns a function that waits for the next event, which must have that name.
func (d *daemon) listen(t *testing.T, method, path string, body any) (next func(name string) answer) {
	t.Helper()
	response, err := client.Do(d.request(t.Context(), method, path, body, "Accept", "text/event-stream"))
	harness.NoError(t, err)
	t.Cleanup(func() { response.Body.Close() })
	lines := bufio.NewReader(response.Body)
	return func(name string) answer {
		t.Helper()
		var event string
		for !strings.HasSuffix(event, "\n\n") {
			line, err := lines.ReadString('\n')
			event = strings.TrimPrefix(event+line, ":\n\n") // a comment keeps the answer alive
			if err != nil {
				t.Fatalf("status %d, %q: %v", response.StatusCode, event, err)
			}
		}
		data, named := strings.CutPrefix(event, "event: "+name+"\ndata: ")
		if !named {
			t.Fatalf("got %q, want an event named %s", event, name)
		}
		a := answer{status: response.StatusCode, text: data}
		harness.NoError(t, json.Unmarshal([]byte(data), &a.json))
		return a
	}
}

func TestVerdictsComeAsEvents(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(t *testing.T) *daemon{
		"on one machine": func(t *testing.T) *daemon { return startWithProblems(t, "serve", "--max-timeout", "10m") },
		"from a worker": func(t *testing.T) *daemon {
			_, url := startNATS(t, t.TempDir(), "-1")
			d := serve(t, "--nats", url, "--no-worker", "--max-timeout", "10m")
			startWithProblems(t, "worker", "--nats", url, "--max-timeout", "10m")
			harness.Eventually(t, "the server knows of Bash", func() bool { return strings.Contains(d.get(t, "/v1/languages").text, "bash") })
			return d
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := start(t)
			// The last test never ends, so the verdicts before it cannot come from a result.
			d.put(t, "p?timeout_ms=600000", tree{"1.in": "0", "1.ans": "", "2.in": "0", "2.ans": "x", "3.in": "600", "3.ans": ""}).want(t, 201)
			wantTwo := func(next func(string) answer) {
				t.Helper()
				next("test").want(t, 200, "number", 1, "name", "1", "verdict", "AC")
				next("test").want(t, 200, "number", 2, "name", "2", "verdict", "WA")
			}
			sleeper := bash(`sleep "$(cat)"`, "problem", "p")
			job := fmt.Sprint("/v1/jobs/", d.post(t, "/v1/jobs", object{"judge": sleeper}).want(t, 202).at("id"))
			early := d.listen(t, http.MethodGet, job, nil)
			wantTwo(early)
			wantTwo(d.listen(t, http.MethodGet, job, nil)) // A late client gets all from the first.
			d.do(t, http.MethodDelete, job, nil).want(t, 200)
			early("result").want(t, 200, "state", "canceled")

			// More tests than a worker reports at once each come once, and in order.
			const count = 120
			var tests []object
			for range count {
				tests = append(tests, object{"answer": ""})
			}
			wantAll := func(next func(string) answer) answer {
				t.Helper()
				for i := 1; i <= count; i++ {
					next("test").want(t, 200, "number", i, "name", fmt.Sprint(i))
				}
				return next("result")
			}
			wantAll(d.listen(t, http.MethodPost, "/v1/judge", bash(":", "tests", tests))).want(t, 200, "verdict", "AC", "tests.119.name", "120")
			id := d.post(t, "/v1/jobs", object{"judge": bash(":", "tests", tests)}).want(t, 202).at("id")
			d.finishedJob(t, id)
			wantAll(d.listen(t, http.MethodGet, fmt.Sprint("/v1/jobs/", id), nil)).want(t, 200, "state", "done", "result.verdict", "AC")

			d.post(t, "/v1/judge", bash(":", "problem", "none"), "Accept", "text/event-stream").want(t, 422)
			wantTwo(d.listen(t, http.MethodPost, "/v1/judge", sleeper))
		})
	}
}

func TestAWaitingJobsEventsAreKeptAlive(t *testing.T) {
	t.Parallel()
	d := serve(t, "--max-timeout", "10m")
	job := fmt.Sprint("/v1/jobs/", d.post(t, "/v1/jobs", object{"execute": endless()}).want(t, 202).at("id"))
	response, err := client.Do(d.request(t.Context(), http.MethodGet, job, nil, "Accept", "text/event-stream"))
	harness.NoError(t, err)
	defer response.Body.Close()
	if line, err := bufio.NewReader(response.Body).ReadString('\n'); line != ":\n" {
		t.Errorf("got %q, %v", line, err)
	}
}
