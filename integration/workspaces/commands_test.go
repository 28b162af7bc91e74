package workspaces_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

func wantError(t *testing.T, what string, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("%s: %v, want %v", what, err, want)
	}
}

func TestACommandHasItsArgumentsEnvironmentAndStatus(t *testing.T) {
	w := plain(t)
	result := wait(t, start(t, w, nsjail.Command{
		Args: []string{"sh", "-c", `echo "$0|$1|$A|$PWD|$$"; echo oops >/dev/stderr; exit 3`, "zero", ""}, Env: []string{"A=é"}, Dir: "/tmp",
	}), "nonzero_exit 3")
	if want := fmt.Sprintf("zero||é|/tmp|%d\n", w.Jobs()[0].PID()); string(result.Stdout) != want || string(result.Stderr) != "oops\n" {
		t.Errorf("got %q and %q, want %q", result.Stdout, result.Stderr, want)
	}
	wait(t, start(t, w, shell("kill -SEGV $$")), "signaled SIGSEGV")
}

func TestCommandsShareFilesProcessesAndIPC(t *testing.T) {
	w, other := plain(t), plain(t)
	sleeper := startReady(t, w, "echo shared >/tmp/f; ipcmk -Q; echo ready; exec sleep 600")
	const look = "cat /tmp/f; tail -n +2 /proc/sysvipc/msg | wc -l"
	wantOutput(t, w, look, "shared\n1\n")
	wantOutput(t, other, look, "0\n")
	output(t, w, fmt.Sprint("kill ", sleeper.PID()))
	wait(t, sleeper, "signaled SIGTERM")
}

func TestManyCommandsRunAtOnce(t *testing.T) {
	harness.SkipInVM(t)
	w := plain(t)
	var all sync.WaitGroup
	for worker := range 8 {
		all.Go(func() {
			for i := range 12 {
				want := fmt.Sprint(worker, "-", i)
				job, err := w.Start(t.Context(), nsjail.Command{Args: []string{"echo", "-n", want}})
				if err != nil {
					t.Error(err)
					return
				}
				if result, err := job.Wait(t.Context()); err != nil || string(result.Stdout) != want {
					t.Errorf("got %q and %v, want %q", result.Stdout, err, want)
				}
			}
		})
	}
	all.Wait()
	if jobs := w.Jobs(); len(jobs) != 64 || w.Job(jobs[63].PID()) != jobs[63] || w.Job(1) != nil {
		t.Errorf("%d jobs are listed, want the last 64, each by its pid", len(jobs))
	}
}

func TestADaemonOutlivesItsCommandAndMayGoOnWriting(t *testing.T) {
	w := plain(t)
	wantOutput(t, w, "mkfifo go; (read _ <go; head -c 1000000 /dev/zero && exec sleep 600) & echo started", "started\n")
	output(t, w, "echo >go")
	awaitSleepers(t, w, 1)
}

func TestOrphansAreReaped(t *testing.T) {
	w := plain(t)
	output(t, w, "for i in 1 2 3 4 5 6 7 8; do (true &); done")
	harness.Eventually(t, "no zombie", func() bool { return output(t, w, "set /proc/[0-9]*; echo $#") == "1\n" })
}

// stubborn leaves three sleepers, of which one has left its parent and its session.
const stubborn = "(setsid sleep 600 &); sleep 600 & echo ready; exec sleep 600"

func TestKillEndsAllThatACommandStartedAndNothingElse(t *testing.T) {
	w := plain(t)
	startReady(t, w, stubborn)
	job := startReady(t, w, stubborn)
	awaitSleepers(t, w, 6)
	harness.NoError(t, job.Kill())
	wait(t, job, "canceled")
	awaitSleepers(t, w, 3)
	wantError(t, "a second Kill", job.Kill(), os.ErrProcessDone)
}

func TestATimeLimitEndsAllThatACommandStartedAndNothingElse(t *testing.T) {
	w := open(t, nsjail.Config{}, nsjail.WorkspaceOptions{Limits: nsjail.Limits{WallTime: harness.Scaled(300)}})
	startReady(t, w, stubborn)
	wait(t, start(t, w, shell(stubborn)), "wall_time_limit")
	count := shell("while [ $(cat /proc/[0-9]*/comm | grep -c sleep) != 3 ]; do :; done")
	count.Timeout = time.Minute
	wait(t, start(t, w, count), "ok")
}

func TestLeaveNothingEndsDaemons(t *testing.T) {
	w := plain(t)
	job := start(t, w, nsjail.Command{Args: []string{"sh", "-c", "(setsid sleep 600 &); read _"}, Stdin: true, LeaveNothing: true})
	awaitSleepers(t, w, 1)
	harness.NoError(t, job.CloseStdin())
	wait(t, job, "nonzero_exit 1")
	awaitSleepers(t, w, 0)
}

func TestLeaveNothingEndsAProcessThatKeepsForking(t *testing.T) {
	harness.SkipInVM(t)
	harness.Need(t, "perl")
	w := open(t, nsjail.Config{}, nsjail.WorkspaceOptions{Limits: nsjail.Limits{Pids: 1000}})
	// With these, a look at all processes takes longer than a fork.
	startReady(t, w, "for i in $(seq 300); do sleep 600 & done; echo ready; wait")
	// It holds the lock for as long as it lives, under a new pid and in a new session all the time.
	const script = "use POSIX; $end = time + 20; while (time < $end) { _exit 0 if fork; setsid }"
	for i := 0; i < 20 && !t.Failed(); i++ {
		wait(t, start(t, w, nsjail.Command{Args: []string{"flock", "lock", "perl", "-e", script}, LeaveNothing: true, WaitDelay: 10 * time.Millisecond}), "ok")
		output(t, w, "flock -w 10 lock true")
	}
}

func TestWaitDelayKeepsTheOutputOfWhatOutlivesTheProgram(t *testing.T) {
	w := plain(t)
	for _, leaveNothing := range []bool{false, true} {
		// The subshell prints only once its parent has been reaped.
		command := shell("(while kill -0 $$ 2>/dev/null; do sleep 0.01; done; echo late; exec >&-; sleep 0.05; echo later >&2) & exit 3")
		command.WaitDelay, command.Timeout, command.LeaveNothing = time.Hour, nsjail.Unlimited, leaveNothing
		result := wait(t, start(t, w, command), "nonzero_exit 3")
		if got := string(result.Stdout) + string(result.Stderr); got != "late\nlater\n" {
			t.Errorf("the output is %q", got)
		}
	}
}

func TestWaitDelayIsBounded(t *testing.T) {
	w := plain(t)
	const daemon = "(setsid sleep 600 &); read _; exit 0"
	run := func(script string, delay, timeout time.Duration, leaveNothing bool) *nsjail.Job {
		command := shell(script)
		command.Stdin, command.WaitDelay, command.Timeout, command.LeaveNothing = true, delay, timeout, leaveNothing
		job := start(t, w, command)
		harness.NoError(t, job.CloseStdin())
		return job
	}
	wait(t, run(daemon, time.Millisecond, nsjail.Unlimited, true), "ok")
	wait(t, run(daemon, time.Hour, harness.Scaled(2000), true), "ok")
	awaitSleepers(t, w, 0)

	job := run(daemon, time.Hour, nsjail.Unlimited, false)
	awaitSleepers(t, w, 1)
	harness.Eventually(t, "the shell is reaped", func() bool { return errors.Is(job.Signal(syscall.Signal(0)), os.ErrProcessDone) })
	harness.NoError(t, job.Kill())
	wait(t, job, "ok")
	awaitSleepers(t, w, 0)

	wait(t, run(daemon, time.Millisecond, nsjail.Unlimited, false), "ok")
	wait(t, run("sleep 600 >/dev/null 2>&1 &", time.Hour, nsjail.Unlimited, false), "ok")
	awaitSleepers(t, w, 2)

	_, err := w.Start(t.Context(), nsjail.Command{Args: []string{"true"}, WaitDelay: -1})
	if err == nil || !strings.Contains(err.Error(), "WaitDelay") {
		t.Errorf("a negative WaitDelay gave %v", err)
	}
}

func TestSignalsReachAProcessOrItsGroup(t *testing.T) {
	w := plain(t)
	const script = "sleep 600 & echo ready; wait"
	alone, group := startReady(t, w, script), startReady(t, w, script)
	awaitSleepers(t, w, 2)
	harness.NoError(t, alone.Signal(syscall.SIGTERM))
	harness.NoError(t, group.SignalGroup(syscall.SIGTERM))
	wait(t, alone, "signaled SIGTERM")
	wait(t, group, "signaled SIGTERM")
	awaitSleepers(t, w, 1)
	wantError(t, "a late signal", alone.Signal(syscall.SIGTERM), os.ErrProcessDone)
}

func TestInputIsWrittenAndClosed(t *testing.T) {
	w := plain(t)
	job := start(t, w, nsjail.Command{Args: []string{"wc", "-c", "/dev/stdin"}, Stdin: true})
	_, err := job.Write(make([]byte, 1<<20))
	harness.NoError(t, errors.Join(err, job.CloseStdin()))
	harness.WantStdout(t, wait(t, job, "ok"), "1048576 /dev/stdin\n")
	_, err = job.Write([]byte("late"))
	wantError(t, "a late Write", err, os.ErrProcessDone)

	deaf := startReady(t, w, "echo ready; exec sleep 600")
	harness.NoError(t, deaf.SetWriteDeadline(time.Now().Add(10*time.Millisecond)))
	_, err = deaf.Write(make([]byte, 1<<20))
	wantError(t, "a Write that nobody reads", err, os.ErrDeadlineExceeded)
	wantOutput(t, w, "cat", "")
}

func TestATerminalIsTypedIntoAndResized(t *testing.T) {
	harness.SkipInVM(t)
	w := open(t, nsjail.Config{Terminals: true}, nsjail.WorkspaceOptions{})
	command := shell("stty size </dev/tty; read word; stty size; echo got-$word; cat")
	command.Terminal = &nsjail.WindowSize{Rows: 24, Columns: 80}
	job := start(t, w, command)
	awaitText(t, job, "24 80\r\n")
	harness.NoError(t, job.Resize(nsjail.WindowSize{Rows: 50, Columns: 132}))
	_, err := job.Write([]byte("hi\n"))
	harness.NoError(t, err)
	awaitText(t, job, "50 132\r\ngot-hi\r\n")
	harness.NoError(t, job.CloseStdin())
	wait(t, job, "ok")

	// Each terminal is given back, and a program's last words are not lost.
	command.Args = []string{"echo", "bye"}
	for range 40 {
		harness.WantStdout(t, wait(t, start(t, w, command), "ok"), "bye\r\n")
	}
}

func TestAFailedStartNamesItsCauseAndHarmsNothing(t *testing.T) {
	w := plain(t)
	output(t, w, "echo text >text; cp /bin/true /tmp/noexec; chmod +x text")
	canceled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := w.Start(canceled, shell("true"))
	wantError(t, "a canceled start", err, context.Canceled)
	for _, c := range []struct {
		command nsjail.Command
		kind    error
		words   string
	}{
		{nsjail.Command{Args: []string{"missing"}}, nsjail.ErrNotFound, "PATH"},
		{nsjail.Command{Args: []string{"./text"}}, nsjail.ErrNotExecutable, "no #! line"},
		{nsjail.Command{Args: []string{"/tmp/noexec"}}, nsjail.ErrNotExecutable, "noexec"},
		{nsjail.Command{Args: []string{"true", strings.Repeat("x", 1<<20)}}, nsjail.ErrNotExecutable, "too long"},
		{nsjail.Command{Args: []string{"true"}, Dir: "nowhere"}, fs.ErrNotExist, "/box/nowhere"},
		{nsjail.Command{Args: []string{"true", strings.Repeat("x", 17<<20)}}, nil, "too long"},
		{nsjail.Command{Args: []string{"true"}, Terminal: new(nsjail.WindowSize)}, nil, "Config.Terminals"},
		{nsjail.Command{Args: []string{"true"}, Timeout: -time.Second}, nil, "at least"},
		{nsjail.Command{}, nil, "no program"},
	} {
		_, err := w.Start(t.Context(), c.command)
		if err == nil || c.kind != nil && !errors.Is(err, c.kind) || !strings.Contains(err.Error(), c.words) {
			t.Errorf("got %v, want %v with %q", err, c.kind, c.words)
		}
	}
	wantOutput(t, w, "echo fine", "fine\n")
}
