package service_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/jail/jail/integration/harness"
)

// A silentHost takes callbacks and answers none until it is told to.
type silentHost struct {
	*httptest.Server
	answering                   atomic.Bool
	received, answered, hanging atomic.Int32
}

func newSilentHost(t *testing.T) *silentHost {
	h := new(silentHost)
	h.Server = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // only then does the server notice a client that leaves
		if h.answering.Load() {
			h.answered.Add(1)
			return
		}
		h.hanging.Add(1)
		defer h.hanging.Add(-1)
		h.received.Add(1)
		<-r.Context().Done()
	}))
	t.Cleanup(h.Close)
	return h
}

func (h *silentHost) grant() string { return "--allow-callback=" + h.Listener.Addr().String() }

func TestAJobTakesACallback(t *testing.T) {
	t.Parallel()
	granted, other := newReceiver(t, ""), newReceiver(t, "")
	d := serve(t, "--allow-callback", granted.host(), "--max-timeout", "10m")
	for _, url := range []string{other.URL, "ftp://" + granted.host(), granted.host()} {
		d.post(t, "/v1/jobs", object{"execute": bash("true"), "callback_url": url}).want(t, 422, "error.message", containing("--allow-callback"))
	}
	d.delete(t, d.postJob(t, endless(), "callback_url", granted.URL+"/canceled")).want(t, 200, "state", "canceled")
	path := d.postJob(t, printingRandom(200_000), "callback_url", granted.URL+"/done")
	d.awaitMetric(t, "jaild_queue_jobs", 0)
	calls := granted.got("")
	if len(calls) != 1 || calls[0].text != "PUT /done" {
		t.Fatalf("the callbacks were %.300v", calls)
	}
	shown := d.get(t, path).want(t, 200, "state", "done")
	calls[0].want(t, 0, "id", shown.at("id"), "state", "done", "finished_at", shown.at("finished_at"), "result", shown.at("result"))
}

func TestL9CallbacksHoldNoSlot(t *testing.T) {
	t.Parallel()
	silent := newSilentHost(t)
	d := serve(t, silent.grant(), "--concurrency", "1")
	for range 4 {
		d.submit(t, bashSubmission("true", "callback_url", silent.URL))
	}
	harness.Eventually(t, "more callbacks hang than there are slots", func() bool { return silent.hanging.Load() > 1 })
	d.runJob(t, bash("true"))
}

func TestL9CallbacksAreBoundedInMemory(t *testing.T) {
	t.Parallel()
	silent, granted := newSilentHost(t), newReceiver(t, "")
	d := serve(t, silent.grant(), "--allow-callback", granted.host(), "--max-output", "16m")
	const loud = "head -c 6000000 /dev/zero" // three of these are counted as more than 64 MiB
	for range 4 {
		d.submit(t, bashSubmission(loud, "max_file_size", 8192, "callback_url", silent.URL))
	}
	harness.Eventually(t, "two callbacks hang", func() bool { return silent.received.Load() >= 2 })
	d.await(t, `(?s)(?:msg=job.*){4}`)
	d.postJob(t, bash("true"), "callback_url", granted.URL)
	harness.Eventually(t, "a small callback passes the large ones", func() bool { return len(granted.got("PUT")) == 1 })
	if hanging := silent.hanging.Load(); hanging > 2 {
		t.Errorf("%d large callbacks are being sent", hanging)
	}
}

func TestL8ACallbackOutlivesItsSender(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			host := newSilentHost(t)
			args := []string{host.grant(), "--data", t.TempDir()}
			d := serve(t, args...)
			d.submit(t, bashSubmission("true", "callback_url", host.URL))
			harness.Eventually(t, "the callback hangs", func() bool { return host.received.Load() > 0 })
			d.signal(signal)
			<-d.done
			host.answering.Store(true)
			d = serve(t, args...)
			d.awaitMetric(t, "jaild_queue_jobs", 0)
			if sent := host.answered.Load(); sent != 1 {
				t.Errorf("the callback was sent %d times after the restart", sent)
			}
		})
	}
}
