package main

import (
	"encoding/json"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// goTest times `go test` of one test that has just changed. The host has a warm build
// cache, and each sandbox and workspace is new.
func goTest() {
	const hostName, sandboxName, workspaceName = "go test on the host", "jail run --profile go", "a new workspace of jaild mcp"
	dir := must(os.MkdirTemp("", "jail-bench"))
	defer os.RemoveAll(dir)
	project := func() map[string]string {
		return map[string]string{"go.mod": "module sum\n\ngo 1.21\n", "sum.go": sourceOf("sum.go"), "sum_test.go": fresh("sum_test.go")}
	}
	passed := func(said string) {
		if !strings.HasPrefix(said, "PASS\nok") {
			log.Panicf("go test said %q", said)
		}
	}
	// The host stays in one directory, since its path is part of the key in Go's cache.
	tools, home := findToolchain("go"), writeFiles(dir, project())
	change := func() { check(os.WriteFile(filepath.Join(home, "sum_test.go"), []byte(fresh("sum_test.go")), 0o644)) }
	// The time limit leaves room for a first build of the standard library.
	inSandbox := []string{"run", "--profile", "go", "--timeout", "5m"}
	for name := range project() {
		inSandbox = append(inSandbox, "--in", filepath.Join(home, name)+":"+name)
	}
	inSandbox = append(inSandbox, "go", "test")
	// Otherwise jaild would fill the cache in the background, while the sandboxes go without.
	output(exec.Command(jailPath, "cache", "warm", "go"))
	callTool, stop := startMCP("--lang", "go", "--timeout", "5m")
	defer stop()

	times := race("go test of one changed test", 7, 50*time.Millisecond,
		timed(hostName, func() {
			change()
			passed(output(tools.command(home, "{go} test")))
		}),
		timed(sandboxName, func() {
			change()
			passed(output(exec.Command(jailPath, inSandbox...)))
		}),
		contender{workspaceName, func() time.Duration {
			defer callTool("reset_workspace", map[string]string{})
			start := time.Now()
			for name, content := range project() {
				callTool("write_file", map[string]string{"path": name, "content": content})
			}
			passed(callTool("run_command", map[string]string{"command": "go test 2>&1"}))
			return time.Since(start)
		}})
	for _, name := range []string{sandboxName, workspaceName} {
		atMost("go test: "+name+" against the host", times[name].p50()/times[hostName].p50(), 2)
	}
}

// startMCP starts jaild mcp. callTool returns the stdout in a tool's result, if it has one.
func startMCP(flags ...string) (callTool func(name string, arguments map[string]string) string, stop func()) {
	cmd := exec.Command(jailPath+"d", append([]string{"mcp"}, flags...)...)
	cmd.Stderr = os.Stderr
	stdin := must(cmd.StdinPipe())
	requests, answers := json.NewEncoder(stdin), json.NewDecoder(must(cmd.StdoutPipe()))
	check(cmd.Start())
	type object = map[string]any
	id := 0
	call := func(method string, params object) string {
		id++
		check(requests.Encode(object{"jsonrpc": "2.0", "id": id, "method": method, "params": params}))
		var line json.RawMessage
		check(answers.Decode(&line))
		var answer struct {
			Result *struct {
				IsError           bool
				StructuredContent struct{ Stdout string }
			}
		}
		check(json.Unmarshal(line, &answer))
		if answer.Result == nil || answer.Result.IsError {
			log.Panicf("jaild mcp answered %s", line)
		}
		return answer.Result.StructuredContent.Stdout
	}
	call("initialize", object{"protocolVersion": "2025-06-18", "capabilities": object{}, "clientInfo": object{"name": "bench", "version": "1"}})
	check(requests.Encode(object{"jsonrpc": "2.0", "method": "notifications/initialized"}))
	callTool = func(name string, arguments map[string]string) string {
		return call("tools/call", object{"name": name, "arguments": arguments})
	}
	return callTool, func() {
		check(stdin.Close())
		check(cmd.Wait())
	}
}
