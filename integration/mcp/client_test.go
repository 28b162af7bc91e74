// Package mcp_test drives the real `jaild mcp` through the SDK's client.
package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

func TestMain(m *testing.M) { harness.Main(m) }

type args = map[string]any

// A result has the keys of every tool.
type result struct {
	nsjail.Report
	StdoutOmitted int    `json:"stdout_omitted_bytes"`
	StderrOmitted int    `json:"stderr_omitted_bytes"`
	CompileOutput string `json:"compile_output"`
	NewWorkspace  bool   `json:"new_workspace"`
	Content       string `json:"content"`
	ContentBase64 []byte `json:"content_base64"`
	NextOffset    int    `json:"next_offset"`
	SizeBytes     int    `json:"size_bytes"`
	Existed       bool   `json:"existed"`

	ID          int      `json:"id"`
	AlsoRunning []string `json:"also_running"`

	Result    string `json:"result"`
	Exception string `json:"exception"`
	Traceback string `json:"traceback"`
	NewKernel bool   `json:"new_kernel"`

	Replacements int    `json:"replacements"`
	Listing      string `json:"listing"`
	Truncated    bool   `json:"truncated"`
	Paths        string `json:"paths"`
	Count        int    `json:"count"`
	Diff         string `json:"diff"`
	Conflict     string `json:"conflict"`

	pictures []*mcp.ImageContent
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

type client struct {
	*testing.T
	session  *mcp.ClientSession
	server   *exec.Cmd
	log      logBuffer
	progress logBuffer // a line for each notification
}

// command keeps the user's own profiles out, unless the test has set some.
func command(t *testing.T, flags ...string) *exec.Cmd {
	cmd := exec.Command(harness.Binary(t, "jaild"), append([]string{"mcp"}, flags...)...)
	cmd.Env = append(os.Environ(), harness.OnlyRequiredFills, "XDG_STATE_HOME="+t.TempDir())
	if !strings.HasPrefix(os.Getenv("XDG_CONFIG_HOME"), os.TempDir()) {
		cmd.Env = append(cmd.Env, "XDG_CONFIG_HOME="+t.TempDir())
	}
	return cmd
}

func connect(t *testing.T, flags ...string) *client {
	t.Helper()
	c := &client{T: t, server: command(t, flags...)}
	c.server.Stderr = &c.log
	c.start(&mcp.CommandTransport{Command: c.server, TerminateDuration: time.Minute})
	t.Cleanup(func() {
		if err := c.session.Close(); err != nil {
			t.Errorf("the server ended with %v: %s", err, &c.log)
		}
	})
	return c
}

func (c *client) start(transport mcp.Transport) {
	c.Helper()
	options := &mcp.ClientOptions{ProgressNotificationHandler: func(_ context.Context, n *mcp.ProgressNotificationClientRequest) {
		fmt.Fprintln(&c.progress, n.Params.ProgressToken, n.Params.Progress > 0, n.Params.Message)
	}}
	var err error
	if c.session, err = mcp.NewClient(&mcp.Implementation{Name: "test"}, options).Connect(c.Context(), transport, nil); err != nil {
		c.Fatalf("%v: %s", err, &c.log)
	}
}

// try returns a tool's result, or else the text of its failure.
func (c *client) try(ctx context.Context, tool string, arguments args) (r result, failure string) {
	reply, err := c.session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments})
	if err != nil {
		return r, "protocol error: " + err.Error()
	} else if reply.IsError {
		return r, reply.Content[0].(*mcp.TextContent).Text
	}
	for _, content := range reply.Content[1:] {
		r.pictures = append(r.pictures, content.(*mcp.ImageContent))
	}
	data, err := json.Marshal(reply.StructuredContent)
	if err == nil {
		decoder := json.NewDecoder(strings.NewReader(string(data)))
		decoder.DisallowUnknownFields()
		err = decoder.Decode(&r)
	}
	if err != nil {
		return r, err.Error()
	}
	return r, ""
}

func (c *client) call(tool string, arguments args) result {
	c.Helper()
	r, failure := c.try(c.Context(), tool, arguments)
	if failure != "" {
		c.Fatalf("%s %.200v: %s", tool, arguments, failure)
	}
	return r
}

func (c *client) refuses(reason, tool string, arguments args) {
	c.Helper()
	if r, failure := c.try(c.Context(), tool, arguments); !strings.Contains(failure, reason) || strings.HasPrefix(failure, "protocol") {
		c.Errorf("%s %.200v: got %+v, %q; want %q", tool, arguments, r, failure, reason)
	}
}

func (c *client) run(line string) result {
	c.Helper()
	return c.call("run_command", args{"command": line})
}

func (c *client) prints(want, line string) {
	c.Helper()
	if r := c.run(line); r.Status != nsjail.OK || r.Stdout != want {
		c.Errorf("%s: got %+v, want %q", line, r, want)
	}
}
