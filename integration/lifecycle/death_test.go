package lifecycle_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

func TestL3NothingSurvivesTheSupervisor(t *testing.T) {
	for name, flags := range map[string][]string{"running": nil, "stopped": nil, "no deadline": {"--timeout", "unlimited"}} {
		t.Run(name, func(t *testing.T) {
			tracker := harness.NewTracker(t)
			run := tracker.Start(harness.StubbornScript+"; sleep 600", flags...)
			if found := tracker.Processes(); len(found) < 5 {
				t.Fatalf("control: of jail, its init, the shell and two sleeps, found only %v", found)
			}
			if name == "stopped" {
				for _, pid := range append(tracker.Programs(), run.Process.Pid) {
					_ = unix.Kill(pid, unix.SIGSTOP) // a subshell may have just ended
				}
			}
			harness.KillSupervisor(t, run.Cmd)
			tracker.AwaitNoProcess()
			tracker.PruneAll()
		})
	}
}

func TestL3NothingSurvivesAnEmbedder(t *testing.T) {
	if config, ok := embedded(); ok {
		pool, err := nsjail.NewPool(config, 3)
		if err != nil {
			t.Fatal(err)
		}
		// A child of the embedder outlives it, and must not inherit the sockets whose
		// closing tells the inits that the embedder is gone.
		bystander := exec.Command("cat")
		bystander.Stdin = os.Stdin
		if err := bystander.Start(); err != nil {
			t.Fatal(err)
		}
		t.Fatal(pool.Run(t.Context(), nsjail.Cmd{Args: []string{"sh", "-c", "echo ready; exec sleep 600"},
			Stdout: os.Stdout, Limits: nsjail.Limits{WallTime: 10 * time.Minute}}))
	}
	tracker := harness.NewTracker(t)
	cmd := embedder(t, tracker)
	harness.StartUntilReady(t, cmd)
	if found := tracker.Processes(); len(found) < 4 {
		t.Fatalf("control: of three inits and a program, found only %v", found)
	}
	harness.KillSupervisor(t, cmd)
	tracker.AwaitNoProcess()
	tracker.PruneAll()
}

// onShortLivedThread calls f on a thread, and returns once that thread is gone.
func onShortLivedThread(t *testing.T, f func()) {
	tid := make(chan int)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == os.Getpid() { // Go never ends the main thread
			defer runtime.UnlockOSThread()
			onShortLivedThread(t, f)
			tid <- -1
			return
		}
		f()
		tid <- unix.Gettid()
	}()
	task := fmt.Sprint("task/", <-tid, "/stat")
	harness.Eventually(t, "the thread has ended", func() bool { return harness.ProcFile("self", task) == "" })
}

func TestL3RunOutlivesItsStartingThread(t *testing.T) {
	tracker := harness.NewTracker(t)
	input, feed := io.Pipe()
	control := exec.CommandContext(t.Context(), "sleep", "60")
	control.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	var sandbox *nsjail.Sandbox
	var process *nsjail.Process
	var err error
	onShortLivedThread(t, func() {
		if sandbox, err = nsjail.NewSandbox(t.Context(), tracker.Config()); err == nil {
			process, err = sandbox.Start(t.Context(), nsjail.Cmd{Args: []string{"cat"}, Stdin: input})
		}
		err = errors.Join(err, control.Start())
	})
	if err != nil {
		t.Fatal(err)
	}
	defer sandbox.Close()
	if control.Wait() == nil {
		t.Fatal("control: a child that follows its thread has survived")
	}
	go func() { fmt.Fprint(feed, "still here"); feed.Close() }()
	if result, err := process.Wait(); err != nil || result.Status != nsjail.OK || string(result.Stdout) != "still here" {
		t.Errorf("the run: %+v, %v", result, err)
	}
	if result, err := sandbox.Run(t.Context(), nsjail.Cmd{Args: []string{"true"}}); err != nil || result.Status != nsjail.OK {
		t.Errorf("the next run: %+v, %v", result, err)
	}
}

func TestL4CommandLeavesNothing(t *testing.T) {
	for signal, exit := range map[syscall.Signal]int{0: 0, syscall.SIGINT: 130, syscall.SIGTERM: 143, syscall.SIGQUIT: 131} {
		t.Run(fmt.Sprint("exit ", exit), func(t *testing.T) {
			tracker, granted, scratch := harness.NewTracker(t), t.TempDir(), t.TempDir()
			for _, name := range []string{"TMPDIR", "HOME", "XDG_RUNTIME_DIR"} {
				t.Setenv(name, scratch)
			}
			point := "/" + tracker.Name
			run := tracker.Start("echo >/box/a >/tmp/a >/dev/shm/a; grep -q "+point+" /proc/self/mountinfo || exit; "+harness.StubbornScript,
				"--rw", granted+":"+point, "--tmpfs", point+"-tmp")
			if len(tracker.Processes()) < 5 || len(tracker.Cgroups()) != len(tracker.Dirs) {
				t.Fatalf("control: a live run shows as %v and %q", tracker.Processes(), tracker.Cgroups())
			}
			if signal == 0 {
				run.Finish()
			} else if err := run.Process.Signal(signal); err != nil {
				t.Fatal(err)
			} else {
				run.Expect(nsjail.Canceled, exit)
			}
			tracker.CheckEmpty("the run")
			if mounts := harness.ProcFile("self", "mountinfo"); strings.Contains(mounts, point) || strings.Contains(mounts, granted) {
				t.Errorf("a mount is left:\n%s", mounts)
			}
			for _, dir := range []string{granted, scratch} {
				if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
					t.Errorf("left in %s: %v, %v", dir, left, err)
				}
			}
		})
	}
}

func TestL4NextStartRemovesWhatSIGKILLLeft(t *testing.T) {
	tracker := harness.NewTracker(t)
	live := tracker.Start(harness.StubbornScript)
	kept, alive := tracker.Cgroups(), len(tracker.Processes())
	harness.KillSupervisor(t, tracker.Start(harness.StubbornScript).Cmd)
	harness.Eventually(t, "the killed run is gone", func() bool { return len(tracker.Processes()) <= alive })
	if len(tracker.Cgroups()) != 2*len(kept) {
		t.Fatalf("control: the killed run left no leaf among %q", tracker.Cgroups())
	}
	if outcome := harness.Jail(t, tracker.RunArgs("true")...); outcome.Exit != 0 {
		t.Fatalf("%+v", outcome)
	}
	if left := tracker.Cgroups(); !slices.Equal(left, kept) {
		t.Errorf("after the next start there are %q, want the live run's %q", left, kept)
	}
	live.Finish()
}

func TestL4LibraryLeavesNothing(t *testing.T) {
	tracker := harness.NewTracker(t)
	config := tracker.Config()
	config.Terminals, config.Binds = true, []nsjail.Bind{{Source: t.TempDir(), Target: "/granted", Writable: true}}
	silent, unused, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	defer unused.Close()
	sh := func(script string) []string { return []string{"sh", "-c", script} }
	sleep := []string{"sleep", "600"}
	cases := []struct {
		name string
		cmd  nsjail.Cmd
		want nsjail.Status // empty for an error
	}{
		{"exit", nsjail.Cmd{Args: sh(harness.StubbornScript)}, nsjail.OK},
		{"streams", nsjail.Cmd{Args: sh("echo; echo >&2"), Stdin: silent, Stdout: io.Discard, ExtraFiles: []*os.File{unused}}, nsjail.OK},
		{"terminal", nsjail.Cmd{Args: sh("echo"), Terminal: &nsjail.WindowSize{}}, nsjail.OK},
		{"files", nsjail.Cmd{Args: sh("mv d e"), In: []nsjail.File{{Name: "d/f"}}, Out: []nsjail.File{{Name: "e"}}}, nsjail.OK},
		{"failing reader", nsjail.Cmd{Args: sh("cat"), Stdin: iotest.ErrReader(io.ErrNoProgress)}, nsjail.OK},
		{"cancel", nsjail.Cmd{Args: sh("echo; sleep 600"), Stdin: silent}, nsjail.Canceled},
		{"time-out", nsjail.Cmd{Args: sleep, Limits: nsjail.Limits{WallTime: 50 * time.Millisecond}}, nsjail.WallTimeLimit},
		{"flood", nsjail.Cmd{Args: []string{"yes"}, Stdout: io.Discard, Limits: nsjail.Limits{Output: 100}}, nsjail.OutputLimit},
		{"missing program", nsjail.Cmd{Args: []string{"/missing"}, Stdin: silent, Stdout: io.Discard}, ""},
		{"missing program on a terminal", nsjail.Cmd{Args: []string{"/missing"}, Terminal: &nsjail.WindowSize{}}, ""},
		{"missing folder", nsjail.Cmd{Args: sleep, Dir: "/missing"}, ""},
		{"missing input", nsjail.Cmd{Args: sleep, In: []nsjail.File{{Host: filepath.Join(t.TempDir(), "missing")}}}, ""},
		{"impossible CPU set", nsjail.Cmd{Args: sleep, Limits: nsjail.Limits{CPUSet: "99999"}}, ""},
		{"huge argument", nsjail.Cmd{Args: []string{"true", strings.Repeat("a", 1<<20)}}, ""},
	}
	runAll := func(run func(context.Context, nsjail.Cmd) (nsjail.Result, error), after func(name string)) {
		for _, c := range cases {
			ctx, cancel := context.WithCancel(t.Context())
			if c.want == nsjail.Canceled {
				c.cmd.Stdout = cancelOnOutput(cancel)
			}
			if result, err := run(ctx, c.cmd); result.Status != c.want || c.want == "" && err == nil {
				t.Errorf("%s: got %q and %v, want %q", c.name, result.Status, err, c.want)
			}
			after(c.name) // before cancel, which might release what the library forgot
			cancel()
		}
	}
	before := ownResources()
	check := func(name string) { tracker.CheckEmpty(name); checkReleased(t, before, name) }

	runAll(func(ctx context.Context, cmd nsjail.Cmd) (nsjail.Result, error) { return nsjail.Run(ctx, config, cmd) }, check)

	broken := config
	broken.Binds = []nsjail.Bind{{Source: "/usr/bin/true", Target: "/usr/lib"}}
	if pool, err := nsjail.NewPool(broken, 2); err == nil {
		t.Errorf("a file took a folder's place: %v", pool.Close())
	}
	check("a failed set-up")

	pool, err := nsjail.NewPool(config, 2)
	if err != nil {
		t.Fatal(err)
	}
	defer pool.Close()
	runAll(pool.Run, func(string) {})
	process, err := pool.Start(t.Context(), nsjail.Cmd{Args: sleep, Stdout: io.Discard})
	if err != nil {
		t.Fatal(err)
	}
	for _, kind := range []string{"descriptor", "child", "goroutine"} {
		if !slices.ContainsFunc(resourcesSince(before), func(held string) bool { return strings.HasPrefix(held, kind) }) {
			t.Errorf("control: a busy pool shows no %s", kind)
		}
	}
	if err := pool.Close(); err != nil {
		t.Error(err)
	}
	if result, err := process.Wait(); err != nil || result.Status != nsjail.Canceled {
		t.Errorf("a run in a closed pool: %+v, %v", result, err)
	}
	check("the pool")
}

type cancelOnOutput context.CancelFunc

func (cancel cancelOnOutput) Write(p []byte) (int, error) {
	cancel()
	return len(p), nil
}

func TestL4CancelDuringStartUpLeavesNothing(t *testing.T) {
	tracker := harness.NewTracker(t)
	began := time.Now()
	harness.Run(t, tracker.Config(), nsjail.Cmd{Args: []string{"true"}})
	span, before, steps := time.Since(began), ownResources(), sizeFor(10, 40, 40)
	for step := range steps {
		ctx, cancel := context.WithTimeout(t.Context(), span*time.Duration(step)/time.Duration(steps))
		result, err := nsjail.Run(ctx, tracker.Config(), nsjail.Cmd{Args: []string{"sleep", "600"}})
		cancel()
		if (result.Status != nsjail.Canceled || err != nil) && (result.Status != "" || !errors.Is(err, context.DeadlineExceeded)) {
			t.Errorf("step %d: got %q and %v", step, result.Status, err)
		}
		tracker.CheckEmpty("a canceled start")
	}
	checkReleased(t, before, "canceled starts")
}
