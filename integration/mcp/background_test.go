package mcp_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

// untilItEnds is a wait_ms that no test reaches.
const untilItEnds = 120_000

func (c *client) startUntil(text, line string) result {
	c.Helper()
	r := c.call("start_command", args{"command": line, "wait_for": text, "wait_ms": untilItEnds})
	if r.Status != "running" || !strings.Contains(r.Stdout+r.Stderr, text) {
		c.Fatalf("%s: %+v", line, r)
	}
	return r
}

func TestAServerOutlivesItsCallAndIsPublished(t *testing.T) {
	t.Parallel()
	harness.Need(t, "/usr/bin/curl")
	harness.Need(t, "/usr/bin/python3")
	port := harness.FreePort(t)
	c := connect(t, "--lang", "bash", "--publish", fmt.Sprint(port, ":8000"))
	c.call("run_command", args{"command": "true", "workspace": "other"}) // It must not take the port.
	c.call("write_file", args{"path": "page", "content": "hello"})
	server := c.startUntil("Serving", "python3 -u -m http.server -b 127.0.0.1 8000")
	c.prints("hello", "curl -s 127.0.0.1:8000/page")
	if r := c.call("run_command", args{"command": "curl -s 127.0.0.1:8000", "workspace": "other"}); r.Status != nsjail.NonzeroExit {
		t.Errorf("from another workspace: %+v", r)
	}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, fmt.Sprintf("http://127.0.0.1:%d/page?host", port), nil)
	harness.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	harness.NoError(t, err)
	defer response.Body.Close()
	if page, err := io.ReadAll(response.Body); string(page) != "hello" {
		t.Errorf("the host got %q, %v", page, err)
	}
	if r := c.call("read_command", args{"id": server.ID, "wait_for": "?host"}); strings.Contains(r.Stdout, "Serving") || strings.Count(r.Stderr, "GET /page") != 2 {
		t.Errorf("%+v", r)
	}
	if r := c.call("stop_command", nil); r.Status != nsjail.Signaled || *r.Signal != "SIGTERM" {
		t.Errorf("%+v", r)
	}
	if got := c.session.InitializeResult().Instructions; !strings.Contains(got, fmt.Sprint("port 8000 of the default workspace at 127.0.0.1:", port)) {
		t.Errorf("the instructions are: %s", got)
	}
	c.call("reset_workspace", nil)
	c.prints("", "true") // The port is free again.
	if got := harness.Finish(t, command(t, "--lang", "bash", "--publish", fmt.Sprint(port, ":1"))); got.Exit != 125 || !strings.Contains(got.Stderr, "in use") {
		t.Errorf("a second server: %+v", got)
	}
}

func TestBackgroundCommandsAreFedReadAndStopped(t *testing.T) {
	t.Parallel()
	c := connect(t, "--lang", "bash")
	c.refuses("running: none", "read_command", nil)
	stubborn := c.startUntil("ready", "trap '' TERM; (setsid sleep 1000 &); echo ready; sleep 1000")
	c.startUntil("name?", `echo 'name?' >&2; read name; printf '%030000d\e' 0; exit $name`)
	if r := c.run("setsid sleep 1000 & true"); r.Status != nsjail.OK {
		t.Errorf("%+v", r)
	}
	r := c.call("read_command", args{"stdin": "3\n", "wait_ms": untilItEnds})
	if r.Status != nsjail.NonzeroExit || *r.ExitCode != 3 || r.StdoutOmitted != 10_001 || !strings.HasSuffix(r.Stdout, `0\x1b`) || r.Stderr != "" ||
		len(r.AlsoRunning) != 1 || !strings.HasPrefix(r.AlsoRunning[0], "1: trap") {
		t.Errorf("%+.100v", r)
	}
	if r := c.call("stop_command", nil); r.Status != nsjail.NonzeroExit || r.Stdout != "" {
		t.Errorf("after its end: %+v", r)
	}
	c.refuses("only 0 bytes", "read_command", args{"stdin": "late"})
	c.refuses("running: 1: trap", "stop_command", args{"id": 9})
	c.refuses("0 to 600000", "read_command", args{"wait_ms": -1})
	if r := c.call("read_command", args{"id": stubborn.ID, "wait_ms": 0}); r.Status != "running" {
		t.Errorf("another call has ended it: %+v", r)
	}
	if r := c.call("stop_command", args{"id": stubborn.ID}); r.Status != nsjail.Canceled {
		t.Errorf("%+v", r)
	}
	c.prints("", untilNoSleeper)
}

func TestBackgroundCommandsAreBounded(t *testing.T) {
	t.Parallel()
	c := connect(t, "--lang", "bash", "--output", "1m", "--memory", "64m")
	for line, want := range map[string]nsjail.Status{"yes": nsjail.OutputLimit, "head -c 100M /dev/zero | tail": nsjail.MemoryLimit} {
		if r := c.call("start_command", args{"command": line, "wait_ms": untilItEnds}); r.Status != want {
			t.Errorf("%s: %+.100v", line, r)
		}
	}
	for range 32 {
		c.call("start_command", args{"command": "exec sleep 1000", "wait_ms": 0})
	}
	c.refuses("32 commands", "start_command", args{"command": "true"})
	c.call("stop_command", nil)
	c.call("start_command", args{"command": "true", "wait_ms": 0})
}

func TestCPUTimeAndOutputAreLimitedForEachCall(t *testing.T) {
	t.Parallel()
	c := connect(t, "--lang", "bash", "--cpu-time", "300ms", "--output", "1k")
	const busy = "(while :; do :; done); true"
	for range 2 {
		if r := c.run(busy); r.Status != nsjail.CPUTimeLimit || r.CPUTimeMS < 290 {
			t.Errorf("%+v", r)
		}
		c.prints(strings.Repeat("0", 1024), "printf %01024d 0")
	}
	if r := c.run("printf %01025d 0"); r.Status != nsjail.OutputLimit || len(r.Stdout) != 1024 {
		t.Errorf("%+v", r)
	}
	if r := c.call("start_command", args{"command": busy, "wait_ms": untilItEnds}); r.Status != nsjail.CPUTimeLimit {
		t.Errorf("%+v", r)
	}
}

func TestALongCallReportsProgress(t *testing.T) {
	t.Parallel()
	c := connect(t, "--lang", "bash", "--timeout", "unlimited")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	params := &mcp.CallToolParams{Name: "run_command", Arguments: args{"command": `printf 'one\nstep \e2\n'; sleep infinity`}}
	params.SetProgressToken("token")
	go c.session.CallTool(ctx, params) //nolint:errcheck // it is canceled
	harness.Eventually(t, "progress is reported", func() bool {
		return slices.Contains(strings.Split(c.progress.String(), "\n"), `token true step \x1b2`)
	})
}
