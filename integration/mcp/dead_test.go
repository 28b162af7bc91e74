package mcp_test

import (
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/jail/jail/integration/harness"
)

func TestADeadWorkspaceIsReplaced(t *testing.T) {
	c := connect(t, "--workspaces", "1")
	for tool, arguments := range map[string]args{"run_command": {"command": "true"}, "read_file": {"path": "file"}} {
		c.prints("kept\n", "echo kept >file; cat file")
		inits := childrenOf(t, c.server.Process.Pid)
		if len(inits) != 1 {
			t.Fatalf("found the inits %v", inits)
		}
		pid, err := strconv.Atoi(filepath.Base(inits[0]))
		harness.NoError(t, err)
		harness.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
		c.refuses("its files are gone", tool, arguments)
		if r := c.run("ls"); r.Stdout != "" || !r.NewWorkspace {
			t.Errorf("after %s: %+v", tool, r)
		}
	}
}
