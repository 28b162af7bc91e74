package service_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jail/jail/integration/harness"
)

const twoLoudStreams = "head -c 4000000 /dev/zero; head -c 4000000 /dev/zero >&2"

func loudRequest(code string, pairs ...any) object {
	return with(bash(code, pairs...), "limits", object{"output_bytes": 4 << 20})
}

// askAndIgnore sends a request, and reads no more of the answer than its status.
func (d *daemon) askAndIgnore(t *testing.T, method, path string, body any, headers ...string) (status func() int) {
	t.Helper()
	conn := d.dial(t, "")
	harness.NoError(t, conn.SetDeadline(time.Time{}))
	harness.NoError(t, d.request(t.Context(), method, path, body, headers...).Write(conn))
	return func() (status int) {
		_, err := fmt.Fscanf(bufio.NewReader(conn), "HTTP/1.1 %d", &status)
		harness.NoError(t, err)
		return status
	}
}

func (d *daemon) wantWithinBudget(t *testing.T) {
	t.Helper()
	peak := d.peakMemory(t)
	t.Logf("the peak was %d MiB", peak>>20)
	if peak > memoryBudget+memoryBase {
		t.Errorf("jaild had %d MiB resident, and may have %d", peak>>20, (memoryBudget+memoryBase)>>20)
	}
}

func TestL9LoudClientsStayWithinTheBudget(t *testing.T) {
	harness.SkipInVM(t)
	t.Parallel()
	d := serve(t, "--client-timeout", "10m")
	submission := bashSubmission(twoLoudStreams, "max_file_size", 4096)
	job := d.post(t, "/v1/jobs", object{"execute": loudRequest(twoLoudStreams)}).want(t, 202).at("id")
	token := d.submit(t, submission)
	d.awaitMetric(t, "jaild_queue_jobs", 0)
	var statuses []func() int
	for range 6 {
		statuses = append(statuses,
			d.askAndIgnore(t, "POST", "/v1/execute", loudRequest(twoLoudStreams)),
			d.askAndIgnore(t, "POST", "/v1/execute", loudRequest(twoLoudStreams), "Accept", events),
			d.askAndIgnore(t, "POST", "/v1/execute", loudRequest(twoLoudStreams+"; yes | head -c 4000000 >f", "out", []string{"f"})),
			d.askAndIgnore(t, "POST", "/submissions?wait=true", submission),
			d.askAndIgnore(t, "GET", fmt.Sprint("/v1/jobs/", job), nil),
			d.askAndIgnore(t, "GET", "/submissions/"+token, nil))
	}
	for i, status := range statuses {
		if got := status(); got != 200 && got != 201 {
			t.Errorf("client %d got %d", i, got)
		}
	}
	// A client that reads is served beside them, in full.
	response, err := client.Do(d.request(t.Context(), http.MethodPost, "/v1/execute", loudRequest(twoLoudStreams)))
	harness.NoError(t, err)
	defer response.Body.Close()
	if n, err := io.Copy(io.Discard, response.Body); err != nil || n < int64(2*4_000_000*len(`\u0000`)) {
		t.Errorf("status %d with %d bytes, %v", response.StatusCode, n, err)
	}
	d.wantWithinBudget(t)
}

func TestL9RequestsAndJobsAreServedOldestFirst(t *testing.T) {
	t.Parallel()
	d := serve(t, "--concurrency", "1", "--max-timeout", "10m")
	blocking, unblock := context.WithCancel(t.Context())
	defer unblock()
	d.later(blocking, "/v1/execute", endless())
	d.awaitMetric(t, "jaild_jobs_running", 1)
	// The sleep gives the worker time to fetch its next job.
	code := fmt.Sprint("echo $EPOCHREALTIME; sleep ", harness.Scaled(1000).Seconds())
	var startTimes []func() any
	requests := 0.0
	for _, kind := range "jjjjrrjr" {
		if kind == 'j' {
			id := d.queueJob(t, code)
			startTimes = append(startTimes, func() any { return d.finishedJob(t, id).at("result.stdout") })
			continue
		}
		answered := d.later(t.Context(), "/v1/execute", bash(code))
		requests++
		harness.Eventually(t, "the request waits", func() bool { return d.metric(t, "jaild_jobs_waiting") >= requests })
		startTimes = append(startTimes, func() any { return (<-answered).want(t, 200).at("stdout") })
	}
	unblock()
	var times []string
	for _, startTime := range startTimes {
		times = append(times, startTime().(string))
	}
	if !slices.IsSorted(times) {
		t.Errorf("they began at %q", times)
	}
}

func TestL9StalledUploadsHoldNoSlot(t *testing.T) {
	t.Parallel()
	d := serve(t, "--client-timeout", "10m")
	for range 102 {
		// The interim answer shows that jaild has begun to read the body.
		_, err := d.dial(t, rawPost("Expect: 100-continue\r\n", "{", 100)).Read(make([]byte, 1))
		harness.NoError(t, err)
	}
	d.post(t, "/v1/execute", bash("true")).want(t, 200, "status", "ok")
}

func TestL9StalledUploadsGiveUpTheirMemory(t *testing.T) {
	harness.SkipInVM(t)
	t.Parallel()
	d := serve(t, "--client-timeout", "10m")
	most := []byte(strings.Repeat(" ", 7<<20))
	var uploads sync.WaitGroup
	for range 14 { // which leave no room for another
		conn := d.dial(t, rawPost("", "", 8<<20))
		uploads.Go(func() { _, _ = conn.Write(most) }) // jaild may hang up
	}
	uploads.Wait()
	harness.Eventually(t, "the uploads are counted", func() bool { return d.metric(t, "jaild_in_flight_bytes") > 140<<20 })
	body, err := json.Marshal(bash("wc -c", "stdin", string(most)))
	harness.NoError(t, err)
	(<-d.later(t.Context(), "/v1/execute", string(body))).want(t, 200, "stdout", fmt.Sprintln(len(most)))
	d.wantWithinBudget(t)
}

func TestL9SandboxLimitsFitTheContainer(t *testing.T) {
	harness.SkipInVM(t)
	tracker := harness.NewTracker(t)
	tracker.LimitMemory(1 << 30)
	cmd := setup{}.command(t, "serve", "--cgroup-parent", ".", "--concurrency", "100000", "--max-timeout", "10m")
	tracker.Enter(cmd)
	d := startDaemon(t, cmd)
	if !strings.Contains(d.log(), "jobs also wait for memory") {
		t.Fatal("there is no warning")
	}
	// overlap reports whether two programs with that limit run at the same time.
	overlap := func(memory int) bool {
		request := bash("echo $EPOCHREALTIME; sleep 1; echo $EPOCHREALTIME", "limits", object{"memory_bytes": memory})
		var times []string
		for _, answered := range []<-chan answer{d.later(t.Context(), "/v1/execute", request), d.later(t.Context(), "/v1/execute", request)} {
			times = append(times, strings.Fields((<-answered).want(t, 200, "status", "ok").at("stdout").(string))...)
		}
		return times[0] < times[3] && times[2] < times[1]
	}
	harness.Eventually(t, "small programs run together", func() bool { return overlap(64 << 20) })
	if overlap(512 << 20) {
		t.Error("large programs ran together")
	}
	d.stop(t)
	tracker.PruneAll()
}

func TestL9PoolsGrowWithUse(t *testing.T) {
	harness.SkipInVM(t)
	harness.Need(t, "python3")
	tracker := harness.NewTracker(t)
	cmd := setup{}.command(t, "serve", "--cgroup-parent", ".", "--concurrency", "32", "--max-timeout", "10m", "--max-memory", "64m", "--lang", "bash", "--lang", "python")
	tracker.Enter(cmd)
	d := startDaemon(t, cmd)
	d.post(t, "/v1/call", object{"language": "python", "code": "1"}).want(t, 200, "value", 1)
	d.post(t, "/v1/execute", bash("true")).want(t, 200, "status", "ok")
	if n := len(tracker.Processes()); n > 12 {
		t.Fatalf("two requests have left %d processes", n)
	}
	// Each of these sleeps until it is canceled, so the pools have to grow for all to begin.
	const atOnce = 4
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for range atOnce {
		response, err := client.Do(d.request(ctx, http.MethodPost, "/v1/execute", endless(), "Accept", events))
		harness.NoError(t, err)
		defer response.Body.Close()
	}
	harness.Eventually(t, "no call waits for another", func() bool {
		var calls []<-chan answer
		for range atOnce {
			calls = append(calls, d.later(ctx, "/v1/call", object{"language": "python", "code": "import time; t = time.time(); time.sleep(2); t"}))
		}
		var starts []float64
		for _, call := range calls {
			starts = append(starts, (<-call).want(t, 200, "status", "ok").at("value").(float64))
		}
		return slices.Max(starts)-slices.Min(starts) < 2
	})
	cancel()
	d.stop(t)
	tracker.PruneAll()
}
