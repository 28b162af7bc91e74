package verdicts_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jail/jail/integration/harness/workload"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/seccomp"
)

func TestV1MemoryLimitIsTheKernelsWord(t *testing.T) {
	workload.EachWay(t, func(t *testing.T, run workload.RunFunc) {
		for _, c := range [][2]string{
			{"touch 32", "memory_limit"},
			{"child-touch 32 exit 0", "memory_limit"},
			{"child-touch 32 sleep " + workload.Forever, "memory_limit SIGKILL"},
			{"child-touch 4", "ok"},
			{"touch 13 exit 137", "nonzero_exit 137"},
			{"touch 13 raise 9", "signaled SIGKILL"},
			{"touch 13 crash null", "signaled SIGSEGV"},
		} {
			report := run(t, nsjail.Limits{Memory: 16 << 20}, c[0])
			harness.WantVerdict(t, report, c[1])
			if report.WallTimeMS > 30_000 {
				t.Errorf("%s: went on for %v ms", c[0], report.WallTimeMS)
			}
		}
	})
}

func TestV1ReadingABigFileIsNoOverrun(t *testing.T) {
	// The file is sparse and unread, so its page cache is charged to the program.
	big := harness.WriteFile(t, t.TempDir(), "big", "")
	if err := os.Truncate(big, 64<<20); err != nil {
		t.Fatal(err)
	}
	config := nsjail.Config{Binds: []nsjail.Bind{{Source: big, Target: "/big"}}}
	limits := nsjail.Limits{Memory: 16 << 20}
	read := harness.Run(t, config, workload.Cmd(t, limits, "drain /big"))
	if read.Status != nsjail.OK || string(read.Stdout) != fmt.Sprint(64<<20) {
		t.Errorf("reading it: %+v", read.Report())
	}
	held := nsjail.Cmd{Args: strings.Fields("dd if=/big of=/dev/null bs=64M iflag=fullblock"), Limits: limits}
	harness.WantVerdict(t, harness.Run(t, config, held).Report(), "memory_limit")
}

func TestV2FiguresAreTheProgramsOwn(t *testing.T) {
	ballast := bytes.Repeat([]byte{1}, 64<<20)
	defer runtime.KeepAlive(ballast)
	workload.EachWay(t, func(t *testing.T, run workload.RunFunc) {
		harness.WantCPUTime(t, "none of the heavy run's CPU time in the light one", func() (nsjail.Report, bool) {
			heavy := run(t, nsjail.Limits{}, fmt.Sprint("touch 32 burn ", harness.ScaledMS(150)))
			if heavy.PeakMemoryBytes < 32<<20 || heavy.PeakMemoryBytes > 36<<20 || heavy.CPUTimeMS < float64(harness.ScaledMS(135)) {
				t.Errorf("control: a heavy run has %+v", heavy)
			}
			light := run(t, nsjail.Limits{}, "exit 0")
			if light.PeakMemoryBytes <= 0 || light.PeakMemoryBytes > 4<<20 || light.CPUTimeMS <= 0 {
				t.Errorf("the light run after it has %+v", light)
			}
			return light, light.CPUTimeMS <= float64(harness.ScaledMS(75))
		})
		harness.WantVerdict(t, run(t, nsjail.Limits{Memory: 4 << 20, Pids: 1}, "say hello"), "ok")
	})
}

func TestV2SetUpIsNotBilled(t *testing.T) {
	// Copying these in takes more memory, and far more time, than the program does.
	cmd := workload.Cmd(t, nsjail.Limits{Memory: 4 << 20}, "exit 0")
	for i := range 1000 {
		cmd.In = append(cmd.In, nsjail.File{Name: fmt.Sprint("data/", i), Data: make([]byte, 32<<10)})
	}
	harness.Usually(t, "figures far below the time of the call", func() (nsjail.Report, bool) {
		start := time.Now()
		result := harness.Run(t, nsjail.Config{}, cmd)
		call := time.Since(start)
		return result.Report(), result.Status == nsjail.OK && result.WallTime < call/4 && result.CPUTime < call/4
	})
}

func TestV3CrashIsItsSignal(t *testing.T) {
	crashes := []string{"crash null", "crash abort", "crash trap", "crash bus", "raise 15", "raise 13", "raise 31", "raise 24"}
	if runtime.GOARCH == "amd64" { // arm64 divides by zero without a fault
		crashes = append(crashes, "crash divide")
	}
	outside, program := map[string]syscall.Signal{}, workload.OnHost(t)
	for _, steps := range crashes {
		cmd := exec.Command("sh", "-c", `ulimit -c 0; exec "$0" `+steps, program)
		harness.Finish(t, cmd)
		outside[steps] = cmd.ProcessState.Sys().(syscall.WaitStatus).Signal()
		if outside[steps] <= 0 {
			t.Fatalf("control: %s does not crash outside", steps)
		}
	}
	custom, err := seccomp.Load(harness.CompileSamplePolicy(t))
	if err != nil {
		t.Fatal(err)
	}
	for name, filter := range map[string]seccomp.Filter{"default": seccomp.Default(), "strict": seccomp.Strict(), "custom": custom} {
		t.Run(name, func(t *testing.T) {
			pool := harness.NewPool(t, nsjail.Config{Seccomp: filter}, 1)
			for steps, signal := range outside {
				harness.WantVerdict(t, harness.RunIn(t, pool, workload.Cmd(t, nsjail.Limits{}, steps)).Report(), "signaled "+unix.SignalName(signal))
			}
		})
	}
}

func TestV4CPUTimeCountsEveryTask(t *testing.T) {
	run := workload.ByPool(t)
	for _, kind := range []string{"threads", "children", "unwaited"} {
		t.Run(kind, func(t *testing.T) {
			// Each task burns 100 ms.
			harness.WantCPUTime(t, "the CPU time of three tasks", func() (nsjail.Report, bool) {
				all := run(t, nsjail.Limits{}, kind+" 3")
				if all.Status != nsjail.OK || all.CPUTimeMS < 295 {
					t.Errorf("three tasks: %+v", all)
				}
				return all, all.CPUTimeMS <= 300+float64(harness.ScaledMS(200))
			})
			limits := nsjail.Limits{CPUTime: 250 * time.Millisecond}
			harness.WantVerdict(t, run(t, limits, kind+" 3 sleep "+workload.Forever), "cpu_time_limit SIGKILL")
		})
	}
}

func TestV4TimeLimitsAreIndependent(t *testing.T) {
	run, short := workload.ByPool(t), harness.Scaled(100)
	for _, c := range []struct {
		name        string
		limits      nsjail.Limits
		steps, want string
	}{
		{"sleep is no CPU time", nsjail.Limits{CPUTime: short}, fmt.Sprint("sleep ", harness.ScaledMS(200)), "ok"},
		{"the clock runs out first", nsjail.Limits{WallTime: short, CPUTime: time.Minute}, "burn " + workload.Forever, "wall_time_limit"},
		{"the CPU time runs out first", nsjail.Limits{WallTime: time.Minute, CPUTime: short}, "burn " + workload.Forever, "cpu_time_limit"},
		{"being slowed is no CPU time", nsjail.Limits{CPUs: 0.2, CPUTime: short}, fmt.Sprint("burn ", harness.ScaledMS(60)), "ok"},
		{"being slowed is wall time", nsjail.Limits{CPUs: 0.05, WallTime: 3 * short, CPUTime: 2 * short}, fmt.Sprint("burn ", harness.ScaledMS(100)), "wall_time_limit"},
		{"a rate does not stretch CPU time", nsjail.Limits{CPUs: 0.5, CPUTime: short}, fmt.Sprint("burn ", harness.ScaledMS(120)), "cpu_time_limit"},
	} {
		t.Run(c.name, func(t *testing.T) {
			harness.WantCPUTime(t, c.want, func() (nsjail.Report, bool) {
				r := run(t, c.limits, c.steps)
				if r.Status != nsjail.CPUTimeLimit { // A stall can cause no other wrong status.
					harness.WantVerdict(t, r, c.want)
				}
				return r, string(r.Status) == c.want
			})
		})
	}
}

// streamBytes is a stream of the result object, as a script would read it.
func streamBytes(text string, exact []byte) []byte {
	if exact != nil {
		return exact
	}
	return []byte(text)
}

func TestV5ExactlyNBytesPass(t *testing.T) {
	workload.EachWay(t, func(t *testing.T, run workload.RunFunc) {
		// The larger is more than a pipe holds.
		for _, n := range []int{1, 70_000} {
			for _, c := range []struct {
				stdout, stderr int
				want           string
			}{{n, n, "ok"}, {n + 1, 0, "output_limit"}, {0, n + 1, "output_limit"}} {
				r := run(t, nsjail.Limits{Output: int64(n)}, fmt.Sprint("stdout ", c.stdout, " stderr ", c.stderr))
				harness.WantVerdict(t, r, c.want)
				stdout, stderr := streamBytes(r.Stdout, r.StdoutBase64), streamBytes(r.Stderr, r.StderrBase64)
				if !bytes.Equal(stdout, workload.Bytes(min(c.stdout, n))) || !bytes.Equal(stderr, workload.Bytes(min(c.stderr, n))) {
					t.Errorf("limit %d, %+v: the %d and %d bytes returned are not the first ones", n, c, len(stdout), len(stderr))
				}
			}
		}
	})
}

func TestV5StreamedOutputIsCutAtN(t *testing.T) {
	const n = 70_000
	for written, want := range map[int]string{n: "ok", n + 1: "output_limit"} {
		for kind, open := range harness.StdoutKinds {
			t.Run(fmt.Sprint(kind, written), func(t *testing.T) {
				sink, content := open(t)
				cmd := workload.Cmd(t, nsjail.Limits{Output: n}, fmt.Sprint("stdout ", written))
				cmd.Stdout = sink
				harness.WantVerdict(t, harness.Run(t, nsjail.Config{}, cmd).Report(), want)
				if got := content(); !bytes.Equal(got, workload.Bytes(n)) {
					t.Errorf("the %d bytes that arrived are not the first %d", len(got), n)
				}
			})
		}
	}
}

func TestV5EveryByteValueSurvives(t *testing.T) {
	all := make([]byte, 256)
	for i := range all {
		all[i] = byte(i)
	}
	args := []string{"tee", "/dev/stderr"}
	got := harness.Run(t, nsjail.Config{}, nsjail.Cmd{Args: args, Stdin: bytes.NewReader(all)})
	if !bytes.Equal(got.Stdout, all) || !bytes.Equal(got.Stderr, all) {
		t.Errorf("library: %q and %q", got.Stdout, got.Stderr)
	}
	cli := harness.Command(t, append([]string{"run"}, args...)...)
	cli.Stdin = bytes.NewReader(all)
	if got := harness.Finish(t, cli); got.Stdout != string(all) || got.Stderr != string(all) {
		t.Errorf("CLI: %#v", got)
	}
}

func TestV5OutputBeforeAKillIsReturned(t *testing.T) {
	workload.EachWay(t, func(t *testing.T, run workload.RunFunc) {
		for _, c := range []struct {
			limits nsjail.Limits
			steps  string
			want   nsjail.Status
		}{
			{nsjail.Limits{WallTime: harness.Scaled(100)}, "sleep " + workload.Forever, nsjail.WallTimeLimit},
			{nsjail.Limits{CPUTime: harness.Scaled(60)}, "burn " + workload.Forever, nsjail.CPUTimeLimit},
			{nsjail.Limits{Memory: 8 << 20}, "touch 32", nsjail.MemoryLimit},
			{nsjail.Limits{Output: 100}, "stderr 1000000", nsjail.OutputLimit},
			{nsjail.Limits{}, fmt.Sprint("call ", unix.SYS_MOUNT), nsjail.ForbiddenSyscall},
		} {
			attempt := func() (nsjail.Report, bool) {
				r := run(t, c.limits, "say last-words "+c.steps)
				return r, r.Status == c.want && r.Stdout == "last-words\n"
			}
			// A time limit can end it before it has printed. An emulated CPU counts the host's stalls as CPU time.
			if c.want == nsjail.WallTimeLimit || c.want == nsjail.CPUTimeLimit && harness.InVM() {
				harness.Usually(t, "the output before the deadline", attempt)
			} else if r, ok := attempt(); !ok {
				t.Errorf("%s: %+v", c.steps, r)
			}
		}
	})
}

func TestV6ForbiddenCallIsNamed(t *testing.T) {
	run := workload.ByPool(t)
	for name, number := range map[string]int{
		"mount": unix.SYS_MOUNT, "ptrace": unix.SYS_PTRACE, "bpf": unix.SYS_BPF, "keyctl": unix.SYS_KEYCTL, "setns": unix.SYS_SETNS,
	} {
		report := run(t, nsjail.Limits{}, fmt.Sprint("call ", number))
		harness.WantVerdict(t, report, "forbidden_syscall SIGKILL "+name)
		if report.Stdout != "" {
			t.Errorf("%s returned, with errno %s", name, report.Stdout)
		}
	}
	if allowed := run(t, nsjail.Limits{}, fmt.Sprint("call ", unix.SYS_CLOSE)); harness.Verdict(allowed) != "ok 0" || allowed.Stdout != fmt.Sprint(int(unix.EBADF)) {
		t.Errorf("control: close(-1) gives %+v", allowed)
	}
}

func TestV6TriedCallsGetENOSYS(t *testing.T) {
	enosys := fmt.Sprint(int(unix.ENOSYS))
	outside := harness.Finish(t, exec.Command(workload.OnHost(t), "call", fmt.Sprint(unix.SYS_CLONE3)))
	if outside.Exit != 0 || outside.Stdout == enosys {
		t.Errorf("control: the kernel itself lacks clone3: %+v", outside)
	}
	for name, filter := range map[string]seccomp.Filter{"default": seccomp.Default(), "strict": seccomp.Strict()} {
		pool := harness.NewPool(t, nsjail.Config{Seccomp: filter}, 1)
		for _, number := range []int{unix.SYS_CLONE3, unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER, 600, 9999} {
			got := harness.RunIn(t, pool, workload.Cmd(t, nsjail.Limits{}, fmt.Sprint("call ", number)))
			if got.Status != nsjail.OK || string(got.Stdout) != enosys {
				t.Errorf("call %d under %s: %+v", number, name, got.Report())
			}
		}
	}
}

func TestV7EachFailureToStartHasItsMessage(t *testing.T) {
	dir := t.TempDir()
	harness.WriteProgram(t, dir, "good", "#!/bin/sh\necho ran\n")
	harness.WriteFile(t, dir, "no-bit", "#!/bin/sh\necho ran\n")
	harness.WriteProgram(t, dir, "no-interpreter", "#!/bin/absent-shell\n")
	harness.WriteProgram(t, dir, "no-loader", string(workload.Compile(t, "int main(void) { return 0; }", "-Wl,--dynamic-linker=/lib/absent.so")))
	harness.WriteProgram(t, dir, "crlf", "#!/bin/sh\r\necho ran\r\n")
	harness.WriteProgram(t, dir, "bom", "\ufeff#!/bin/sh\necho ran\n")
	harness.WriteProgram(t, dir, "text", "echo ran\n")
	pool := harness.NewPool(t, nsjail.Config{}, 1)
	in := []nsjail.File{{Name: "p", Host: dir}}
	for _, c := range []struct {
		program, says string
		exit          int
	}{
		{"absent-program", "PATH", 127},
		{"/box/p/absent", "does not exist", 127},
		{"/box/p/no-bit", "execute permission", 126},
		{"/box/p/no-interpreter", `interpreter "/bin/absent-shell"`, 126},
		{"/box/p/no-loader", `loader "/lib/absent.so"`, 126},
		{"/box/p/crlf", "carriage return", 126},
		{"/box/p/bom", "byte order mark", 126},
		{"/box/p/text", "no #! line", 126},
		{"/box/p", "not a regular file", 126},
	} {
		t.Run(filepath.Base(c.program), func(t *testing.T) {
			cmd := nsjail.Cmd{Args: []string{c.program}, In: in}
			kind := map[int]error{126: nsjail.ErrNotExecutable, 127: nsjail.ErrNotFound}[c.exit]
			result, runErr := pool.Run(t.Context(), cmd)
			_, startErr := pool.Start(t.Context(), cmd)
			for _, err := range []error{runErr, startErr} {
				if !errors.Is(err, kind) || !strings.Contains(err.Error(), c.says) || result.Status != "" {
					t.Errorf("got status %q and error %v, want %q", result.Status, err, c.says)
				}
			}
			harness.WantMessage(t, harness.Jail(t, "run", "--in", dir+":p", c.program), c.exit, c.program, c.says)
		})
	}
	if got := harness.RunIn(t, pool, nsjail.Cmd{Args: []string{"p/good"}, In: in}); string(got.Stdout) != "ran\n" {
		t.Errorf("control: %+v", got.Report())
	}
}
