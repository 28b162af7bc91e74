package lifecycle_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

func TestL6OutputIsBounded(t *testing.T) {
	for _, redirect := range []string{"", ">&2"} {
		cmd := nsjail.Cmd{Args: []string{"sh", "-c", "head -c 2000000 /dev/zero" + redirect}}
		if r := harness.Run(t, nsjail.Config{}, cmd); r.Status != nsjail.OK || len(r.Stdout)+len(r.Stderr) != 2000000 {
			t.Errorf("control: %s with %d bytes", r.Status, len(r.Stdout)+len(r.Stderr))
		}
		cmd.Limits.Output = 1 << 20
		if r := harness.Run(t, nsjail.Config{}, cmd); r.Status != nsjail.OutputLimit || len(r.Stdout)+len(r.Stderr) != 1<<20 {
			t.Errorf("%q: %s with %d bytes", redirect, r.Status, len(r.Stdout)+len(r.Stderr))
		}
	}
	flood := nsjail.Cmd{Args: []string{"dd", "if=/dev/zero", "bs=1M", "count=65"}, Stdout: io.Discard}
	if r := harness.Run(t, nsjail.Config{}, flood); r.Status != nsjail.OutputLimit {
		t.Errorf("65 MiB under the default limit: %s", r.Status)
	}
}

func TestL6DiskIsBounded(t *testing.T) {
	config := nsjail.Config{Disk: 2 << 20, Tmpfs: []nsjail.Tmpfs{{Target: "/extra", Size: 3 << 20}}}
	for dir, mebibytes := range map[string]int{"/box": 2, "/extra": 3, "/tmp": 64, "/dev/shm": 64} {
		// The first write is the control.
		script := fmt.Sprintf("cd %s && fallocate -l %dM full && echo fits && head -c 4096 /dev/zero >more", dir, mebibytes)
		r := harness.Run(t, config, nsjail.Cmd{Args: []string{"sh", "-c", script}})
		if r.Status != nsjail.NonzeroExit || string(r.Stdout) != "fits\n" || !strings.Contains(string(r.Stderr), "No space left") {
			t.Errorf("%s: %s, %q, %q", dir, r.Status, r.Stdout, r.Stderr)
		}
	}
}

func TestL6InodesAreBounded(t *testing.T) {
	const attempts = 1500
	create := func(disk int64) int {
		script := fmt.Sprintf("seq %d | xargs touch 2>/dev/null; ls -f | grep -c '[0-9]'", attempts)
		r := harness.Run(t, nsjail.Config{Disk: disk}, nsjail.Cmd{Args: []string{"sh", "-c", script}})
		n, _ := strconv.Atoi(strings.TrimSpace(string(r.Stdout)))
		return n
	}
	if n := create(0); n != attempts {
		t.Errorf("control: the default /box took %d of %d files", n, attempts)
	}
	if n := create(1 << 20); n == 0 || n >= attempts {
		t.Errorf("a /box of 1 MiB took %d of %d empty files", n, attempts)
	}
	// To tmpfs, a total of zero is no bound.
	r := harness.Run(t, nsjail.Config{Disk: nsjail.Unlimited}, nsjail.Cmd{Args: []string{"stat", "-f", "-c", "%c", "/box", "/tmp", "/dev/shm"}})
	var box, tmp, shm int
	if _, err := fmt.Sscan(string(r.Stdout), &box, &tmp, &shm); err != nil || min(box, tmp, shm) < 1 || max(box, tmp, shm) > 1<<20 {
		t.Errorf("the inodes of an unlimited /box, /tmp and /dev/shm: %q, %v", r.Stdout, err)
	}
}

func TestL6CompilersAreBounded(t *testing.T) {
	harness.Need(t, "gcc")
	compile := func(source string) nsjail.Result {
		return harness.Run(t, nsjail.Config{Disk: 1 << 20}, nsjail.Cmd{Args: []string{"gcc", "-c", "a.c"},
			In: []nsjail.File{{Name: "a.c", Data: []byte(source)}}, Limits: nsjail.Limits{Output: 4096}})
	}
	if r := compile("char a[1<<10] = {1};"); r.Status != nsjail.OK {
		t.Fatalf("control: %s, %s", r.Status, r.Stderr)
	}
	if r := compile("char a[8<<20] = {1};"); r.Status != nsjail.NonzeroExit || !strings.Contains(string(r.Stderr), "No space left") {
		t.Errorf("a huge object: %s, %s", r.Status, r.Stderr)
	}
	if r := compile(strings.Repeat("#error again\n", 2000)); r.Status != nsjail.OutputLimit || len(r.Stderr) != 4096 {
		t.Errorf("a flood of errors: %s with %d bytes", r.Status, len(r.Stderr))
	}
}

func TestL6SupervisorMemoryIsFlat(t *testing.T) {
	tracker := harness.NewTracker(t)
	// peak returns jail's own, in MiB, once the program has written that many.
	peak := func(mebibytes int, stdout io.Writer, flags ...string) int {
		dir := t.TempDir()
		script := fmt.Sprintf("dd if=/dev/zero bs=1M count=%d status=none; echo >/mark/done; sleep 600", mebibytes)
		cmd := harness.Command(t, tracker.RunArgs(append(flags, "--output", "unlimited", "--rw", dir+":/mark", "sh", "-c", script)...)...)
		cmd.Stdout = stdout
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		harness.Eventually(t, "all is written", func() bool { _, err := os.Stat(filepath.Join(dir, "done")); return err == nil })
		kibibytes := harness.ProcStatus(cmd.Process.Pid, "VmHWM")
		_ = cmd.Process.Kill() // Wait shows whether it was still running
		if err := cmd.Wait(); err == nil {
			t.Error("jail ended by itself")
		}
		return kibibytes >> 10
	}
	const margin = 8
	base, large := peak(1, nil), sizeFor(24, 256, 256)
	if captured := peak(2*margin, nil, "--json"); captured < base+margin {
		t.Errorf("control: capturing %d MiB took jail only from %d to %d MiB", 2*margin, base, captured)
	}
	for name, stdout := range map[string]io.Writer{"a device": nil, "a pipe": io.Discard} {
		if got := peak(large, stdout); got >= base+margin {
			t.Errorf("streaming %d MiB to %s took jail from %d to %d MiB", large, name, base, got)
		}
	}
	tracker.AwaitNoProcess()
	tracker.PruneAll()
}
