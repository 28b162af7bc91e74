package e2b_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/jail/jail/integration/harness"
)

func TestBadRequestsHarmNoSandbox(t *testing.T) {
	t.Parallel()
	s := serve(t, "--max-body", "1m")
	box := s.create()
	defer box.startScript("exec sleep 1000").Close()
	before := box.call(200, "/process.Process/List", "{}")

	for body, status := range map[string]int{
		`{`: 400, `[]`: 400, `{"templateID": 1}`: 400, `{}`: 404,
		`{"templateID": "base", "timeout": -1}`:                  400,
		`{"templateID": "base", "timeout": 9223372036854775807}`: 400,
		`{"templateID": "base", "envVars": {"A": "\u0000"}}`:     400,
		strings.Repeat("[", 100_000):                             400,
		strings.Repeat(" ", 300_000):                             413,
	} {
		wantText(t, s.want(status, "POST", "/v2/sandboxes", body, "X-Api-Key", token), fmt.Sprintf(`{"code":%d,"message":`, status))
	}
	for _, query := range []string{"limit=x", "nextToken=-1", "startedAfter=now", "metadata=%25zz"} {
		s.want(400, "GET", "/v2/sandboxes?"+query, "", "X-Api-Key", token)
	}
	for _, c := range []struct {
		procedure, message, code string
		status                   int
	}{
		{"/process.Process/List", `{`, "invalid_argument", 400},
		{"/process.Process/List", strings.Repeat(" ", 1<<20+1), "invalid_argument", 400},
		{"/process.Process/SendInput", `{"input": {"stdin": "?"}}`, "invalid_argument", 400},
		{"/process.Process/SendSignal", `{"signal": 9}`, "not_found", 404},
		{"/process.Process/Update", `{"pty": {"size": {"cols": -1}}}`, "invalid_argument", 400},
		{"/process.Process/Unknown", `{}`, "unimplemented", 501},
		{"/filesystem.Filesystem/Stat", `{"path": "a\u0000"}`, "invalid_argument", 400},
		{"/filesystem.Filesystem/Stat", `{"path": "` + strings.Repeat("a/", 5000) + `"}`, "invalid_argument", 400},
	} {
		wantText(t, box.call(c.status, c.procedure, c.message), `"code":"`+c.code+`"`)
	}
	for _, envelope := range []string{"", "\x00\xff\xff\xff\xff{}", "\x00\x00\x00\x00\x02{}"} {
		wantText(t, s.want(200, "POST", "/process.Process/Start", envelope, box.headers("Content-Type", "application/connect+json")...), `{"error":`)
	}

	var bomb bytes.Buffer
	zipper := gzip.NewWriter(&bomb)
	_, err := zipper.Write(make([]byte, 2<<20))
	harness.NoError(t, errors.Join(err, zipper.Close()))
	s.want(200, "POST", "/files?path=f", "precious", box.headers()...)
	s.want(413, "POST", "/files?path=f", bomb.String(), box.headers("Content-Encoding", "gzip")...)
	wantText(t, s.want(200, "GET", "/files?path=f", "", box.headers()...), "precious")
	var small bytes.Buffer
	zipper.Reset(&small)
	_, err = io.WriteString(zipper, "replaced")
	harness.NoError(t, errors.Join(err, zipper.Close()))
	s.want(200, "POST", "/files?path=f", small.String(), box.headers("Content-Encoding", "gzip")...)
	wantText(t, s.want(200, "GET", "/files?path=f", "", box.headers()...), "replaced")
	if listed := box.call(200, "/filesystem.Filesystem/ListDir", `{"path": "/tmp"}`); strings.Contains(listed, ".jail-") {
		t.Errorf("a draft is left: %s", listed)
	}
	s.want(400, "POST", "/files?path=f", "plain", box.headers("Content-Encoding", "gzip")...)
	s.want(400, "POST", "/files", "no form", box.headers("Content-Type", "multipart/form-data; boundary=b")...)
	s.want(400, "POST", "/files", "no path", box.headers()...)

	if after := box.call(200, "/process.Process/List", "{}"); after != before || !strings.Contains(after, "sleep 1000") || s.metric("jaild_workspaces") != 1 {
		t.Errorf("the commands were %s and are %s", before, after)
	}
}

// awaitFile waits until a command has made a file.
func (box *sandbox) awaitFile(name string) {
	box.t.Helper()
	harness.Eventually(box.t, name+" exists", func() bool {
		response := box.send("GET", "/files?path="+name, nil, box.headers()...)
		defer response.Body.Close()
		return response.StatusCode == http.StatusOK
	})
}

func TestL9AFloodIsNotHeldForAClientThatIsSlowOrGone(t *testing.T) {
	t.Parallel()
	s := serve(t, "--client-timeout", "2s")
	box := s.create()
	const flood = "head -c 300000000 /dev/zero; touch "
	box.startScript(flood + "gone").Close()
	slow := box.startScript(flood + "slow")
	defer slow.Close()
	box.awaitFile("gone")
	box.awaitFile("slow")
	if _, err := io.Copy(io.Discard, slow); err == nil {
		t.Error("the slow client was not told that it has lost output")
	}
	if peak := harness.ProcStatus(s.cmd.Process.Pid, "VmHWM"); peak > 150<<10 {
		t.Errorf("jaild has held %d KiB", peak)
	}
}

func TestAStreamOutlastsTheClientTimeout(t *testing.T) {
	t.Parallel()
	serve(t, "--client-timeout", "2s").sdk(`
const box = await Interpreter.create()
const cat = await box.commands.run('cat', { background: true, stdin: true })
const input = box.commands.streamInput(cat.pid)
await input.send('early ')
const [command, cell] = await Promise.all([run(box, 'sleep 2.5; echo late'), box.runCode('import time; time.sleep(2.5); 1')])
await input.send('late')
await input.close()
await cat.closeStdin()
equal([command, cell.text, (await cat.wait()).stdout], ['late\n', '1', 'early late'])`)
}

func TestL4VanishedClientsLeaveNothing(t *testing.T) {
	t.Parallel()
	s := serve(t)
	round := func() {
		box := s.create()
		host := box.startMirror()
		box.startScript("yes").Close()
		box.call(200, "/filesystem.Filesystem/CreateWatcher", `{"path": "."}`)
		box.send("POST", "/filesystem.Filesystem/WatchDir", []byte("\x00\x00\x00\x00\x02{}"), box.headers("Content-Type", "application/connect+json")...).Body.Close()
		box.send("POST", "/execute", []byte(`{"code": "while True: print(1)"}`), box.headers("E2b-Sandbox-Port", "49999")...).Body.Close()
		box.upgrade(host) // It stays open, and never reads.
		for _, path := range []string{"/files?path=f", "/process.Process/List", "/process.Process/StreamInput"} {
			conn, err := net.Dial("tcp", strings.TrimPrefix(s.url, "http://"))
			harness.NoError(t, err)
			fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: localhost\r\nE2b-Sandbox-Id: %s\r\nX-Access-Token: %s\r\n"+
				"Content-Type: application/connect+json\r\nContent-Length: 1000\r\n\r\n\x00\x00", path, box.ID, box.Token)
			conn.Close()
		}
		s.want(204, "POST", "/sandboxes/"+box.ID+"/timeout", `{"timeout": 0}`, "X-Api-Key", token)
	}
	figures := func() (figures [4]float64) {
		for i, name := range []string{"jaild_workspaces", "jaild_in_flight_bytes", "go_goroutines", "process_open_fds"} {
			figures[i] = s.metric(name)
		}
		return figures
	}
	before := figures()
	const rounds = 5
	for range rounds {
		round()
		harness.Eventually(t, "the sandbox is gone", func() bool { return s.metric("jaild_workspaces") == 0 })
	}
	// What each round left would add up to more than the noise.
	harness.Eventually(t, fmt.Sprint("the figures are back at ", before), func() bool {
		now := figures()
		return now[1] == 0 && now[2] < before[2]+rounds && now[3] < before[3]+rounds
	})
	s.tracker.CheckEmpty("their time-outs")
}

func TestL3NothingSurvivesAKilledServer(t *testing.T) {
	t.Parallel()
	s := serve(t)
	box := s.create()
	defer box.startScript("setsid sleep 1000 & touch started; yes").Close()
	box.awaitFile("started")
	children := harness.PIDsWhere(func(pid int) bool { return harness.ProcStatus(pid, "PPid") == s.cmd.Process.Pid })
	if len(children) == 0 || len(s.tracker.Programs()) < 2 {
		t.Fatalf("the inits are %v, and the programs %v", children, s.tracker.Programs())
	}
	harness.NoError(t, s.cmd.Process.Kill())
	_ = s.cmd.Wait() // it reports the signal
	s.tracker.AwaitNoProcess()
	harness.Eventually(t, "the init has ended", func() bool { return harness.ProcFile(children[0], "cmdline") == "" })
	s.tracker.PruneAll()
}

func TestSIGTERMLetsACommandFinishAndEndsTheRest(t *testing.T) {
	t.Parallel()
	s := serve(t, "--drain", "10m")
	box := s.create()
	box.startScript("sleep 1000").Close()
	watch := box.send("POST", "/filesystem.Filesystem/WatchDir", []byte("\x00\x00\x00\x00\x02{}"), box.headers("Content-Type", "application/connect+json")...)
	defer watch.Body.Close()
	// The test ends this command by ending its child.
	stream := box.startScript("sleep 2000; exit 7")
	defer stream.Close()
	var child int
	harness.Eventually(t, "the child runs", func() bool {
		for _, pid := range s.tracker.Programs() {
			if harness.ProcFile(pid, "cmdline") == "sleep\x002000\x00" {
				child = pid
			}
		}
		return child != 0
	})
	harness.NoError(t, s.cmd.Process.Signal(syscall.SIGTERM))
	rest := func(r io.Reader) string {
		data, err := io.ReadAll(r)
		harness.NoError(t, err)
		return string(data)
	}
	wantText(t, rest(watch.Body), "the server is stopping")
	harness.NoError(t, syscall.Kill(child, syscall.SIGKILL))
	wantText(t, rest(stream), `"exitCode":7`)
	harness.NoError(t, s.cmd.Wait())
}

func TestL4ADownloadEndsWithItsSandbox(t *testing.T) {
	t.Parallel()
	box := serve(t).create()
	defer box.startScript("truncate -s 1G sparse; touch made").Close()
	box.awaitFile("made")
	download := box.send("GET", "/files?path=sparse", nil, box.headers()...)
	defer download.Body.Close()
	box.want(204, "DELETE", "/sandboxes/"+box.ID, "", "X-Api-Key", token)
	if n, err := io.Copy(io.Discard, download.Body); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("the download gave %d bytes and %v", n, err)
	}
}

func TestL9UnreadInputTimesOutAlthoughMoreFollows(t *testing.T) {
	t.Parallel()
	serve(t, "--client-timeout", "2s").sdk(`
const box = await Sandbox.create()
const deaf = await box.commands.run('sleep 1000', { background: true, stdin: true, timeoutMs: 0 })
setInterval(() => deaf.sendStdin('x', { requestTimeoutMs: 0 }).catch(() => {}), 500)
await fails(deaf.sendStdin('x'.repeat(200_000), { requestTimeoutMs: 0 }), e2b.TimeoutError, /the request timed out/)`)
}

func TestL9UnreadInputShutsOutNoOtherSandbox(t *testing.T) {
	t.Parallel()
	serve(t, "--client-timeout", "10m").sdk(`
const box = await Sandbox.create(), other = await Sandbox.create()
const input = 'x'.repeat(6_000_000)
const deaf = await box.commands.run('head -c 1; sleep 1000', { background: true, stdin: true, timeoutMs: 0 })
deaf.sendStdin(input, { requestTimeoutMs: 0 }).catch(() => {})
await until(() => deaf.stdout)
const counter = await other.commands.run('wc -c', { background: true, stdin: true })
await counter.sendStdin(input)
await counter.closeStdin()
equal((await counter.wait()).stdout, input.length + '\n')
await fails(deaf.sendStdin(input), e2b.RateLimitError)
equal(await deaf.kill(), true)`)
}

func TestL9AnUnreadListingShutsOutNoOtherClient(t *testing.T) {
	t.Parallel()
	box := serve(t, "--client-timeout", "10m").create()
	// With these long paths, one listing takes over half of the memory for all requests.
	dir := strings.Repeat(strings.Repeat("d", 239)+"/", 15)
	defer box.startScript("mkdir -p " + dir + "; cd " + dir + "; touch {1..3000} ~/made").Close()
	box.awaitFile("made")
	const list = "/filesystem.Filesystem/ListDir"
	request := `{"path": "` + dir + `"}`
	defer box.send("POST", list, []byte(request), box.headers()...).Body.Close()
	wantText(t, box.call(200, list, request), `"name":"3000"`)
}
