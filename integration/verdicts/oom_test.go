package verdicts_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/integration/harness/workload"
	"github.com/jail/jail/nsjail"
)

// longArgs is `true` with that many times 100 kB of arguments.
func longArgs(count int) []string {
	return append([]string{"true"}, slices.Repeat([]string{strings.Repeat("x", 100_000)}, count)...)
}

func TestV1RunningOutOfMemoryInExecve(t *testing.T) {
	config := nsjail.Config{Terminals: true}
	tight := nsjail.Limits{Memory: 1 << 20, Stack: 64 << 20}
	_, extra := harness.Pipe(t)
	var env []string
	for i, value := range longArgs(15) {
		env = append(env, fmt.Sprintf("V%d=%s", i, value))
	}
	sandbox, pool := harness.NewSandbox(t, config), harness.NewPool(t, config, 1)
	harness.WantStdout(t, harness.RunIn(t, sandbox, harness.Shell("echo kept >file")), "")
	for name, cmd := range map[string]nsjail.Cmd{
		"arguments":   {Args: longArgs(15)},
		"environment": {Args: []string{"true"}, Env: env},
		"extra file":  {Args: longArgs(15), ExtraFiles: []*os.File{extra}},
		"terminal":    {Args: longArgs(15), Terminal: &nsjail.WindowSize{}},
	} {
		t.Run(name, func(t *testing.T) {
			cmd.Limits = tight
			harness.WantVerdict(t, harness.Run(t, config, cmd).Report(), "memory_limit SIGKILL")
			for _, runner := range []harness.Runner{sandbox, pool} {
				harness.WantVerdict(t, harness.RunIn(t, runner, cmd).Report(), "memory_limit SIGKILL")
				harness.WantVerdict(t, harness.Wait(t, harness.Start(t, runner, cmd)).Report(), "memory_limit SIGKILL")
			}
			cmd.Limits.Memory = 5 << 20 // the control
			harness.WantStdout(t, harness.RunIn(t, pool, cmd), "")
		})
	}
	// Near the limit, memory runs out before, during or after the point of no return.
	for count := 7; count <= 11; count++ {
		if r := harness.RunIn(t, sandbox, nsjail.Cmd{Args: longArgs(count), Limits: tight}); r.Status != nsjail.OK && r.Status != nsjail.MemoryLimit {
			t.Errorf("%d00 kB of arguments: %+v", count, r.Report())
		}
	}
	harness.WantStdout(t, harness.RunIn(t, sandbox, harness.Shell("cat file")), "kept\n")

	// Arguments that are too long for the stack are no matter of memory.
	_, err := sandbox.Run(t.Context(), nsjail.Cmd{Args: longArgs(15), Limits: nsjail.Limits{Memory: 5 << 20, Stack: 1 << 20}})
	if !errors.Is(err, nsjail.ErrNotExecutable) {
		t.Errorf("with a small stack: %v", err)
	}
	cli := harness.Jail(t, append([]string{"run", "--memory", "1m", "--stack", "64m"}, longArgs(15)...)...)
	harness.WantMessage(t, cli, 137, "memory limit of 1 MiB")
}

func TestV9TheHostsOOMKillIsNoVerdict(t *testing.T) {
	tracker := harness.NewTracker(t)
	tracker.LimitMemory(20 << 20)
	// The file is sparse, so its page cache is charged to whoever reads it.
	big := harness.WriteFile(t, t.TempDir(), "big", "")
	harness.NoError(t, os.Truncate(big, 12<<20))
	config := tracker.Config()
	config.Binds = []nsjail.Bind{{Source: big, Target: "/big"}}
	pool := harness.NewPool(t, config, 1)
	for _, c := range []struct {
		memory int64
		steps  string
		want   nsjail.Status // empty for ErrOverloaded
	}{
		{256 << 20, "touch 24", ""},
		{256 << 20, "sleep 100 touch 24", ""},
		{256 << 20, "child-touch 24", ""},
		{nsjail.Unlimited, "touch 24", ""},
		{nsjail.Unlimited, "child-touch 24", ""},
		{256 << 20, "touch 8", nsjail.OK},
		{4 << 20, "touch 24", nsjail.MemoryLimit},
		{8 << 20, "sleep 100 touch 24", nsjail.MemoryLimit},
		{8 << 20, "drain /big sleep 100 child-touch 24", nsjail.MemoryLimit},
	} {
		result, err := pool.Run(t.Context(), workload.Cmd(t, nsjail.Limits{Memory: c.memory}, c.steps))
		if result.Status != c.want || errors.Is(err, nsjail.ErrOverloaded) != (c.want == "") {
			t.Errorf("%q under %d: got %q and %v, want %q", c.steps, c.memory, result.Status, err, c.want)
		}
	}
	harness.WantMessage(t, harness.Jail(t, tracker.RunArgs("--in", workload.OnHost(t), "/box/workload", "touch", "24")...), 125, "overloaded", "out of memory")
}

// Its peak is at its limit, as that of a program that was killed there would be.
func TestV9TheHostsOOMKillAfterTheFileCacheFilledTheLimit(t *testing.T) {
	tracker := harness.NewTracker(t)
	tracker.LimitMemory(48 << 20)
	big := harness.WriteFile(t, t.TempDir(), "big", "")
	harness.NoError(t, os.Truncate(big, 64<<20))
	config := tracker.Config()
	config.Binds = []nsjail.Bind{{Source: big, Target: "/big"}}

	cmd := workload.Cmd(t, nsjail.Limits{Memory: 40 << 20}, "sleep 100 drain /big touch 34 say ready sleep "+workload.Forever)
	ready := make(chan struct{}, 1)
	cmd.Stdout = harness.WriterFunc(func(p []byte) error {
		if strings.HasSuffix(string(p), "\n") {
			ready <- struct{}{}
		}
		return nil
	})
	victim := harness.Start(t, harness.NewSandbox(t, config), cmd)
	<-ready
	// The kernel kills the larger of the two. The neighbour may be killed as well.
	if _, err := nsjail.Run(t.Context(), config, workload.Cmd(t, nsjail.Limits{}, "touch 20")); err != nil && !errors.Is(err, nsjail.ErrOverloaded) {
		t.Fatal(err)
	}
	if result, err := victim.Wait(); result.Status != "" || !errors.Is(err, nsjail.ErrOverloaded) {
		t.Errorf("got %q and %v", result.Status, err)
	}
}

func TestV9AnOOMKillOfTheInitIsTheHosts(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can make the init the kernel's first choice")
	}
	for _, byKernel := range []bool{true, false} {
		tracker := harness.NewTracker(t)
		tracker.LimitMemory(64 << 20)
		cmd := tracker.Inside("run", "--label", tracker.Label(), "--in", workload.OnHost(t), "sh", "-c", "echo ready; read line; exec ./workload touch 128")
		var stderr strings.Builder
		cmd.Stderr = &stderr
		stdin := harness.StartUntilReady(t, cmd)
		inits := harness.PIDsWhere(func(pid int) bool { return harness.ProcStatus(pid, "PPid") == cmd.Process.Pid })
		if len(inits) != 1 {
			t.Fatalf("found the inits %v", inits)
		}
		if byKernel {
			harness.NoError(t, os.WriteFile(fmt.Sprintf("/proc/%d/oom_score_adj", inits[0]), []byte("1000"), 0))
			stdin.Close()
		} else {
			harness.NoError(t, unix.Kill(inits[0], unix.SIGKILL)) // the control
		}
		_ = cmd.Wait() // the exit status is checked
		if got := stderr.String(); cmd.ProcessState.ExitCode() != 125 || strings.Contains(got, "overloaded") != byKernel {
			t.Errorf("killed by the kernel: %t; got %v and %q", byKernel, cmd.ProcessState, got)
		}
		tracker.PruneAll()
	}
}
