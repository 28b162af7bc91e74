package workspaces_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

func TestAWorkspaceExpiresUnlessItIsExtended(t *testing.T) {
	harness.SkipInVM(t)
	short := harness.Scaled(1000)
	var w *nsjail.Workspace
	harness.Eventually(t, "a workspace is extended in time", func() bool {
		w = open(t, nsjail.Config{}, nsjail.WorkspaceOptions{TTL: short})
		return w.SetTTL(time.Hour) == nil
	})
	job := startReady(t, w, stubborn)
	later := open(t, nsjail.Config{}, nsjail.WorkspaceOptions{TTL: short})
	<-later.Done()
	if left := time.Until(w.Expires()); w.Err() != nil || left < 50*time.Minute {
		t.Fatalf("the extended one has %v left: %v", left, w.Err())
	}
	if err := w.SetTTL(time.Millisecond); !errors.Is(err, nsjail.ErrExpired) {
		harness.NoError(t, err)
	}
	wait(t, job, "wall_time_limit")
	_, err := w.Start(t.Context(), shell("true"))
	wantError(t, "Start", err, nsjail.ErrExpired)
	wantError(t, "SetTTL", w.SetTTL(time.Hour), nsjail.ErrExpired)
	wantError(t, "Err", later.Err(), nsjail.ErrClosed)
}

const supervisorRole = "JAIL_TEST_SUPERVISOR"

// startSupervisor runs the test again in a process of its own, where beSupervisor takes over.
func startSupervisor(t *testing.T, tracker *harness.Tracker) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	harness.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), self, "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), supervisorRole+"="+tracker.Name+" "+tracker.Parent)
	harness.StartUntilReady(t, cmd)
	return cmd
}

// beSupervisor returns only in the test's own process.
func beSupervisor(t *testing.T, prepare func(*nsjail.Workspace)) {
	t.Helper()
	if name, parent, ok := strings.Cut(os.Getenv(supervisorRole), " "); ok {
		prepare(open(t, (&harness.Tracker{Name: name, Parent: parent}).Config(), nsjail.WorkspaceOptions{}))
		fmt.Println("ready")
		_, _ = io.Copy(io.Discard, os.Stdin) // It is killed meanwhile.
		t.FailNow()
	}
}

func TestL1AWorkspacesDeadlinesHoldWhileTheSupervisorIsStopped(t *testing.T) {
	for name, c := range map[string]struct {
		timeout, ttl time.Duration
		left         int
	}{"command": {harness.Scaled(500), time.Hour, 1}, "workspace": {time.Hour, harness.Scaled(500), 0}} {
		t.Run(name, func(t *testing.T) {
			beSupervisor(t, func(w *nsjail.Workspace) {
				startReady(t, w, "echo ready; exec sleep 600")
				start(t, w, nsjail.Command{Args: []string{"sleep", "600"}, Timeout: c.timeout})
				harness.NoError(t, w.SetTTL(c.ttl))
			})
			tracker := harness.NewTracker(t)
			cmd := startSupervisor(t, tracker)
			harness.NoError(t, cmd.Process.Signal(syscall.SIGSTOP))
			harness.Eventually(t, "the deadline", func() bool { return len(tracker.Programs()) == c.left })
			harness.KillSupervisor(t, cmd)
			tracker.AwaitNoProcess()
			tracker.PruneAll()
		})
	}
}

func TestL3NoWorkspaceSurvivesItsSupervisor(t *testing.T) {
	beSupervisor(t, func(w *nsjail.Workspace) {
		startReady(t, w, stubborn)
		awaitSleepers(t, w, 3)
	})
	tracker := harness.NewTracker(t)
	cmd := startSupervisor(t, tracker)
	if found := tracker.Programs(); len(found) != 3 {
		t.Fatalf("control: of three programs, found %v", found)
	}
	harness.KillSupervisor(t, cmd)
	tracker.AwaitNoProcess()
	tracker.PruneAll()
}

// held counts the descriptors of a process, and the goroutines here that run jail's code.
func held(t *testing.T, process any) (descriptors, goroutines int) {
	t.Helper()
	entries, err := os.ReadDir(fmt.Sprint("/proc/", process, "/fd"))
	harness.NoError(t, err)
	stacks := make([]byte, 4<<20)
	for stack := range strings.SplitSeq(string(stacks[:runtime.Stack(stacks, true)]), "\n\n") {
		if strings.Contains(stack, "/jail/nsjail.") || strings.Contains(stack, "/jail/internal/") {
			goroutines++
		}
	}
	return len(entries), goroutines
}

// exercise uses all that holds a resource, both well and badly.
func exercise(t *testing.T, w *nsjail.Workspace) {
	t.Helper()
	for _, terminal := range []*nsjail.WindowSize{nil, {}} {
		wait(t, start(t, w, nsjail.Command{Args: []string{"echo"}, Stdin: true, Terminal: terminal}), "ok")
		_, err := w.Start(t.Context(), nsjail.Command{Args: []string{"true"}, Dir: "/missing", Stdin: true, Terminal: terminal})
		wantError(t, "a missing directory", err, os.ErrNotExist)
	}
	harness.NoError(t, w.MkdirAll("a/b", 0o755))
	writeFile(t, w, "a/b/file", readFile(t, w, "/etc/passwd"))
	wantError(t, "a device", openError(w, "/dev/zero"), syscall.EINVAL)
	harness.NoError(t, w.Snapshot(t.Context(), io.Discard))
	watcher, err := w.Watch(t.Context(), ".", true)
	harness.NoError(t, err)
	harness.NoError(t, errors.Join(w.RemoveAll("a"), watcher.Close()))
	_, err = w.Dial(t.Context(), 1)
	if err == nil {
		t.Error("a closed port was dialed")
	}
}

func TestL4AWorkspaceLeavesNothing(t *testing.T) {
	tracker := harness.NewTracker(t)
	config := tracker.Config()
	config.Terminals, config.AllowHosts = true, []string{"localhost:1"}
	harness.NoError(t, plain(t).Close()) // The runtime opens its own descriptors on first use.
	descriptors, _ := held(t, "self")
	for name, c := range map[string]struct {
		end  func(w *nsjail.Workspace)
		want error
	}{
		"Close":  {func(w *nsjail.Workspace) { harness.NoError(t, w.Close()) }, nsjail.ErrClosed},
		"expiry": {func(w *nsjail.Workspace) { _ = w.SetTTL(1) }, nsjail.ErrExpired}, // It may be too late for an answer.
		"a killed init": {func(*nsjail.Workspace) {
			harness.NoError(t, syscall.Kill(tracker.Inits(tracker.Label())[0], syscall.SIGKILL))
		}, nsjail.ErrBroken},
		"jail kill": {func(*nsjail.Workspace) {
			if got := harness.Jail(t, "kill", "--label", tracker.Label()); got.Exit != 0 {
				t.Fatalf("%+v", got)
			}
		}, nsjail.ErrClosed},
	} {
		w := open(t, config, nsjail.WorkspaceOptions{})
		job := startReady(t, w, stubborn)
		exercise(t, w)
		_, err := w.Watch(t.Context(), ".", false)
		harness.NoError(t, err)
		start(t, w, nsjail.Command{Args: []string{"yes"}, KeepOutput: true})
		c.end(w)
		<-w.Done()
		wantError(t, name, w.Err(), c.want)
		if result, err := job.Wait(t.Context()); (err != nil) != errors.Is(c.want, nsjail.ErrBroken) || result.Status == nsjail.Signaled {
			t.Errorf("after %s the job has %q and %v", name, result.Status, err)
		}
		tracker.CheckEmpty(name)
	}
	_, err := nsjail.NewWorkspace(t.Context(), config, nsjail.WorkspaceOptions{Snapshot: new(bytes.Buffer)})
	wantError(t, "an empty snapshot", err, io.ErrUnexpectedEOF)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = nsjail.NewWorkspace(ctx, config, nsjail.WorkspaceOptions{})
	wantError(t, "a canceled start", err, context.Canceled)
	tracker.CheckEmpty("failed starts")
	harness.Eventually(t, "no descriptor or goroutine", func() bool {
		now, goroutines := held(t, "self")
		return now <= descriptors && goroutines == 0
	})
}

func TestL5AWorkspaceDoesNotGrowWithUse(t *testing.T) {
	harness.SkipInVM(t)
	tracker := harness.NewTracker(t)
	config := tracker.Config()
	config.Terminals = true
	w := open(t, config, nsjail.WorkspaceOptions{Limits: nsjail.Limits{OpenFiles: 16}})
	init := tracker.Inits(tracker.Label())[0]
	// The size of a descriptor table shows a leak, and anyone may read it.
	const table = "FDSize"
	exercise(t, w)
	size := harness.ProcStatus(init, table)
	descriptors, _ := held(t, "self")
	for range 70 {
		exercise(t, w)
	}
	if now := harness.ProcStatus(init, table); now != size || size == 0 {
		t.Errorf("the init's descriptor table has grown from %d to %d", size, now)
	}
	harness.Eventually(t, "no more descriptors than before", func() bool { now, _ := held(t, "self"); return now <= descriptors })
}

func TestIdleWorkspacesHoldNoThread(t *testing.T) {
	harness.SkipInVM(t)
	const count = 40
	before := harness.ProcStatus(os.Getpid(), "Threads")
	for range count {
		startReady(t, plain(t), bystander)
	}
	if added := harness.ProcStatus(os.Getpid(), "Threads") - before; added >= count/2+runtime.GOMAXPROCS(0) {
		t.Errorf("%d workspaces have added %d threads", count, added)
	}
}
