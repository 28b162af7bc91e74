package mcp_test

// With no background command or notebook, a run means what it does in a sandbox of its own.

import (
	"testing"

	"github.com/jail/jail/nsjail"
)

func TestStdinIsAFile(t *testing.T) {
	t.Parallel()
	c := connect(t, "--lang", "bash")
	for stdin, want := range map[string]string{"": "", "a": "aa"} {
		if r := c.call("run_command", args{"command": "test -f /dev/stdin && cat /dev/stdin /dev/stdin; ! echo >&0", "stdin": stdin}); r.Stdout != want || *r.ExitCode != 0 {
			t.Errorf("%q: %+v", stdin, r)
		}
	}
	c.prints("", "test -f /dev/stdin")
}

func TestProcCanBeRead(t *testing.T) {
	t.Parallel()
	c := connect(t, "--lang", "bash")
	c.run("echo a >file; touch locked; chmod 0 locked")
	for path, want := range map[string]string{"/proc/self/comm": "dd\n", "/proc/self/cwd/file": "a\n"} {
		if r := c.call("read_file", args{"path": path}); r.Content != want {
			t.Errorf("%s: %+v", path, r)
		}
	}
	c.refuses("Permission denied", "read_file", args{"path": "locked"})
}

func TestEachRunHasAllTheMemory(t *testing.T) {
	t.Parallel()
	c := connect(t, "--lang", "bash", "--memory", "32m")
	for _, name := range []string{"a", "b"} {
		if r := c.run("head -c 24M /dev/zero >" + name); r.Status != nsjail.OK || r.PeakMemoryBytes < 22<<20 || r.PeakMemoryBytes > 32<<20 {
			t.Errorf("%s: %+v", name, r)
		}
	}
	for _, line := range []string{"head -c 40M /dev/zero >c", "rm a b c", "head -c 40M /dev/zero | tail; sleep 1000"} {
		if r := c.run(line); (r.Status == nsjail.MemoryLimit) == (line == "rm a b c") {
			t.Errorf("%s: %+v", line, r)
		}
	}
	c.prints("", "ls")
}

func TestOneProcessIsEnough(t *testing.T) {
	t.Parallel()
	c := connect(t, "--lang", "bash", "--pids", "1")
	for range 5 {
		c.call("write_file", args{"path": "dir/file", "content": "a"})
		if r := c.call("run_code", args{"language": "bash", "code": "read <dir/file; echo $REPLY"}); r.Stdout != "a\n" {
			t.Errorf("%+v", r)
		}
	}
}
