package service_test

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/jail/jail/integration/harness"
)

// The fixtures are what users have on their disks. Never change one: add another.

var saveData = flag.String("save-data", "", "write the data directory of TestDataFoldersOpen to this zip")

// A manifest names what writeData has left in a data directory.
type manifest struct {
	Finished, Waited, Running, Queued, Large string
	FinishedJob, QueuedJob                   any
	BinaryJob                                any // from format 2 on
	ProblemVersion, ProblemJob               any // from format 3 on
}

// A retention of a century keeps a fixture from expiring.
var neverExpire = []string{"--keep", "876000h", "--concurrency", "1", "--max-timeout", "10m"}

// large is past the size that is stored inline.
var large = strings.Repeat("0123456789", 30_000)

// notText is packed, and small enough to be stored beside the records.
var notText = bytes.Repeat([]byte("\xff\x00"), 1000)

func writeData(t *testing.T) (dir string) {
	dir = t.TempDir()
	d := marked("600").start(t, "serve", append(neverExpire, "--data", dir, "--problem-dir", t.TempDir())...)
	var m manifest
	problem := tree{"1.in": large, "1.ans": "other", "c.sh": `cmp "$1" "$2"`}
	m.ProblemVersion = d.put(t, "p?checker=c.sh&cpu_time_ms=9000&time_factor=bash=2", problem).want(t, 201).at("version")
	m.Finished = d.submit(t, bashSubmission("cat", "stdin", large, "expected_output", "other"))
	m.FinishedJob = d.post(t, "/v1/jobs", object{"execute": bash("echo $MARK; exit 3")}).want(t, 202).at("id")
	m.BinaryJob = d.post(t, "/v1/jobs", object{"execute": bash("cat", "stdin_base64", notText)}).want(t, 202).at("id")
	m.Waited = d.post(t, waitForAll, bashSubmission("echo $MARK")).want(t, 201).at("token").(string)
	d.awaitMetric(t, "jaild_queue_jobs", 0)
	m.Running = d.submit(t, bashSubmission("sleep $MARK; echo again", "wall_time_limit", 600))
	d.awaitMetric(t, "jaild_jobs_running", 1)
	m.Queued = d.submit(t, bashSubmission("echo $MARK $1", "command_line_arguments", "a", "cpu_time_limit", 2.5))
	m.Large = d.submit(t, bashSubmission("cat", "stdin", large))
	m.QueuedJob = d.post(t, "/v1/jobs", object{"judge": bash("cat", "limits", object{"timeout_ms": 60_000},
		"tests", []object{{"input": large, "answer": "other"}}, "checker", bash(`cmp "$1" "$2"`))}).want(t, 202).at("id")
	m.ProblemJob = d.post(t, "/v1/jobs", object{"judge": bash("cat", "problem", "p")}).want(t, 202).at("id")
	d.stop(t)
	text, err := json.Marshal(m)
	harness.NoError(t, err)
	harness.WriteFile(t, dir, "manifest.json", string(text))
	return dir
}

func checkData(t *testing.T, dir string, args ...string) {
	var m manifest
	text, err := os.ReadFile(filepath.Join(dir, "manifest.json"))
	harness.NoError(t, err)
	harness.NoError(t, json.Unmarshal(text, &m))
	d := marked("0").start(t, "serve", slices.Concat(neverExpire, []string{"--data", dir, "--problem-dir", t.TempDir()}, args)...)
	d.finished(t, m.Finished).want(t, 200, "status.id", 4, "stdin", large, "stdout", large)
	d.finishedJob(t, m.FinishedJob).want(t, 200, "result.stdout", "600\n", "result.exit_code", 3)
	d.finished(t, m.Waited).want(t, 200, "status.id", 3, "stdout", "600\n")
	d.finished(t, m.Running).want(t, 200, "stdout", "again\n")
	d.finished(t, m.Queued).want(t, 200, "stdout", "0 a\n", "cpu_time_limit", "2.5")
	d.finished(t, m.Large).want(t, 200, "stdout", large)
	d.finishedJob(t, m.QueuedJob).want(t, 200, "result.verdict", "AC")
	if m.BinaryJob != nil {
		d.finishedJob(t, m.BinaryJob).want(t, 200, "result.stdout_base64", notText)
	}
	if m.ProblemJob != nil {
		d.finishedJob(t, m.ProblemJob).want(t, 200, "result.verdict", "AC", "result.problem_version", m.ProblemVersion)
		d.get(t, "/v1/problems/p").want(t, 200, "version", m.ProblemVersion, "tests", []string{"1"}, "limits.cpu_time_ms", 9000)
	}
}

func unzipData(t *testing.T, name string) (dir string) {
	archive, err := zip.OpenReader("testdata/" + name)
	harness.NoError(t, err)
	defer archive.Close()
	dir = t.TempDir()
	harness.NoError(t, os.CopyFS(dir, archive))
	return dir
}

// The zips hold NATS's own files, so they guard its upgrades too.
func TestDataFoldersOpen(t *testing.T) {
	t.Parallel()
	today := writeData(t)
	if *saveData != "" {
		var out bytes.Buffer
		archive := zip.NewWriter(&out)
		harness.NoError(t, errors.Join(archive.AddFS(os.DirFS(today)), archive.Close()))
		harness.WriteFile(t, "", *saveData, out.String())
	}
	checkData(t, today)
	for name, want := range map[string]string{"data1.zip": "2\n", "data2.zip": "2\n", "data3.zip": "3\n"} {
		t.Run(name, func(t *testing.T) {
			dir := unzipData(t, name)
			checkData(t, dir)
			if format := harness.ReadFile(t, filepath.Join(dir, "format")); format != want {
				t.Errorf("the format is %q, and only %q keeps out just those releases that would misread the directory", format, want)
			}
		})
	}
}

func contents(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	harness.NoError(t, filepath.WalkDir(dir, func(name string, entry os.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(name)
		files[name] = string(data)
		return err
	}))
	return files
}

func TestARefusedStartLosesNothing(t *testing.T) {
	t.Parallel()
	dir := unzipData(t, "data1.zip")
	args := slices.Clip(append(neverExpire, "--data", dir))
	for text, reason := range map[string]string{"4\n": "in format 4, and this one reads up to format 3", "two": "damaged"} {
		harness.WriteFile(t, dir, "format", text)
		before := contents(t, dir)
		refuses(t, reason, "serve", args...)
		if !maps.Equal(before, contents(t, dir)) {
			t.Errorf("the directory of format %q has been changed", text)
		}
	}
	harness.WriteFile(t, dir, "format", "1\r\n")
	refuses(t, "give --storage 3m or more", "serve", append(args, "--storage", "2m")...)
	if format := harness.ReadFile(t, filepath.Join(dir, "format")); format != "1\r\n" {
		t.Errorf("a refused start has made the format %q", format)
	}
	checkData(t, dir, "--queue", "1") // a shorter queue drops no job
}

func jetStream(t *testing.T, url string) jetstream.JetStream {
	conn, err := nats.Connect(url)
	harness.NoError(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	harness.NoError(t, err)
	return js
}

func TestANewerQueueIsLeftAlone(t *testing.T) {
	t.Parallel()
	_, url := startNATS(t, t.TempDir(), "-1")
	d, worker := serve(t, "--nats", url, "--no-worker"), setup{}.start(t, "worker", "--nats", url)
	js := jetStream(t, url)
	records, err := js.KeyValue(t.Context(), "jail_records")
	harness.NoError(t, err)
	stream, err := js.Stream(t.Context(), "jail_jobs")
	harness.NoError(t, err)

	// A later release joins while these two run.
	config := stream.CachedInfo().Config
	config.Metadata["jail_format"], config.MaxMsgs = "4", 7
	_, err = js.UpdateStream(t.Context(), config)
	harness.NoError(t, err)
	const id, record = "00000000-0000-4000-8000-000000000001", `{"format": 4, "kind": "execute", "state": "queued"}`
	_, err = records.PutString(t.Context(), id, record)
	harness.NoError(t, err)
	_, err = js.Publish(t.Context(), "jail.jobs.bash", []byte(id))
	harness.NoError(t, err)

	d.get(t, "/v1/jobs/"+id).want(t, 500, "error.message", containing("in format 4"))
	worker.await(t, "jaild: a newer jaild has written a job, in format 4")
	<-worker.done
	if worker.cmd.ProcessState.ExitCode() != 125 {
		t.Errorf("the worker ended with %v", worker.cmd.ProcessState)
	}
	refuses(t, "written the queue, in format 4", "serve", "--nats", url)
	refuses(t, "written the queue, in format 4", "worker", "--nats", url)

	entry, err := records.Get(t.Context(), id)
	harness.NoError(t, err)
	info, err := stream.Info(t.Context())
	harness.NoError(t, err)
	if string(entry.Value()) != record || info.Config.MaxMsgs != 7 || info.Config.Metadata["jail_format"] != "4" {
		t.Errorf("the record is %s, and the stream %+v", entry.Value(), info.Config)
	}
	consumer, err := stream.Consumer(t.Context(), "bash")
	harness.NoError(t, err)
	message, err := consumer.Next(jetstream.FetchMaxWait(time.Minute))
	harness.NoError(t, err)
	if delivery, err := message.Metadata(); err != nil || delivery.NumDelivered != 2 {
		t.Errorf("the later release gets the job as %+v, %v", delivery, err)
	}
}

// An older worker goes by these marks. It would ignore a request's problem.
func TestOnlyProblemsNeedFormat3(t *testing.T) {
	t.Parallel()
	_, url := startNATS(t, t.TempDir(), "-1")
	d, js := startWithProblems(t, "serve", "--nats", url), jetStream(t, url)
	records, err := js.KeyValue(t.Context(), "jail_records")
	harness.NoError(t, err)
	wantFormats := func(request object, ofJob int, ofQueue string) {
		t.Helper()
		entry, err := records.Get(t.Context(), d.post(t, "/v1/jobs", object{"judge": request}).want(t, 202).at("id").(string))
		harness.NoError(t, err)
		var record struct{ Format int }
		harness.NoError(t, json.Unmarshal(entry.Value(), &record))
		stream, err := js.Stream(t.Context(), "jail_jobs")
		harness.NoError(t, err)
		if found := stream.CachedInfo().Config.Metadata["jail_format"]; record.Format != ofJob || found != ofQueue {
			t.Errorf("the job has format %d and the queue %s, want %d and %s", record.Format, found, ofJob, ofQueue)
		}
	}
	plain := bash(":", "tests", []object{{"answer": ""}})
	wantFormats(plain, 2, "2")
	d.put(t, "p", saying("a")).want(t, 201)
	wantFormats(bash(":", "problem", "p"), 3, "3")
	d = startWithProblems(t, "serve", "--nats", url)
	wantFormats(plain, 2, "3")
}

func TestFormat1IsRead(t *testing.T) {
	var fixture struct {
		Records, Objects map[string]json.RawMessage
		Queued           map[string]string
	}
	data, err := os.ReadFile("testdata/format1.json")
	harness.NoError(t, err)
	harness.NoError(t, json.Unmarshal(data, &fixture))
	_, url := startNATS(t, t.TempDir(), "-1")
	d := serve(t, "--nats", url)
	js := jetStream(t, url)
	records, err := js.KeyValue(t.Context(), "jail_records")
	harness.NoError(t, err)
	objects, err := js.ObjectStore(t.Context(), "jail_payloads")
	harness.NoError(t, err)
	for key, value := range fixture.Records {
		_, err = records.Put(t.Context(), key, value)
		harness.NoError(t, err)
	}
	for name, value := range fixture.Objects {
		_, err = objects.PutBytes(t.Context(), name, value)
		harness.NoError(t, err)
	}
	for id, subject := range fixture.Queued {
		_, err = js.Publish(t.Context(), subject, []byte(id))
		harness.NoError(t, err)
	}
	const id = "00000000-0000-4000-8000-00000000000"
	d.finished(t, id+"1").want(t, 200, "stdout", "hi\n", "stdin", "hi\n", "status.id", 4, "time", "0.002", "memory", 512,
		"cpu_time_limit", "2.5", "finished_at", "2026-01-02T03:04:06.000Z", "command_line_arguments", "a b")
	d.finishedJob(t, id+"2").want(t, 200, "result.stdout", "in file arg", "result.status", "output_limit")
	d.finishedJob(t, id+"3").want(t, 200, "result.verdict", "AC", "result.tests.0.name", "near")
	d.finishedJob(t, id+"4").want(t, 200, "state", "failed", "error.message", "the job failed")
}
