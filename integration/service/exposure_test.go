package service_test

import (
	"context"
	"debug/buildinfo"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jail/jail/integration/harness"
)

func TestJailLinksNothingOfTheService(t *testing.T) {
	links := func(program, module string) bool {
		info, err := buildinfo.ReadFile(harness.Binary(t, program))
		harness.NoError(t, err)
		return strings.Contains(info.String(), module)
	}
	for _, module := range []string{"github.com/nats-io/", "github.com/prometheus/", "github.com/modelcontextprotocol/"} {
		if links("jail", module) || !links("jaild", module) {
			t.Errorf("%s must be in jaild and not in jail", module)
		}
	}
}

func TestMisuse(t *testing.T) {
	data := t.TempDir()
	serve(t, "--data", data)
	for reason, args := range map[string][]string{
		"needs a token":             {"serve", "--listen", "0.0.0.0:0"},
		":0 is not a loopback":      {"serve", "--listen", ":0"},
		"such as 127.0.0.1":         {"serve", "--listen", "localhost"},
		"write 127.0.0.1:23599":     {"serve", "--listen", "23599"},
		"must be one word":          {"serve", "--token-file", os.DevNull},
		"another jaild":             {"serve", "--data", data},
		"a limit of at least":       {"serve", "--max-memory", "unlimited"},
		`"cobol"`:                   {"serve", "--lang", "cobol"},
		"not a URL":                 {"serve", "--allow-callback", "http://localhost"},
		"need --nats":               {"serve", "--no-worker"},
		"takes only flags":          {"serve", "now"},
		"--token-file: it is empty": {"serve", "--token-file", ""},
		"--listen: it is empty":     {"serve", "--listen", ""},
		"fs is no language":         {"serve", "--lang", "fs"},
		"write --lang own":          {"serve", "--lang", harness.WriteFile(t, t.TempDir(), "own.toml", `extends = "bash"`)},
		"needs --nats":              {"worker"},
		"the URL is malformed":      {"worker", "--nats", "nats://user:secret@[::1"},
		"no flag --nosuch":          {"worker", "--nosuch"},
	} {
		p := launch(t, setup{}.command(t, args[0], args[1:]...))
		p.refuses(t, reason)
		if strings.Contains(p.log(), "secret") {
			t.Errorf("the password is in %q", p.log())
		}
	}
}

func TestToken(t *testing.T) {
	const token = "s3cret"
	file := harness.WriteFile(t, t.TempDir(), "token", "\ufeff"+token+"\r\n")
	for _, d := range []*daemon{serve(t, "--token-file", file), setup{env: []string{"JAILD_TOKEN=" + token}}.start(t, "serve")} {
		d.get(t, "/healthz").want(t, 200)
		for _, path := range []string{"/v1/languages", "/languages", "/metrics", "/nothing"} {
			d.get(t, path).want(t, 401)
		}
		d.post(t, "/authenticate", nil, "X-Auth-Token", token+"x").want(t, 401)
		d.post(t, "/authenticate", nil, "X-Auth-Token", token).want(t, 200)
		d.post(t, "/v1/execute", bash("true"), "Authorization", "Basic "+token).want(t, 401)
		ran := d.post(t, "/v1/execute", bash("env"), "Authorization", "bearer "+token).want(t, 200, "stdout", containing("PATH="))
		if strings.Contains(ran.text+d.log(), token) {
			t.Error("the token is in the program's environment or in the log")
		}
	}
}

func TestOwnProfilesAreOfferedOnlyByName(t *testing.T) {
	secret := harness.WriteFile(t, t.TempDir(), "secret", "canary")
	own := setup{usualLanguages: true, profiles: map[string]string{"wide": fmt.Sprintf("extends = 'bash'\nro = [%q]", secret), "broken": "="}}
	request := bash("cat "+secret, "language", "wide")
	own.start(t, "serve").post(t, "/v1/execute", request).want(t, 422, "error.message", containing("[bash"))
	named := own.start(t, "serve", "--lang", "wide", "--lang", "wide")
	named.post(t, "/v1/execute", request).want(t, 200, "stdout", "canary")
	named.get(t, "/v1/languages").want(t, 200, "languages.1", absent)
}

func TestWebPagesCannotUseTheLoopback(t *testing.T) {
	d := serve(t)
	for status, all := range map[int][][]string{
		403: {{"Host", "example.org"}, {"Host", "localhost.example.org:2358"}, {"Origin", "http://example.org"}, {"Origin", "null"}, {"Origin", "http://127.0.0.1:1"}, {"Sec-Fetch-Site", "cross-site"}},
		200: {{"Host", "localhost:2358"}, {"Host", "[::1]:2358"}, {"Origin", "http://" + d.address}, {"Sec-Fetch-Site", "none"}},
	} {
		for _, header := range all {
			d.post(t, "/v1/execute", bash("true"), header...).want(t, status)
			d.get(t, "/languages", header...).want(t, status)
		}
	}
}

func TestBodyLimit(t *testing.T) {
	d := serve(t, "--max-body", "1k")
	body := fmt.Sprintf("%-1024s", `{"language": "bash", "code": "true"}`)
	d.post(t, "/v1/execute", body).want(t, 200)
	for _, path := range []string{"/v1/execute", "/v1/jobs", "/submissions", "/submissions/batch"} {
		d.post(t, path, body+" ").want(t, 413)
		chunked := d.request(t.Context(), http.MethodPost, path, body+" ")
		chunked.ContentLength = -1
		a, err := try(chunked)
		harness.NoError(t, err)
		a.want(t, 413)
	}
}

func (d *daemon) dial(t *testing.T, text string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", d.address)
	harness.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	harness.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	_, err = io.WriteString(conn, text)
	harness.NoError(t, err)
	return conn
}

func rawPost(headers, body string, length int) string {
	return fmt.Sprintf("POST /v1/execute HTTP/1.1\r\nHost: localhost\r\n%sContent-Length: %d\r\n\r\n%s", headers, length, body)
}

func TestSlowClientsTimeOut(t *testing.T) {
	t.Parallel()
	d := serve(t, "--client-timeout", "2s", "--max-timeout", "10m")
	long := d.later(t.Context(), "/v1/execute", bash("sleep 3"))
	silent, halfHead, halfBody := d.dial(t, ""), d.dial(t, "POST /v1/execute HTTP/1.1\r\n"), d.dial(t, rawPost("", "{", 100))
	// These two never read their answers, which no socket's buffer can hold.
	const flood = `{"language": "bash", "code": "head -c 4M /dev/zero%s", "limits": {"output_bytes": 4194304, "timeout_ms": 600000}}`
	whole, streamed := fmt.Sprintf(flood, ""), fmt.Sprintf(flood, "; sleep 600")
	d.dial(t, rawPost("", whole, len(whole)))
	d.dial(t, rawPost("Accept: "+events+"\r\n", streamed, len(streamed)))
	for conn, want := range map[net.Conn]string{silent: "", halfHead: "", halfBody: "HTTP/1.1 408"} {
		if got, err := io.ReadAll(conn); err != nil || !strings.HasPrefix(string(got), want) {
			t.Errorf("read %q, %v; want %q and the end", got, err, want)
		}
	}
	(<-long).want(t, 200, "status", "ok") // a slow program is no slow client
	d.awaitMetric(t, `jaild_requests_total{code="200",route="POST /v1/execute"}`, 3)
	d.awaitMetric(t, "jaild_in_flight_bytes", 0)
}

func TestClientThatLeavesCancelsItsRun(t *testing.T) {
	d := serve(t, "--max-timeout", "10m", "--concurrency", "1")
	ctx, leave := context.WithCancel(t.Context())
	d.later(ctx, "/v1/execute", endless())
	d.awaitMetric(t, "jaild_jobs_running", 1)
	d.later(ctx, waitForAll, bashSubmission("sleep 600", "wall_time_limit", 600))
	d.awaitMetric(t, "jaild_jobs_waiting", 1)
	leave()
	d.awaitMetric(t, "jaild_jobs_waiting", 0)
	d.awaitMetric(t, "jaild_jobs_running", 0)
	d.post(t, "/v1/execute", bash("true")).want(t, 200, "status", "ok")
}

func (p *process) peakMemory(t *testing.T) (bytes int) {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	harness.NoError(t, err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(rest, &bytes)
	harness.NoError(t, err)
	return bytes << 10
}

func TestTenTimesTheQueueLeavesMemoryFlat(t *testing.T) {
	// A body is read before it is refused. With few at once, only those that are kept add up.
	const queue, size, atOnce = 100, 200 << 10, 25
	d := serve(t, "--max-timeout", "10m", "--concurrency", "1")
	for range queue {
		d.post(t, "/v1/jobs", object{"execute": endless()}).want(t, 202)
	}
	d.awaitMetric(t, "jaild_jobs_running", 1)
	d.post(t, "/submissions/batch", object{"submissions": []object{bashSubmission("true")}}).want(t, 503, "error", "queue is full")
	flood := func(path, body string) {
		before := d.peakMemory(t)
		var clients sync.WaitGroup
		for range atOnce {
			clients.Go(func() {
				for range 10 * queue / atOnce {
					if a := <-d.later(t.Context(), path, body); a.status != 503 || a.header.Get("Retry-After") == "" {
						t.Errorf("%s: status %d: %.200s", path, a.status, a.text)
					}
				}
			})
		}
		clients.Wait()
		grown := d.peakMemory(t) - before
		t.Logf("%s: the peak was %d MiB, and grew by %d while %d were sent", path, before>>20, grown>>20, 10*queue*size>>20)
		if grown > 10*queue*size/3 {
			t.Errorf("%s: that is not flat", path)
		}
	}
	flood("/submissions", `{"language_id": 46, "source_code": "true", "stdin": "`+strings.Repeat("a", size)+`"}`)
	for range queue + 1 {
		d.later(t.Context(), "/v1/execute", endless())
	}
	d.awaitMetric(t, "jaild_jobs_waiting", queue+1)
	flood("/v1/execute", `{"language": "bash", "code": "true", "stdin": "`+strings.Repeat("a", size)+`"}`)
	d.get(t, "/healthz").want(t, 200)
}

func TestSIGTERMDrains(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	d := marked("first").start(t, "serve", "--data", data, "--drain", "10m")
	token := d.submit(t, bashSubmission("sleep 2; echo $MARK"))
	harness.Eventually(t, "the job has begun", func() bool { return d.get(t, "/submissions/"+token).at("status.id") != 1.0 })
	d.awaitMetric(t, "jaild_in_flight_bytes", 0)
	waiting := d.later(t.Context(), "/v1/execute", bash("sleep 1; echo done"))
	harness.Eventually(t, "the request has begun", func() bool { return d.metric(t, "jaild_in_flight_bytes") > 0 || len(waiting) > 0 })
	d.signal(syscall.SIGTERM)
	(<-waiting).want(t, 200, "stdout", "done\n")
	<-d.done
	if !d.cmd.ProcessState.Success() {
		t.Errorf("jaild ended with %v", d.cmd.ProcessState)
	}
	marked("second").start(t, "serve", "--data", data).finished(t, token).want(t, 200, "stdout", "first\n")
}

func TestDrainHasAnEnd(t *testing.T) {
	t.Parallel()
	args := []string{"--data", t.TempDir(), "--max-timeout", "10m"}
	d := marked("600").start(t, "serve", args...)
	token := d.submit(t, bashSubmission("sleep $MARK; echo again", "wall_time_limit", 600))
	waiting := d.later(t.Context(), "/v1/execute", endless())
	d.awaitMetric(t, "jaild_jobs_running", 2)
	d.signal(syscall.SIGTERM)
	(<-waiting).want(t, 503, "error.message", containing("stopping"))
	<-d.done
	marked("0").start(t, "serve", args...).finished(t, token).want(t, 200, "stdout", "again\n")
}

func TestOnlyTheAPIListens(t *testing.T) {
	d := serve(t)
	descriptors, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", d.cmd.Process.Pid))
	harness.NoError(t, err)
	for i, name := range descriptors {
		descriptors[i], _ = os.Readlink(name) // it may have been closed since
	}
	listening := 0
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		text, _ := os.ReadFile(table) // there may be no IPv6
		for line := range strings.Lines(string(text)) {
			if f := strings.Fields(line); f[3] == "0A" && slices.Contains(descriptors, "socket:["+f[9]+"]") {
				listening++
			}
		}
	}
	if listening != 1 {
		t.Errorf("jaild listens on %d ports", listening)
	}
}
