package integration_test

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

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

func TestLibrarySandboxKeepsItsFiles(t *testing.T) {
	libraryRunners(t, func(t *testing.T, runner libraryRunner) {
		wantLibraryOutput(t, libraryRun(t, runner, libraryShell("echo box >file; echo tmp >/tmp/file")), "")
		wantVerdict(t, libraryRun(t, runner, workloadCmd(t, nsjail.Limits{Memory: 8 << 20}, "touch 32")).Report(), "memory_limit")
		want := ""
		if _, keeps := runner.(*nsjail.Sandbox); keeps {
			want = "box\ntmp\n"
		}
		last := libraryRun(t, runner, libraryShell("cat file /tmp/file; true"))
		wantLibraryOutput(t, last, want)
		if last.PeakMemory > 6<<20 {
			t.Errorf("the peak of %d bytes is an earlier command's", last.PeakMemory)
		}
	})
}

func TestLibraryCopyInAndOut(t *testing.T) {
	sandbox, host := librarySandbox(t, nsjail.Config{}), t.TempDir()
	cliFile(t, host, "tree/deep/leaf", "leaf\n", 0o600)
	err := sandbox.CopyIn(t.Context(),
		nsjail.File{Host: filepath.Join(host, "tree")},
		nsjail.File{Name: "empty"},
		nsjail.File{Name: "bin/build", Mode: 0o755, Data: []byte("#!/bin/sh\nmkdir -p out/sub; cat tree/deep/leaf empty >out/a; echo b >out/sub/b; chmod 755 out/a; rm -r tree\n")})
	if err != nil {
		t.Fatal(err)
	}
	wantLibraryOutput(t, libraryRun(t, sandbox, nsjail.Cmd{Args: []string{"bin/build"}}), "")
	files, err := sandbox.CopyOut(t.Context(), nsjail.File{Name: "out"}, nsjail.File{Name: "out", Host: filepath.Join(host, "saved")})
	got := map[string]string{}
	for _, f := range files {
		got[f.Name] = fmt.Sprintf("%o %s", f.Mode, f.Data)
	}
	if want := map[string]string{"out/a": "755 leaf\n", "out/sub/b": "644 b\n"}; err != nil || !maps.Equal(got, want) {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
	if saved, kept := cliRead(t, host+"/saved/sub/b"), cliRead(t, host+"/tree/deep/leaf"); saved != "b\n" || kept != "leaf\n" {
		t.Errorf("the host has %q and %q", saved, kept)
	}
	if _, err := sandbox.CopyOut(t.Context(), nsjail.File{Name: "absent"}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("copying out a missing file: %v", err)
	}
	wantLibraryOutput(t, harness.Run(t, nsjail.Config{}, nsjail.Cmd{Args: []string{"cat", "out/a", "out/sub/b"}, In: files}), "leaf\nb\n")
}

func TestLibraryMissingOutIsAnErrorOnlyAfterSuccess(t *testing.T) {
	for exit, wantErr := range map[int]error{0: fs.ErrNotExist, 1: nil} {
		cmd := libraryShell(fmt.Sprint("echo x >made; exit ", exit))
		cmd.Out = []nsjail.File{{Name: "absent"}, {Name: "made"}}
		result, err := nsjail.Run(t.Context(), nsjail.Config{}, cmd)
		if !errors.Is(err, wantErr) || result.Status == "" || result.ExitCode != exit || len(result.Files) != 1 {
			t.Errorf("exit %d: %+v, %v", exit, result, err)
		}
	}
}

func TestLibraryCloseDuringARun(t *testing.T) {
	libraryRunners(t, func(t *testing.T, runner libraryRunner) {
		mark := workloadMark()
		process := libraryStart(t, runner, workloadCmd(t, nsjail.Limits{}, "say "+mark+" linger 2 sleep "+workloadForever))
		queued := make(chan error)
		go func() {
			_, err := runner.Run(context.Background(), libraryShell("true"))
			queued <- err
		}()
		harness.Eventually(t, "the program has its children", func() bool { return workloadsAlive(mark) == 3 })
		if err := runner.Close(); err != nil || workloadsAlive(mark) != 0 {
			t.Errorf("Close returned %v and left %d processes", err, workloadsAlive(mark))
		}
		wantVerdict(t, libraryWait(t, process).Report(), "canceled SIGKILL")
		_, later := runner.Run(t.Context(), libraryShell("true"))
		if waiting := <-queued; !errors.Is(waiting, nsjail.ErrClosed) || !errors.Is(later, nsjail.ErrClosed) {
			t.Errorf("a waiting command got %v, and a later one %v", waiting, later)
		}
	})
}

func TestLibraryStartSignalWaitUsage(t *testing.T) {
	libraryRunners(t, func(t *testing.T, runner libraryRunner) {
		process := libraryStart(t, runner, workloadCmd(t, nsjail.Limits{}, "touch 16 burn "+workloadForever))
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
		result := libraryWait(t, process)
		wantVerdict(t, result.Report(), "signaled SIGUSR1")
		if result.ExitCode != -1 || result.CPUTime < usage.CPUTime || result.WallTime < usage.WallTime || usage.WallTime <= 0 || usage.Memory > 20<<20 {
			t.Errorf("the result is %+v after the usage %+v", result, usage)
		}

		// What is done to an ended process must not reach the next one in its sandbox.
		next := libraryStart(t, runner, nsjail.Cmd{Args: []string{"sleep", "600"}})
		_, usageErr := process.Usage()
		if err := process.Signal(os.Kill); !errors.Is(err, os.ErrProcessDone) || !errors.Is(usageErr, os.ErrProcessDone) {
			t.Errorf("after the end, Signal gives %v and Usage %v", err, usageErr)
		}
		if err := next.Signal(syscall.SIGTERM); err != nil {
			t.Error(err)
		}
		wantVerdict(t, libraryWait(t, next).Report(), "signaled SIGTERM")
		wantVerdict(t, libraryWait(t, process).Report(), "signaled SIGUSR1")
	})
}

func TestLibraryLimitsHoldWithoutWait(t *testing.T) {
	libraryRunners(t, func(t *testing.T, runner libraryRunner) {
		process := libraryStart(t, runner, workloadCmd(t, nsjail.Limits{CPUTime: verdictTime(50)}, "burn "+workloadForever))
		wantLibraryOutput(t, libraryRun(t, runner, libraryShell("echo next")), "next\n")
		wantVerdict(t, libraryWait(t, process).Report(), "cpu_time_limit")
	})
}

func TestLibraryCancel(t *testing.T) {
	test := func(t *testing.T, run func(context.Context, nsjail.Cmd) (nsjail.Result, error)) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		cmd := libraryShell("echo out; echo >&2; exec sleep 600")
		cmd.Stderr = libraryFunc(func([]byte) error { cancel(); return nil })
		if result, err := run(ctx, cmd); err != nil || verdictOf(result.Report()) != "canceled SIGKILL" || string(result.Stdout) != "out\n" {
			t.Errorf("canceled while it runs: %+v, %v", result.Report(), err)
		}
		if result, err := run(ctx, libraryShell("true")); !errors.Is(err, context.Canceled) || result.Status != "" {
			t.Errorf("canceled beforehand: %+v, %v", result, err)
		}
		if result, err := run(t.Context(), libraryShell("true")); err != nil || result.Status != nsjail.OK {
			t.Errorf("not canceled: %+v, %v", result, err)
		}
	}
	t.Run("Run", func(t *testing.T) {
		test(t, func(ctx context.Context, cmd nsjail.Cmd) (nsjail.Result, error) {
			return nsjail.Run(ctx, nsjail.Config{}, cmd)
		})
	})
	libraryRunners(t, func(t *testing.T, runner libraryRunner) { test(t, runner.Run) })
}

func TestLibraryCancelWhileWaitingForATurn(t *testing.T) {
	libraryRunners(t, func(t *testing.T, runner libraryRunner) {
		busy := libraryStart(t, runner, nsjail.Cmd{Args: []string{"sleep", "600"}})
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		if _, err := runner.Run(ctx, libraryShell("true")); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		if _, err := busy.Usage(); err != nil {
			t.Errorf("the running command was disturbed: %v", err)
		}
	})
}

// libraryCrowd calls work from eight goroutines, with a different number each time.
func libraryCrowd(t *testing.T, each int, work func(n int) error) {
	if harness.InVM() {
		each = max(each/10, 2)
	}
	var crowd sync.WaitGroup
	for worker := range 8 {
		crowd.Go(func() {
			for i := range each {
				if err := work(worker*each + i); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	crowd.Wait()
}

// A binary that is open for writing while another goroutine forks cannot be
// executed, so every one of these is copied in among cold starts.
func TestLibraryCopiedBinariesFromManyGoroutines(t *testing.T) {
	pool, sandbox := libraryPool(t, nsjail.Config{}, 3), librarySandbox(t, nsjail.Config{})
	base := workloadCmd(t, nsjail.Limits{}, "")
	libraryCrowd(t, 40, func(n int) (err error) {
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
	pool := libraryPool(t, nsjail.Config{}, 3)
	fates := []struct {
		cmd  nsjail.Cmd
		want nsjail.Status
	}{
		{workloadCmd(t, nsjail.Limits{}, "linger 2"), nsjail.OK},
		{workloadCmd(t, nsjail.Limits{Memory: 4 << 20}, "touch 16"), nsjail.MemoryLimit},
		{workloadCmd(t, nsjail.Limits{WallTime: time.Millisecond}, "sleep "+workloadForever), nsjail.WallTimeLimit},
		{workloadCmd(t, nsjail.Limits{}, "raise 9"), nsjail.Signaled},
		{workloadCmd(t, nsjail.Limits{Output: 10}, "stdout 1000000"), nsjail.OutputLimit},
		{workloadCmd(t, nsjail.Limits{}, fmt.Sprint("call ", syscall.SYS_MOUNT)), nsjail.ForbiddenSyscall},
		{nsjail.Cmd{Args: []string{"absent-program"}}, ""},
	}
	libraryCrowd(t, 20, func(n int) error {
		fate := fates[n%len(fates)]
		if result, err := pool.Run(t.Context(), fate.cmd); result.Status != fate.want || (err != nil) != (fate.want == "") {
			return fmt.Errorf("%q: %+v, %v", fate.cmd.Args, result.Report(), err)
		}
		return nil
	})
}

func TestLibraryCancelAtAnyMoment(t *testing.T) {
	pool := libraryPool(t, nsjail.Config{}, 8)
	libraryCrowd(t, 15, func(n int) error {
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
	cliNativeOnly(t)
	libraryRunners(t, func(t *testing.T, runner libraryRunner) {
		// The kernel takes 128 KiB in one argument, and 6 MiB in all.
		longest := strings.Repeat("x", 128<<10-1)
		for _, words := range [][]string{strings.Fields(strings.Repeat("word ", 50_000)), slices.Repeat([]string{longest}, 24), {"", "a b", "\n\xff"}} {
			got := libraryRun(t, runner, nsjail.Cmd{Args: append([]string{"echo"}, words...)})
			wantLibraryOutput(t, got, strings.Join(words, " ")+"\n")
		}
		for _, words := range [][]string{{longest + "x"}, slices.Repeat([]string{longest}, 80)} {
			_, err := runner.Run(t.Context(), nsjail.Cmd{Args: append([]string{"echo"}, words...)})
			if err == nil || !strings.Contains(err.Error(), "argument") {
				t.Errorf("%d arguments that are too long: %.300v", len(words), err)
			}
		}
		wantLibraryOutput(t, libraryRun(t, runner, libraryShell("echo next")), "next\n")
	})
}

func TestLibraryEnvAndDir(t *testing.T) {
	pool := libraryPool(t, nsjail.Config{}, 1)
	env := nsjail.Cmd{Args: []string{"env"}, Env: []string{"A=1", "PATH=/usr/bin", "A=2=3", "EMPTY="}}
	wantLibraryOutput(t, libraryRun(t, pool, env), "PATH=/usr/bin\nHOME=/box\nLANG=C.UTF-8\nA=2=3\nEMPTY=\n")
	for dir, want := range map[string]string{"": "/box\n", "sub": "/box/sub\n", "/tmp": "/tmp\n"} {
		wantLibraryOutput(t, libraryRun(t, pool, nsjail.Cmd{Args: []string{"pwd"}, Dir: dir, In: []nsjail.File{{Name: "sub/file"}}}), want)
	}
}

func TestLibraryBadCommandIsAnError(t *testing.T) {
	args := []string{"true"}
	libraryRunners(t, func(t *testing.T, runner libraryRunner) {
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
			wantLibraryOutput(t, libraryRun(t, runner, nsjail.Cmd{Args: args}), "")
		}
	})
}
