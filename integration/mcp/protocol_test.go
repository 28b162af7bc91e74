package mcp_test

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/jail/jail/integration/harness"
)

func TestABadLineGetsAnErrorAndTheSessionGoesOn(t *testing.T) {
	server := command(t, "--lang", "bash")
	stdin, err := server.StdinPipe()
	harness.NoError(t, err)
	stdout, err := server.StdoutPipe()
	harness.NoError(t, err)
	harness.NoError(t, server.Start())
	defer time.AfterFunc(2*time.Minute, func() { stdout.Close() }).Stop() // if a reply never comes
	defer func() {
		stdin.Close()
		harness.NoError(t, server.Wait())
	}()
	type reply struct {
		ID     json.RawMessage
		Error  struct{ Code int }
		Result struct{ StructuredContent result }
	}
	replies := json.NewDecoder(stdout)
	ask := func(lines string) (r reply) {
		t.Helper()
		_, _ = io.WriteString(stdin, lines+"\n") // if this fails, there is no reply
		if err := replies.Decode(&r); err != nil {
			t.Fatalf("no reply to %.100q: %v", lines, err)
		}
		return r
	}
	call := func(line string) string {
		return fmt.Sprintf(`{"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": "run_command", "arguments": {"command": %q}}}`, line)
	}
	ask(`{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}}`)
	ask(`{"jsonrpc": "2.0", "method": "notifications/initialized"}` + "\n" + call("echo kept >file"))

	const parseError, invalidRequest = -32700, -32600
	for line, code := range map[string]int{
		"hello": parseError, `{"jsonrpc": "2.0", "id": 3`: parseError, "\xff\x00": parseError, "{} {}": parseError,
		"42": invalidRequest, "null": invalidRequest, "{}": invalidRequest, "[]": invalidRequest, "[1]": invalidRequest,
		`{"jsonrpc": "2.0", "id": {}, "method": "ping"}`: invalidRequest,
		call(strings.Repeat("#", 16<<20)):                invalidRequest,
	} {
		if r := ask(line); r.Error.Code != code || string(r.ID) != "null" {
			t.Errorf("%.100q got the code %d and the id %s", line, r.Error.Code, r.ID)
		}
		if r := ask("\r\n " + call("cat file") + " \r"); r.Result.StructuredContent.Stdout != "kept\n" {
			t.Errorf("after %.100q, a call got %+v", line, r)
		}
	}
}

func TestANullArgumentIsAbsent(t *testing.T) {
	c := connect(t, "--lang", "bash")
	c.call("write_file", args{"path": "a", "content": "null", "content_base64": nil, "workspace": nil})
	for _, r := range []result{
		c.call("run_command", args{"command": "cat a", "stdin": nil, "timeout_ms": nil, "workspace": nil}),
		c.call("run_code", args{"language": "bash", "code": "cat a", "args": nil, "stdin": nil}),
		c.call("read_file", args{"path": "a", "offset": nil}),
	} {
		if r.Stdout+r.Content != "null" {
			t.Errorf("got %+v", r)
		}
	}
	if !c.call("reset_workspace", args{"workspace": nil}).Existed {
		t.Error("the default workspace was not the one reset")
	}
	c.refuses("command", "run_command", args{"command": nil})
	c.refuses("stdin", "run_command", args{"command": "true", "stdin": 1})
}

func TestSchemasHaveSingleTypes(t *testing.T) {
	c := connect(t, "--lang", "bash")
	list, err := c.session.ListTools(t.Context(), nil)
	harness.NoError(t, err)
	for _, tool := range list.Tools {
		for _, schema := range []any{tool.InputSchema, tool.OutputSchema} {
			text, err := json.Marshal(schema)
			harness.NoError(t, err)
			if strings.Contains(string(text), `"type":[`) || !strings.Contains(string(text), `"type":"object"`) {
				t.Errorf("%s has the schema %s", tool.Name, text)
			}
		}
	}
	// The server checks each result against its schema, and this one has a null exit code.
	if r := c.run("kill -SEGV $$"); r.Status != "signaled" {
		t.Errorf("got %+v", r)
	}
}

func TestALanguageIsAddedToTheUsualOnes(t *testing.T) {
	c := connect(t, "--add-lang", harness.WriteFile(t, t.TempDir(), "quote.toml", "source = {extensions = ['.txt'], run = ['cat', '{entry}']}"))
	for language, code := range map[string]string{"quote": "hi\n", "bash": "echo hi"} {
		if r := c.call("run_code", args{"language": language, "code": code}); r.Stdout != "hi\n" {
			t.Errorf("%s: got %+v", language, r)
		}
	}
}
