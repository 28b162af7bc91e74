package service_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jail/jail/integration/harness"
)

// client goes through no proxy and follows no redirect.
var client = &http.Client{
	Transport:     &http.Transport{MaxIdleConnsPerHost: 64},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

type object = map[string]any

type answer struct {
	status int
	header http.Header
	text   string
	json   any
}

// request sends a string as it is, and anything else as JSON. headers are names and values.
func (d *daemon) request(ctx context.Context, method, path string, body any, headers ...string) *http.Request {
	text, isText := body.(string)
	if !isText && body != nil {
		data, _ := json.Marshal(body)
		text = string(data)
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://"+d.address+path, strings.NewReader(text))
	if err != nil {
		panic(err)
	}
	request.Header.Set("Content-Type", "application/json")
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
		if pair[0] == "Host" {
			request.Host = pair[1]
		}
	}
	return request
}

func try(request *http.Request) (a answer, err error) {
	response, err := client.Do(request)
	if err != nil {
		return a, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	a = answer{status: response.StatusCode, header: response.Header, text: string(data)}
	if err == nil && response.Header.Get("Content-Type") == "application/json" {
		err = json.Unmarshal(data, &a.json)
	}
	return a, err
}

// do sends a request, and checks an exchange with the native API against openapi.yaml.
func (d *daemon) do(t *testing.T, method, path string, body any, headers ...string) answer {
	t.Helper()
	a, err := try(d.request(t.Context(), method, path, body, headers...))
	harness.NoError(t, err)
	conform(t, method, path, body, a)
	return a
}

func (d *daemon) get(t *testing.T, path string, headers ...string) answer {
	t.Helper()
	return d.do(t, http.MethodGet, path, nil, headers...)
}

func (d *daemon) post(t *testing.T, path string, body any, headers ...string) answer {
	t.Helper()
	return d.do(t, http.MethodPost, path, body, headers...)
}

// later posts in the background. A failure to get an answer has status 0.
func (d *daemon) later(ctx context.Context, path string, body any, headers ...string) <-chan answer {
	answered := make(chan answer, 1)
	go func() {
		a, err := try(d.request(ctx, http.MethodPost, path, body, headers...))
		if err != nil {
			a = answer{text: err.Error()}
		}
		answered <- a
	}()
	return answered
}

// at follows keys and indexes such as "tests.0.verdict".
func (a answer) at(path string) any {
	value := a.json
	for step := range strings.SplitSeq(path, ".") {
		switch node := value.(type) {
		case object:
			var present bool
			value, present = node[step]
			if !present {
				return absent
			}
		case []any:
			i, err := strconv.Atoi(step)
			if err != nil || i >= len(node) {
				return absent
			}
			value = node[i]
		default:
			return absent
		}
	}
	return value
}

const absent = "(absent)"

// A containing matches any text that holds it.
type containing string

// want checks the status, and then pairs of a path and its value.
func (a answer) want(t *testing.T, status int, pairs ...any) answer {
	t.Helper()
	if a.status != status {
		t.Fatalf("status %d, want %d: %.500s", a.status, status, a.text)
	}
	for pair := range slices.Chunk(pairs, 2) {
		got := a.at(pair[0].(string))
		gotJSON, _ := json.Marshal(got)
		wantJSON, _ := json.Marshal(pair[1])
		if part, partly := pair[1].(containing); partly && !strings.Contains(fmt.Sprint(got), string(part)) || !partly && !bytes.Equal(gotJSON, wantJSON) {
			t.Errorf("%s is %.300s, want %.300s, in %.500s", pair[0], gotJSON, wantJSON, a.text)
		}
	}
	return a
}

// metric is zero for a series that is not there.
func (d *daemon) metric(t *testing.T, series string) float64 {
	t.Helper()
	for line := range strings.Lines(d.get(t, "/metrics").want(t, 200).text) {
		if text, found := strings.CutPrefix(line, series+" "); found {
			value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
			harness.NoError(t, err)
			return value
		}
	}
	return 0
}

func (d *daemon) awaitMetric(t *testing.T, series string, value float64) {
	t.Helper()
	harness.Eventually(t, fmt.Sprint(series, " is ", value), func() bool { return d.metric(t, series) == value })
}

// submit queues a Judge0 submission and returns its token.
func (d *daemon) submit(t *testing.T, submission object) string {
	t.Helper()
	return d.post(t, "/submissions", submission).want(t, 201).at("token").(string)
}

func (d *daemon) finished(t *testing.T, token string) (a answer) {
	t.Helper()
	harness.Eventually(t, "a submission is finished", func() bool {
		a = d.get(t, "/submissions/"+token+"?fields=*").want(t, 200)
		return a.at("status.id").(float64) > 2
	})
	return a
}

func (d *daemon) finishedJob(t *testing.T, id any) (a answer) {
	t.Helper()
	harness.Eventually(t, "a job is finished", func() bool {
		a = d.get(t, fmt.Sprint("/v1/jobs/", id)).want(t, 200)
		return a.at("state") != "queued" && a.at("state") != "running"
	})
	return a
}

// with returns o and more pairs of a key and its value.
func with(o object, pairs ...any) object {
	for pair := range slices.Chunk(pairs, 2) {
		o[pair[0].(string)] = pair[1]
	}
	return o
}

func bash(code string, pairs ...any) object {
	return with(object{"language": "bash", "code": code}, pairs...)
}

func bashSubmission(code string, pairs ...any) object {
	return with(object{"language_id": 46, "source_code": code}, pairs...)
}

// endless outlasts every wait of the tests, given --max-timeout 10m.
func endless() object { return bash("echo up; sleep 600", "limits", object{"timeout_ms": 600_000}) }

// awaitableEndless also returns a function that waits until the program runs. The metric
// jaild_jobs_running rises before that, while a job is still being read.
func awaitableEndless(t *testing.T) (request object, awaitRun func()) {
	seconds := fmt.Sprintf("600.%d", time.Now().UnixNano())
	isIt := func(pid int) bool { return strings.Contains(harness.ProcFile(pid, "cmdline"), seconds) }
	return with(endless(), "code", "sleep "+seconds), func() {
		t.Helper()
		harness.Eventually(t, "the program runs", func() bool { return len(harness.PIDsWhere(isIt)) > 0 })
	}
}
