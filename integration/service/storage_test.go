package service_test

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/internal/execresult"
	"github.com/jail/jail/internal/jsonenc"
)

func randomBytes(n int) []byte {
	data := make([]byte, n)
	rand.Read(data)
	return data
}

// printing is a program that prints what a command does, up to the ceiling.
func printing(command string, pairs ...any) object {
	return with(bash(command, "limits", object{"output_bytes": 4 << 20}), pairs...)
}

func printingRandom(n int) object { return printing(fmt.Sprint("head -c ", n, " /dev/urandom")) }

// postJob queues a program and returns the job's path.
func (d *daemon) postJob(t *testing.T, program object, pairs ...any) string {
	t.Helper()
	return d.post(t, "/v1/jobs", with(object{"execute": program}, pairs...)).want(t, 202).header.Get("Location")
}

func (d *daemon) runJob(t *testing.T, program object) string {
	t.Helper()
	path := d.postJob(t, program)
	d.finishedJob(t, strings.TrimPrefix(path, "/v1/jobs/")).want(t, 200, "state", "done")
	return path
}

func (d *daemon) delete(t *testing.T, path string) answer {
	t.Helper()
	return d.do(t, http.MethodDelete, path, nil)
}

// storedBytes is what counts against --storage.
func storedBytes(t *testing.T, js jetstream.JetStream) (total int) {
	t.Helper()
	for _, name := range []string{"KV_jail_records", "OBJ_jail_payloads"} {
		stream, err := js.Stream(t.Context(), name)
		harness.NoError(t, err)
		total += int(stream.CachedInfo().State.Bytes)
	}
	return total
}

// recordBytes is more than a job's records and the headers of its messages take.
const recordBytes = 4 << 10

func TestL9SeventeenLoudJobsLeaveTheQueueOpen(t *testing.T) {
	harness.SkipInVM(t)
	t.Parallel()
	d := serve(t)
	var path string
	for range 17 {
		path = d.postJob(t, printing("head -c 4000000 /dev/zero; head -c 4000000 /dev/zero >&2"))
	}
	d.awaitMetric(t, "jaild_queue_jobs", 0)
	d.get(t, "/healthz").want(t, 200)
	d.runJob(t, bash("true"))
	response, err := client.Do(d.request(t.Context(), http.MethodHead, path, nil))
	harness.NoError(t, err)
	defer response.Body.Close()
	if response.ContentLength < 2*4_000_000*int64(len(`\u0000`)) {
		t.Errorf("the answer has only %d bytes", response.ContentLength)
	}
}

func TestL9DataIsStoredAsItsBytes(t *testing.T) {
	t.Parallel()
	_, url := startNATS(t, t.TempDir(), "-1")
	d, js := serve(t, "--nats", url), jetStream(t, url)
	for name, data := range map[string][]byte{
		"random": randomBytes(300_000), "a little that is random": randomBytes(10_000), "zeros": make([]byte, 300_000),
		"not UTF-8": bytes.Repeat([]byte("é\xff<\u2028"), 40_000),
	} {
		// It is stored twice: in the request, and in the result.
		wantGrowth := func(before int, route string) {
			if grown := storedBytes(t, js) - before; grown > 2*len(data)+recordBytes || grown <= 0 {
				t.Errorf("%s, by %s: %d bytes in and out are stored as %d", name, route, len(data), grown)
			}
		}
		before := storedBytes(t, js)
		got := d.get(t, d.runJob(t, printing("cat", "stdin_base64", data)))
		wantGrowth(before, "a job")

		// The answer is what encoding/json makes of that output, byte for byte.
		var job struct{ Result execresult.Object }
		harness.NoError(t, json.Unmarshal([]byte(got.text), &job))
		job.Result.Stdout = string(data)
		want, err := jsonenc.Marshal(job.Result)
		harness.NoError(t, err)
		if !strings.HasSuffix(got.text, `"result":`+string(want)+"}\n") || name != "zeros" && !bytes.Equal(job.Result.StdoutBase64, data) {
			t.Errorf("%s: the answer is %.300s", name, got.text)
		}

		before = storedBytes(t, js)
		submission := object{"language_id": 46, "source_code": []byte("cat"), "stdin": data}
		token := d.post(t, "/submissions?base64_encoded=true&wait=true", submission).want(t, 201).at("token")
		d.get(t, fmt.Sprint("/submissions/", token, "?base64_encoded=true&fields=*")).want(t, 200, "stdin", data, "stdout", data)
		wantGrowth(before, "a submission")
	}
}

// Its client never learns an id, so nobody else could delete it.
func TestL9ARequestThatWaitedLeavesNothingStored(t *testing.T) {
	t.Parallel()
	_, url := startNATS(t, t.TempDir(), "-1")
	d, js := serve(t, "--nats", url), jetStream(t, url)
	data := randomBytes(200_000)
	d.post(t, "/v1/execute", printing("cat", "stdin_base64", data)).want(t, 200, "stdout_base64", data)
	harness.Eventually(t, "the store is empty", func() bool { return storedBytes(t, js) < recordBytes })
}

func TestL9DeletingOpensAFullStore(t *testing.T) {
	t.Parallel()
	d := serve(t, "--storage", "1m") // of which 384 KiB are for large payloads
	kept, deleted := d.runJob(t, printingRandom(220_000)), d.runJob(t, printingRandom(220_000))
	d.get(t, "/healthz").want(t, 503, "error", containing("storage"))
	d.post(t, "/v1/jobs", object{"execute": bash("true")}).want(t, 503)
	d.delete(t, deleted).want(t, 200, "state", "done", "result", absent)
	d.get(t, deleted).want(t, 404)
	d.delete(t, deleted).want(t, 404)
	d.get(t, "/healthz").want(t, 200)
	d.runJob(t, bash("true"))
	d.get(t, kept).want(t, 200, "state", "done")
}

func TestL9OldResultsGiveWay(t *testing.T) {
	t.Parallel()
	d := serve(t, "--storage", "1m", "--evict", "--max-timeout", "10m")
	holding := func(n int) object { return with(endless(), "stdin_base64", randomBytes(n)) }
	running := d.postJob(t, holding(100_000))
	small := d.runJob(t, bash("true"))
	oldest, newer := d.runJob(t, printingRandom(160_000)), d.runJob(t, printingRandom(160_000))
	harness.Eventually(t, "there is room", func() bool { return d.get(t, "/healthz").status == 200 })
	d.get(t, oldest).want(t, 404)
	d.get(t, newer).want(t, 200)

	// Now the jobs that have not ended fill the store by themselves.
	pending := []string{running, d.postJob(t, holding(120_000)), d.postJob(t, holding(120_000))}
	harness.Eventually(t, "the last result has gone", func() bool { return d.get(t, "/healthz").status == 200 })
	d.get(t, newer).want(t, 404)
	pending = append(pending, d.postJob(t, holding(120_000)))
	d.post(t, "/v1/jobs", object{"execute": bash("true")}).want(t, 503, "error.message", containing("storage"))
	for _, path := range append(pending, small) { // removing the small one would not have helped
		d.get(t, path).want(t, 200)
	}
}

func TestL9AJobIsCanceledOnAnyMachine(t *testing.T) {
	t.Parallel()
	_, url := startNATS(t, t.TempDir(), "-1")
	args := []string{"--nats", url, "--max-timeout", "10m", "--concurrency", "1"}
	d, js := serve(t, append(args, "--no-worker", "--queue", "2")...), jetStream(t, url)
	worker := setup{}.start(t, "worker", args...)
	d.awaitLanguage(t, "bash")
	request, awaitRun := awaitableEndless(t)
	running := d.postJob(t, with(request, "stdin_base64", randomBytes(200_000)))
	worker.awaitMetric(t, "jaild_jobs_running", 1)
	awaitRun()
	queued := d.postJob(t, with(endless(), "stdin_base64", randomBytes(20_000)))
	d.post(t, "/v1/jobs", object{"execute": bash("true")}).want(t, 503)

	d.delete(t, queued).want(t, 200, "state", "canceled")
	next := d.postJob(t, bash("echo next")) // in its place
	d.get(t, running).want(t, 200, "state", "running")
	d.delete(t, running).want(t, 200, "state", "canceled")
	d.finishedJob(t, strings.TrimPrefix(next, "/v1/jobs/")).want(t, 200, "result.stdout", "next\n")
	worker.awaitMetric(t, `jaild_jobs_total{kind="execute",language="bash",status="canceled"}`, 1)
	if held := storedBytes(t, js); held > recordBytes {
		t.Errorf("%d bytes are still stored", held)
	}
	d.get(t, running).want(t, 200, "state", "canceled", "error.message", containing("canceled"))
	d.delete(t, running).want(t, 200)
	d.get(t, running).want(t, 404)

	for _, id := range []string{"*", "%3E", d.submit(t, bashSubmission("true"))} {
		d.delete(t, "/v1/jobs/"+id).want(t, 404)
	}
	d.get(t, next).want(t, 200)
}

func TestSubmissionsAreDeletedOnlyIfAllowed(t *testing.T) {
	t.Parallel()
	usual := serve(t)
	token := usual.post(t, waitForAll, bashSubmission("true")).want(t, 201).at("token").(string)
	usual.delete(t, "/submissions/"+token).want(t, 403)
	usual.get(t, "/submissions/"+token).want(t, 200)

	d := serve(t, "--allow-submission-delete", "--max-timeout", "10m")
	d.get(t, "/config_info").want(t, 200, "enable_submission_delete", true)
	token = d.post(t, waitForAll, bashSubmission("echo hi")).want(t, 201).at("token").(string)
	d.delete(t, "/submissions/"+token+"?fields=stdout,status_id").want(t, 200, "stdout", []byte("hi\n"), "status_id", 3, "token", absent)
	d.get(t, "/submissions/"+token).want(t, 404)
	d.delete(t, "/submissions/"+token).want(t, 404)
	token = d.submit(t, bashSubmission("sleep 600", "wall_time_limit", 600))
	d.awaitMetric(t, "jaild_jobs_running", 1)
	d.delete(t, "/submissions/"+token).want(t, 400, "error", "submission cannot be deleted because its status is 2 (Processing)")
}
