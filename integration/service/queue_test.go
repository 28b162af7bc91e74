package service_test

import (
	"context"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jail/jail/integration/harness"
)

// startNATS runs the real nats-server. Port -1 is a free one.
func startNATS(t *testing.T, store, port string) (server *process, url string) {
	t.Helper()
	server = launch(t, exec.Command(harness.Binary(t, "nats-server"), "--jetstream", "--store_dir", store, "--addr", "127.0.0.1", "--port", port))
	return server, "nats://" + server.await(t, `(?s)client connections on (\S+).*Server is ready`)
}

func (d *daemon) awaitLanguage(t *testing.T, name string) {
	t.Helper()
	harness.Eventually(t, name+" is offered", func() bool { return strings.Contains(d.get(t, "/v1/languages").text, `"name":"`+name+`"`) })
}

func TestThousandSubmissionsSurviveAKilledWorker(t *testing.T) {
	t.Parallel()
	const total, batch, stuck = 1000, 20, 300
	_, url := startNATS(t, t.TempDir(), "-1")
	callbacks := newReceiver(t, "")
	args := []string{"--nats", url, "--max-timeout", "10m", "--allow-callback", callbacks.host()}
	d := serve(t, append(args, "--no-worker", "--queue", strconv.Itoa(total))...)
	victim, survivor := marked("victim").start(t, "worker", args...), marked("survivor").start(t, "worker", args...)
	d.awaitLanguage(t, "bash")

	// From some point on, what the victim worker takes never ends there.
	code := fmt.Sprintf(`if [[ $MARK == victim ]] && (($1 >= %d)); then sleep 600; fi; echo $1 $MARK`, stuck)
	var tokens []string
	for len(tokens) < total {
		var submissions []object
		for i := range batch {
			submissions = append(submissions, bashSubmission(code, "command_line_arguments", len(tokens)+i, "wall_time_limit", 600, "callback_url", callbacks.URL))
		}
		accepted := d.post(t, "/submissions/batch", object{"submissions": submissions}).want(t, 201)
		for i := range batch {
			tokens = append(tokens, accepted.at(fmt.Sprint(i, ".token")).(string))
		}
	}
	for queued := total - batch; queued > 2; queued -= batch { // in steps, so that each wait has its own time-out
		harness.Eventually(t, "the queue shrinks", func() bool { return d.metric(t, "jaild_queue_jobs") <= float64(queued) })
		if queued == total/2 {
			victim.awaitMetric(t, "jaild_jobs_running", 2)
			victim.kill()
		}
	}
	d.awaitMetric(t, "jaild_queue_jobs", 0)

	byWorker := map[string]int{}
	for i, token := range tokens {
		number, worker, _ := strings.Cut(fmt.Sprint(d.get(t, "/submissions/"+token).want(t, 200, "status.id", 3).at("stdout")), " ")
		byWorker[worker]++
		if number != strconv.Itoa(i) {
			t.Errorf("submission %d has the answer of %s", i, number)
		}
	}
	told := map[any]bool{}
	for _, call := range callbacks.got("PUT") {
		told[call.at("token")] = true
	}
	ran := int(survivor.metric(t, `jaild_jobs_total{kind="judge0",language="bash",status="ok"}`))
	if byWorker["victim\n"] == 0 || byWorker["survivor\n"] != ran || len(told) != total || len(callbacks.got("PUT")) != total {
		t.Errorf("answers by worker: %v; the survivor ran %d; %d callbacks told of %d submissions", byWorker, ran, len(callbacks.got("PUT")), len(told))
	}
}

func TestAcceptedSubmissionsSurviveAKilledServer(t *testing.T) {
	t.Parallel()
	args := []string{"--data", t.TempDir(), "--max-timeout", "10m"}
	d := marked("600").start(t, "serve", args...)
	answered := d.submit(t, bashSubmission("echo $MARK"))
	d.finished(t, answered)
	var tokens []string
	for i := range 10 {
		tokens = append(tokens, d.submit(t, bashSubmission(fmt.Sprint("sleep $MARK; echo ", i), "wall_time_limit", 600)))
	}
	d.awaitMetric(t, "jaild_jobs_running", 2)
	d.get(t, "/submissions/"+tokens[0]).want(t, 200, "status.description", "Processing")
	d.get(t, "/submissions/"+tokens[9]).want(t, 200, "status.description", "In Queue", "stdout", nil, "time", nil)
	d.kill()
	d = marked("0").start(t, "serve", args...)
	d.get(t, "/submissions/"+answered).want(t, 200, "stdout", "600\n")
	for i, token := range tokens {
		d.finished(t, token).want(t, 200, "stdout", fmt.Sprintln(i))
	}
}

// A worker that was only frozen comes back with a second answer.
func TestAJobIsAnsweredOnce(t *testing.T) {
	t.Parallel()
	_, url := startNATS(t, t.TempDir(), "-1")
	args := []string{"--nats", url, "--max-timeout", "10m", "--concurrency", "1"}
	d := serve(t, append(args, "--no-worker")...)
	frozen := marked("3").start(t, "worker", args...)
	d.awaitLanguage(t, "bash")
	id := d.post(t, "/v1/jobs", object{"execute": bash("sleep $MARK; echo $MARK", "limits", object{"timeout_ms": 600_000})}).want(t, 202).at("id")
	harness.Eventually(t, "the job has begun", func() bool { return d.get(t, fmt.Sprint("/v1/jobs/", id)).at("state") != "queued" })
	frozen.signal(syscall.SIGSTOP)
	defer frozen.signal(syscall.SIGCONT)
	marked("0").start(t, "worker", args...)
	first := d.finishedJob(t, id).want(t, 200, "state", "done")
	frozen.signal(syscall.SIGCONT)
	frozen.await(t, "msg=job")
	if second := d.finishedJob(t, id); second.text != first.text {
		t.Errorf("the answer changed from %s to %s", first.text, second.text)
	}
}

func TestALongJobKeepsItsWorker(t *testing.T) {
	t.Parallel()
	d := serve(t)
	d.finished(t, d.submit(t, bashSubmission("sleep 12", "wall_time_limit", 60))).want(t, 200, "status.id", 3)
	d.awaitMetric(t, "jaild_jobs_running", 0)
	if runs := strings.Count(d.get(t, "/metrics").text, "\njaild_jobs_total{"); runs != 1 || strings.Count(d.log(), "msg=job") > 1 {
		t.Errorf("the job was delivered again")
	}
}

func TestAJobThatKeepsFailingEnds(t *testing.T) {
	t.Parallel()
	d := setup{profiles: map[string]string{"bash": "extends = \"bash\"\n[source]\nrun = [\"/missing\"]\n"}}.start(t, "serve")
	d.finished(t, d.submit(t, bashSubmission("true"))).want(t, 200, "status.id", 13, "message", containing("failed 3 times"))
	if runs := d.metric(t, `jaild_jobs_total{kind="judge0",language="bash",status="error"}`); runs != 3 {
		t.Errorf("it ran %v times", runs)
	}
	d.awaitMetric(t, "jaild_queue_jobs", 0)
	if failure := d.post(t, "/v1/execute", bash("true")).want(t, 500); strings.Contains(failure.text, "/missing") {
		t.Errorf("the client is told of the host: %s", failure.text)
	}
	d.await(t, "a request failed.*/missing")
}

func TestAJobThatKeepsLosingItsWorkerEnds(t *testing.T) {
	t.Parallel()
	args := []string{"--data", t.TempDir(), "--max-timeout", "10m"}
	d := serve(t, args...)
	id := d.post(t, "/v1/jobs", object{"execute": endless()}).want(t, 202).at("id")
	// The store is killed too, and may forget the very last delivery.
	for kills := 0; ; kills++ {
		failed := false
		harness.Eventually(t, "the job runs or has failed", func() bool {
			failed = d.get(t, fmt.Sprint("/v1/jobs/", id)).at("state") == "failed"
			return failed || d.metric(t, "jaild_jobs_running") == 1
		})
		if failed && kills >= 3 {
			break
		} else if failed || kills == 10 {
			t.Fatalf("after %d kills, failed is %v", kills, failed)
		}
		d.kill()
		d = serve(t, args...)
	}
	d.awaitMetric(t, "jaild_queue_jobs", 0)
}

func TestResultsExpire(t *testing.T) {
	t.Parallel()
	d := serve(t, "--keep", "5s")
	token := d.post(t, waitForAll, bashSubmission("true")).want(t, 201).at("token").(string)
	d.get(t, "/submissions/"+token).want(t, 200)
	harness.Eventually(t, "the result is gone", func() bool { return d.get(t, "/submissions/"+token).status == 404 })
}

func TestFullStorageRefusesJobs(t *testing.T) {
	d := serve(t, "--storage", "2m")
	big := bashSubmission("base64 -d | wc -c", "stdin", randomBytes(400_000))
	for range 2 {
		d.finished(t, d.submit(t, big)).want(t, 200, "stdout", "400000\n")
	}
	d.post(t, "/submissions", big).want(t, 503, "error", containing("storage"))
	token := d.post(t, waitForAll, big).want(t, 201, "stdout", "400000\n").at("token").(string)
	d.get(t, "/submissions/"+token).want(t, 404)
}

func TestAcrossMachines(t *testing.T) {
	t.Parallel()
	store := t.TempDir()
	server, url := startNATS(t, store, fmt.Sprint(harness.FreePort(t)))
	early := launch(t, marked("one").command(t, "worker", "--nats", url, "--max-timeout", "10m", "--max-pids", "50"))
	early.await(t, "msg=waiting")
	d := serve(t, "--nats", url, "--no-worker", "--max-timeout", "10m")
	one := &daemon{early, early.await(t, `msg=ready address=(\S+)\n`)}
	d.awaitLanguage(t, "bash")
	other := bash("echo $MARK", "language", "shell_2")
	d.post(t, "/v1/execute", other).want(t, 422)
	setup{profiles: map[string]string{"shell_2": "extends = \"bash\"\n[env]\nMARK = \"two\"\n"}}.start(t, "worker", "--nats", url, "--lang", "shell_2")
	d.awaitLanguage(t, "shell_2")
	for range 5 {
		d.post(t, "/v1/execute", bash("echo $MARK")).want(t, 200, "stdout", "one\n")
		d.post(t, "/v1/execute", other).want(t, 200, "stdout", "two\n")
	}
	d.post(t, waitForAll, bashSubmission("echo $MARK", "max_processes_and_or_threads", 50)).want(t, 201, "stdout", "one\n")
	d.post(t, "/v1/execute", bash("true", "limits", object{"pids": 51})).want(t, 422, "error.message", containing("between 1 and 50"))
	if text := d.post(t, "/v1/execute", other, "Accept", events).want(t, 200).text; !strings.HasPrefix(text, "event: result") || !strings.Contains(text, `"two\n"`) {
		t.Errorf("the events were %q", text)
	}

	large := strings.Repeat("<0123456789>", 250_000) // thrice NATS's message size, each way
	d.post(t, "/v1/execute", bash("cat", "stdin", large, "limits", object{"output_bytes": 4 << 20})).want(t, 200, "stdout", large)

	ctx, leave := context.WithCancel(t.Context())
	request, awaitRun := awaitableEndless(t)
	d.later(ctx, "/v1/execute", request)
	one.awaitMetric(t, "jaild_jobs_running", 1)
	awaitRun()
	leave()
	one.awaitMetric(t, `jaild_jobs_total{kind="execute",language="bash",status="canceled"}`, 1)
	d.awaitMetric(t, "jaild_queue_jobs", 0)

	id := d.post(t, "/v1/jobs", object{"execute": bash("sleep 1; echo kept")}).want(t, 202).at("id")
	server.kill()
	harness.Eventually(t, "the loss of NATS shows", func() bool { return d.get(t, "/healthz").status == 503 })
	d.post(t, "/submissions", bashSubmission("true")).want(t, 503)
	startNATS(t, store, url[strings.LastIndex(url, ":")+1:])
	harness.Eventually(t, "NATS is back", func() bool { return d.get(t, "/healthz").status == 200 })
	d.finishedJob(t, id).want(t, 200, "result.stdout", "kept\n")
}
