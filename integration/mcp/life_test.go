package mcp_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

func TestWorkspacesAreSeparateAndBounded(t *testing.T) {
	c := connect(t, "--workspaces", "2", "--in", harness.WriteFile(t, t.TempDir(), "seed", "first\n"))
	c.run("echo changed >seed; touch /tmp/left")
	if r := c.call("read_file", args{"path": "seed", "workspace": "other"}); r.Content != "first\n" || !r.NewWorkspace {
		t.Errorf("%+v", r)
	}
	c.refuses("one of default, other", "run_command", args{"command": "true", "workspace": "third"})
	c.refuses("at most 64", "run_command", args{"command": "true", "workspace": strings.Repeat("x", 65)})
	if !c.call("reset_workspace", args{"workspace": "other"}).Existed || c.call("reset_workspace", args{"workspace": "other"}).Existed {
		t.Error("existed is wrong")
	}
	c.call("run_command", args{"command": "true", "workspace": "third"})
	c.prints("changed\n", "cat seed")
	c.call("reset_workspace", args{})
	c.prints("first\n", "cat seed; test ! -e /tmp/left")
}

func TestCallsSideBySideTakeTurns(t *testing.T) {
	c := connect(t)
	var calls sync.WaitGroup
	for i := range 20 {
		calls.Go(func() {
			r, failure := c.try(t.Context(), "run_code", args{"language": "bash", "code": fmt.Sprint("echo >>count; echo ", i), "workspace": fmt.Sprint(i % 2)})
			if r.Stdout != fmt.Sprintln(i) {
				t.Errorf("call %d: %+v %s", i, r, failure)
			}
		})
	}
	calls.Wait()
	if r := c.call("read_file", args{"path": "count", "workspace": "1"}); len(r.Content) != 10 {
		t.Errorf("%+v", r)
	}
}

func TestOnlyIdleWorkspacesExpire(t *testing.T) {
	c := connect(t, "--idle", "200ms")
	c.run("true") // this starts the clock
	c.prints("kept\n", "echo kept >file; sleep 1; cat file")
	harness.Eventually(t, "the workspace has expired", func() bool { return len(childrenOf(t, c.server.Process.Pid)) == 0 })
	if r := c.run("ls"); r.Stdout != "" || !r.NewWorkspace {
		t.Errorf("%+v", r)
	}
}

func childrenOf(t *testing.T, pid int) (children []string) {
	files, err := filepath.Glob("/proc/[0-9]*/status")
	harness.NoError(t, err)
	for _, file := range files {
		if status, _ := os.ReadFile(file); strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", pid)) {
			children = append(children, filepath.Dir(file))
		}
	}
	return children
}

// startEndless returns once a command runs that would never end by itself. The
// server must have been given endlessFlags.
func (c *client) startEndless(ctx context.Context, dir string) <-chan result {
	ended := make(chan result, 1)
	go func() {
		r, _ := c.try(ctx, "run_command", args{"command": "touch left /shared/started; sleep infinity"})
		ended <- r
	}()
	harness.Eventually(c, "the command runs", func() bool { return os.Remove(filepath.Join(dir, "started")) == nil })
	return ended
}

func endlessFlags(dir string) []string {
	return []string{"--timeout", "unlimited", "--rw", dir + ":/shared"}
}

func TestCancelAndResetEndARun(t *testing.T) {
	dir := t.TempDir()
	c := connect(t, endlessFlags(dir)...)
	ctx, cancel := context.WithCancel(t.Context())
	c.startEndless(ctx, dir)
	c.call("run_command", args{"command": "true", "workspace": "beside it"})
	cancel()
	c.prints("left\n", "ls")

	ended := c.startEndless(t.Context(), dir)
	c.call("reset_workspace", nil)
	if r := <-ended; r.Status != nsjail.Canceled {
		t.Errorf("%+v", r)
	}
	c.prints("", "ls")
}

func TestNothingOutlastsTheServer(t *testing.T) {
	for _, way := range []string{"stdin ends", "the client dies", "SIGTERM"} {
		t.Run(way, func(t *testing.T) {
			dir, label := t.TempDir(), fmt.Sprint("mcp-test=", os.Getpid())
			c := &client{T: t, server: command(t, append(endlessFlags(dir), "--label", label)...)}
			c.server.Stderr = &c.log
			stdin, err := c.server.StdinPipe()
			harness.NoError(t, err)
			stdout, err := c.server.StdoutPipe()
			harness.NoError(t, err)
			harness.NoError(t, c.server.Start())
			defer c.server.Process.Kill() //nolint:errcheck // it has ended, unless the test fails
			c.start(&mcp.IOTransport{Reader: stdout, Writer: stdin})
			c.startEndless(t.Context(), dir)
			inits := childrenOf(t, c.server.Process.Pid)
			if listed := harness.Jail(t, "ps", "--label", label); len(inits) != 1 || !strings.Contains(listed.Stdout, "sleep") {
				t.Fatalf("the inits are %q, and ps says %+v", inits, listed)
			}
			switch way {
			case "SIGTERM":
				harness.NoError(t, c.server.Process.Signal(syscall.SIGTERM))
			case "the client dies":
				stdout.Close()
				fallthrough
			default:
				stdin.Close()
			}
			harness.Eventually(t, "the init is gone", func() bool { _, err := os.Stat(inits[0]); return err != nil })
			if err := c.server.Wait(); err != nil {
				t.Errorf("%v: %s", err, &c.log)
			}
			if left := harness.Jail(t, "prune", "--label", label); left.Exit != 0 || left.Stdout != "" {
				t.Errorf("cgroups were left: %+v", left)
			}
		})
	}
}
