package library_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jail/jail/integration/harness/workload"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

func TestLibrarySandboxKeepsItsFiles(t *testing.T) {
	eachRunner(t, func(t *testing.T, runner harness.Runner) {
		harness.WantStdout(t, harness.RunIn(t, runner, harness.Shell("echo box >file; echo tmp >/tmp/file")), "")
		harness.WantVerdict(t, harness.RunIn(t, runner, workload.Cmd(t, nsjail.Limits{Memory: 8 << 20}, "touch 32")).Report(), "memory_limit")
		want := ""
		if _, keeps := runner.(*nsjail.Sandbox); keeps {
			want = "box\ntmp\n"
		}
		last := harness.RunIn(t, runner, harness.Shell("cat file /tmp/file; true"))
		harness.WantStdout(t, last, want)
		if last.PeakMemory > 6<<20 {
			t.Errorf("the peak of %d bytes is an earlier command's", last.PeakMemory)
		}
	})
}

func TestLibraryCopyInAndOut(t *testing.T) {
	sandbox, host := harness.NewSandbox(t, nsjail.Config{}), t.TempDir()
	harness.WriteFileMode(t, host, "tree/deep/leaf", "leaf\n", 0o600)
	err := sandbox.CopyIn(t.Context(),
		nsjail.File{Host: filepath.Join(host, "tree")},
		nsjail.File{Name: "empty"},
		nsjail.File{Name: "bin/build", Mode: 0o755, Data: []byte("#!/bin/sh\nmkdir -p out/sub; cat tree/deep/leaf empty >out/a; echo b >out/sub/b; chmod 755 out/a; rm -r tree\n")})
	if err != nil {
		t.Fatal(err)
	}
	harness.WantStdout(t, harness.RunIn(t, sandbox, nsjail.Cmd{Args: []string{"bin/build"}}), "")
	files, err := sandbox.CopyOut(t.Context(), nsjail.File{Name: "out"}, nsjail.File{Name: "out", Host: filepath.Join(host, "saved")})
	got := map[string]string{}
	for _, f := range files {
		got[f.Name] = fmt.Sprintf("%o %s", f.Mode, f.Data)
	}
	if want := map[string]string{"out/a": "755 leaf\n", "out/sub/b": "644 b\n"}; err != nil || !maps.Equal(got, want) {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
	if saved, kept := harness.ReadFile(t, host+"/saved/sub/b"), harness.ReadFile(t, host+"/tree/deep/leaf"); saved != "b\n" || kept != "leaf\n" {
		t.Errorf("the host has %q and %q", saved, kept)
	}
	if _, err := sandbox.CopyOut(t.Context(), nsjail.File{Name: "absent"}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("copying out a missing file: %v", err)
	}
	harness.WantStdout(t, harness.Run(t, nsjail.Config{}, nsjail.Cmd{Args: []string{"cat", "out/a", "out/sub/b"}, In: files}), "leaf\nb\n")
}

func TestLibraryMissingOutIsAnErrorOnlyAfterSuccess(t *testing.T) {
	for exit, wantErr := range map[int]error{0: fs.ErrNotExist, 1: nil} {
		cmd := harness.Shell(fmt.Sprint("echo x >made; exit ", exit))
		cmd.Out = []nsjail.File{{Name: "absent"}, {Name: "made"}}
		result, err := nsjail.Run(t.Context(), nsjail.Config{}, cmd)
		if !errors.Is(err, wantErr) || result.Status == "" || result.ExitCode != exit || len(result.Files) != 1 {
			t.Errorf("exit %d: %+v, %v", exit, result, err)
		}
	}
}

func TestLibraryCloseDuringARun(t *testing.T) {
	eachRunner(t, func(t *testing.T, runner harness.Runner) {
		mark := workload.NewMark()
		process := harness.Start(t, runner, workload.Cmd(t, nsjail.Limits{}, "say "+mark+" linger 2 sleep "+workload.Forever))
		queued := make(chan error)
		go func() {
			_, err := runner.Run(context.Background(), harness.Shell("true"))
			queued <- err
		}()
		harness.Eventually(t, "the program has its children", func() bool { return workload.Alive(mark) == 3 })
		if err := runner.Close(); err != nil || workload.Alive(mark) != 0 {
			t.Errorf("Close returned %v and left %d processes", err, workload.Alive(mark))
		}
		harness.WantVerdict(t, harness.Wait(t, process).Report(), "canceled SIGKILL")
		_, later := runner.Run(t.Context(), harness.Shell("true"))
		if waiting := <-queued; !errors.Is(waiting, nsjail.ErrClosed) || !errors.Is(later, nsjail.ErrClosed) {
			t.Errorf("a waiting command got %v, and a later one %v", waiting, later)
		}
	})
}

func TestLibraryStartSignalWaitUsage(t *testing.T) {
	eachRunner(t, func(t *testing.T, runner harness.Runner) {
		process := harness.Start(t, runner, workload.Cmd(t, nsjail.Limits{}, "touch 16 burn "+workload.Forever))
		var usage nsjail.Usage
		harness.Eventually(t, "the usage shows the work", func() bool {
			var err error
			if usage, err = process.Usage(); err != nil {
				t.Fatal(err)
			}
			return usage.Memory >= 16<<20 && usage.CPUTime >= 50*time.Millisecond
		})
		if err := process.Signal(syscall.SIGUSR1); err != nil {
			t.Fatal(err)
		}
		result := harness.Wait(t, process)
		harness.WantVerdict(t, result.Report(), "signaled SIGUSR1")
		if result.ExitCode != -1 || result.CPUTime < usage.CPUTime || result.WallTime < usage.WallTime || usage.WallTime <= 0 || usage.Memory > 20<<20 {
			t.Errorf("the result is %+v after the usage %+v", result, usage)
		}

		// What is done to an ended process must not reach the next one in its sandbox.
		next := harness.Start(t, runner, nsjail.Cmd{Args: []string{"sleep", "600"}})
		_, usageErr := process.Usage()
		if err := process.Signal(os.Kill); !errors.Is(err, os.ErrProcessDone) || !errors.Is(usageErr, os.ErrProcessDone) {
			t.Errorf("after the end, Signal gives %v and Usage %v", err, usageErr)
		}
		if err := next.Signal(syscall.SIGTERM); err != nil {
			t.Error(err)
		}
		harness.WantVerdict(t, harness.Wait(t, next).Report(), "signaled SIGTERM")
		harness.WantVerdict(t, harness.Wait(t, process).Report(), "signaled SIGUSR1")
	})
}

func TestLibraryLimitsHoldWithoutWait(t *testing.T) {
	eachRunner(t, func(t *testing.T, runner harness.Runner) {
		process := harness.Start(t, runner, workload.Cmd(t, nsjail.Limits{CPUTime: harness.Scaled(50)}, "burn "+workload.Forever))
		harness.WantStdout(t, harness.RunIn(t, runner, harness.Shell("echo next")), "next\n")
		harness.WantVerdict(t, harness.Wait(t, process).Report(), "cpu_time_limit")
	})
}

func TestLibraryCancel(t *testing.T) {
	test := func(t *testing.T, run func(context.Context, nsjail.Cmd) (nsjail.Result, error)) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		cmd := harness.Shell("echo out; echo >&2; exec sleep 600")
		cmd.Stderr = harness.WriterFunc(func([]byte) error { cancel(); return nil })
		if result, err := run(ctx, cmd); err != nil || harness.Verdict(result.Report()) != "canceled SIGKILL" || string(result.Stdout) != "out\n" {
			t.Errorf("canceled while it runs: %+v, %v", result.Report(), err)
		}
		if result, err := run(ctx, harness.Shell("true")); !errors.Is(err, context.Canceled) || result.Status != "" {
			t.Errorf("canceled beforehand: %+v, %v", result, err)
		}
		if result, err := run(t.Context(), harness.Shell("true")); err != nil || result.Status != nsjail.OK {
			t.Errorf("not canceled: %+v, %v", result, err)
		}
	}
	t.Run("Run", func(t *testing.T) {
		test(t, func(ctx context.Context, cmd nsjail.Cmd) (nsjail.Result, error) {
			return nsjail.Run(ctx, nsjail.Config{}, cmd)
		})
	})
	eachRunner(t, func(t *testing.T, runner harness.Runner) { test(t, runner.Run) })
}

func TestLibraryCancelWhileWaitingForATurn(t *testing.T) {
	eachRunner(t, func(t *testing.T, runner harness.Runner) {
		busy := harness.Start(t, runner, nsjail.Cmd{Args: []string{"sleep", "600"}})
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		if _, err := runner.Run(ctx, harness.Shell("true")); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		if _, err := busy.Usage(); err != nil {
			t.Errorf("the running command was disturbed: %v", err)
		}
	})
}

// concurrently calls work from eight goroutines, with a different number each time.
func concurrently(t *testing.T, each int, work func(n int) error) {
	if harness.InVM() {
		each = max(each/10, 2)
	}
	var workers sync.WaitGroup
	for worker := range 8 {
		workers.Go(func() {
			for i := range each {
				if err := work(worker*each + i); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	workers.Wait()
}

// A binary that is open for writing while another goroutine forks cannot be
// executed, so each is copied in among cold starts.
func TestLibraryCopiedBinariesFromManyGoroutines(t *testing.T) {
	pool, sandbox := harness.NewPool(t, nsjail.Config{}, 3), harness.NewSandbox(t, nsjail.Config{})
	base := workload.Cmd(t, nsjail.Limits{}, "")
	concurrently(t, 40, func(n int) (err error) {
		cmd := base
		cmd.Args = []string{"./workload", "say", fmt.Sprint(n), "exit", fmt.Sprint(n % 100)}
		cmd.Limits = nsjail.Limits{Memory: int64(16+n%5) << 20, Pids: 1 + n%7}
		var result nsjail.Result
		switch n % 4 {
		case 0:
			result, err = nsjail.Run(t.Context(), nsjail.Config{}, cmd)
		case 1:
			result, err = sandbox.Run(t.Context(), cmd)
		default:
			result, err = pool.Run(t.Context(), cmd)
		}
		if err != nil || result.ExitCode != n%100 || string(result.Stdout) != fmt.Sprintln(n) {
			return fmt.Errorf("run %d: %+v, %v", n, result.Report(), err)
		}
		return nil
	})
}

func TestLibraryPoolKeepsFatesApart(t *testing.T) {
	pool := harness.NewPool(t, nsjail.Config{}, 3)
	cases := []struct {
		cmd  nsjail.Cmd
		want nsjail.Status
	}{
		{workload.Cmd(t, nsjail.Limits{}, "linger 2"), nsjail.OK},
		{workload.Cmd(t, nsjail.Limits{Memory: 4 << 20}, "touch 16"), nsjail.MemoryLimit},
		{workload.Cmd(t, nsjail.Limits{WallTime: time.Millisecond}, "sleep "+workload.Forever), nsjail.WallTimeLimit},
		{workload.Cmd(t, nsjail.Limits{}, "raise 9"), nsjail.Signaled},
		{workload.Cmd(t, nsjail.Limits{Output: 10}, "stdout 1000000"), nsjail.OutputLimit},
		{workload.Cmd(t, nsjail.Limits{}, fmt.Sprint("call ", syscall.SYS_MOUNT)), nsjail.ForbiddenSyscall},
		{nsjail.Cmd{Args: []string{"absent-program"}}, ""},
	}
	concurrently(t, 20, func(n int) error {
		c := cases[n%len(cases)]
		if result, err := pool.Run(t.Context(), c.cmd); result.Status != c.want || (err != nil) != (c.want == "") {
			return fmt.Errorf("%q: %+v, %v", c.cmd.Args, result.Report(), err)
		}
		return nil
	})
}

func TestLibraryCancelAtAnyMoment(t *testing.T) {
	pool := harness.NewPool(t, nsjail.Config{}, 8)
	concurrently(t, 15, func(n int) error {
		ctx, cancel := context.WithTimeout(t.Context(), time.Duration(n*n)*time.Microsecond)
		defer cancel()
		run := pool.Run
		if n%3 == 0 {
			run = func(ctx context.Context, cmd nsjail.Cmd) (nsjail.Result, error) {
				return nsjail.Run(ctx, nsjail.Config{}, cmd)
			}
		}
		result, err := run(ctx, nsjail.Cmd{Args: []string{"sleep", "600"}})
		if err == nil && result.Status == nsjail.Canceled || errors.Is(err, context.DeadlineExceeded) {
			return nil
		}
		return fmt.Errorf("canceled after %d µs: %+v, %v", n*n, result.Report(), err)
	})
}

func TestLibraryLongArgumentLists(t *testing.T) {
	harness.SkipInVM(t)
	eachRunner(t, func(t *testing.T, runner harness.Runner) {
		// The kernel takes 128 KiB in one argument, and 6 MiB in all.
		longest := strings.Repeat("x", 128<<10-1)
		for _, words := range [][]string{strings.Fields(strings.Repeat("word ", 50_000)), slices.Repeat([]string{longest}, 24), {"", "a b", "\n\xff"}} {
			got := harness.RunIn(t, runner, nsjail.Cmd{Args: append([]string{"echo"}, words...)})
			harness.WantStdout(t, got, strings.Join(words, " ")+"\n")
		}
		for _, words := range [][]string{{longest + "x"}, slices.Repeat([]string{longest}, 80)} {
			_, err := runner.Run(t.Context(), nsjail.Cmd{Args: append([]string{"echo"}, words...)})
			if err == nil || !strings.Contains(err.Error(), "argument") {
				t.Errorf("%d arguments that are too long: %.300v", len(words), err)
			}
		}
		harness.WantStdout(t, harness.RunIn(t, runner, harness.Shell("echo next")), "next\n")
	})
}

func TestLibraryEnvAndDir(t *testing.T) {
	pool := harness.NewPool(t, nsjail.Config{}, 1)
	env := nsjail.Cmd{Args: []string{"env"}, Env: []string{"A=1", "PATH=/usr/bin", "A=2=3", "EMPTY="}}
	harness.WantStdout(t, harness.RunIn(t, pool, env), "PATH=/usr/bin\nHOME=/box\nLANG=C.UTF-8\nA=2=3\nEMPTY=\nLSAN_OPTIONS=detect_leaks=0\n")
	for dir, want := range map[string]string{"": "/box\n", "sub": "/box/sub\n", "/tmp": "/tmp\n"} {
		harness.WantStdout(t, harness.RunIn(t, pool, nsjail.Cmd{Args: []string{"pwd"}, Dir: dir, In: []nsjail.File{{Name: "sub/file"}}}), want)
	}
}

func TestLibraryBadCommandIsAnError(t *testing.T) {
	args := []string{"true"}
	eachRunner(t, func(t *testing.T, runner harness.Runner) {
		for says, cmd := range map[string]nsjail.Cmd{
			"no program":        {},
			"NUL":               {Args: []string{"echo", "a\x00b"}},
			"NAME=VALUE":        {Args: args, Env: []string{"BARE"}},
			"working directory": {Args: args, Dir: "absent"},
			"ExtraFiles":        {Args: args, ExtraFiles: []*os.File{nil}},
			"memory":            {Args: args, Limits: nsjail.Limits{Memory: 256}},
			"wall time":         {Args: args, Limits: nsjail.Limits{WallTime: -time.Second}},
			"9999":              {Args: args, Limits: nsjail.Limits{CPUSet: "9999"}},
			"/absent":           {Args: args, In: []nsjail.File{{Host: "/absent"}}},
			"Terminals":         {Args: args, Terminal: &nsjail.WindowSize{}},
		} {
			if result, err := runner.Run(t.Context(), cmd); err == nil || !strings.Contains(err.Error(), says) || result.Status != "" {
				t.Errorf("got status %q and error %v, want one about %s", result.Status, err, says)
			}
			harness.WantStdout(t, harness.RunIn(t, runner, nsjail.Cmd{Args: args}), "")
		}
	})
}

// eachRunner tries both kinds, each with room for one command.
func eachRunner(t *testing.T, test func(*testing.T, harness.Runner)) {
	t.Run("Sandbox", func(t *testing.T) { test(t, harness.NewSandbox(t, nsjail.Config{})) })
	t.Run("Pool", func(t *testing.T) { test(t, harness.NewPool(t, nsjail.Config{}, 1)) })
}
