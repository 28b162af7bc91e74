package workspaces_test

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

// A soakCase is a script that prints $0 and then ends in one way.
type soakCase struct {
	script  string
	command nsjail.Command
	kill    bool // once it has printed
	want    nsjail.Status
}

const leaveASleeper = "(setsid sleep 600 &); "

var soakCases = []soakCase{
	{script: "echo $0", want: nsjail.OK},
	{script: "echo $0; exit 3", command: nsjail.Command{WaitDelay: time.Hour}, want: nsjail.NonzeroExit},
	{script: "echo $0; kill -ABRT $$", want: nsjail.Signaled},
	{script: "echo $0", command: nsjail.Command{Terminal: &nsjail.WindowSize{Rows: 24, Columns: 80}}, want: nsjail.OK},
	{script: "(sleep 0.01; echo $0) &", command: nsjail.Command{WaitDelay: time.Hour}, want: nsjail.OK},
	{script: leaveASleeper + "echo $0", command: nsjail.Command{LeaveNothing: true}, want: nsjail.OK},
	{script: leaveASleeper + "echo $0", command: nsjail.Command{LeaveNothing: true, WaitDelay: time.Millisecond}, want: nsjail.OK},
	{script: leaveASleeper + "echo $0; sleep 600", command: nsjail.Command{WaitDelay: time.Hour}, kill: true, want: nsjail.Canceled},
	{script: leaveASleeper + "sleep 600", command: nsjail.Command{WaitDelay: time.Hour, Timeout: 20 * time.Millisecond}, want: nsjail.WallTimeLimit},
	{script: "echo $0; yes >&2 &", command: nsjail.Command{WaitDelay: time.Hour}, want: nsjail.OutputLimit},
	{script: "echo $0; chroot / true &", command: nsjail.Command{WaitDelay: time.Hour}, want: nsjail.ForbiddenSyscall},
}

func (c soakCase) run(t *testing.T, w *nsjail.Workspace, mark string) error {
	c.command.Args = []string{"sh", "-c", c.script, mark}
	job, err := w.Start(t.Context(), c.command)
	if err != nil {
		return err
	}
	if c.kill {
		output := job.Attach(0)
		_, err = output.Next(t.Context())
		if err := errors.Join(err, output.Close(), job.Kill()); err != nil {
			return err
		}
	}
	result, err := job.Wait(t.Context())
	if !strings.Contains(c.script, "$0") {
		mark = ""
	}
	if err != nil || result.Status != c.want || strings.TrimSpace(string(result.Stdout)) != mark {
		return fmt.Errorf("%q gave %q with %q, %w", c.script, result.Status, result.Stdout, err)
	}
	return nil
}

// useFiles also fails to start a command.
func useFiles(t *testing.T, w *nsjail.Workspace, mark string) error {
	if _, err := w.Start(t.Context(), nsjail.Command{Args: []string{mark}, WaitDelay: time.Hour}); !errors.Is(err, nsjail.ErrNotFound) {
		return fmt.Errorf("a missing program gave %w", err)
	} else if err := w.WriteFile(mark, strings.NewReader(mark), 0o600); err != nil {
		return err
	}
	file, err := w.Open(mark)
	if err != nil {
		return err
	}
	defer file.Close()
	if data, err := io.ReadAll(file); string(data) != mark {
		return fmt.Errorf("%s holds %q, %w", mark, data, err)
	}
	return w.RemoveAll(mark)
}

func TestSoakCommandsOfOneWorkspaceEndRightAndLeaveNothing(t *testing.T) {
	const callers = 8
	perCaller, isFull := 60, os.Getenv("JAIL_SOAK") == "full"
	if isFull {
		perCaller = 6250
	} else if harness.InVM() {
		perCaller = 6
	}
	tracker := harness.NewTracker(t)
	config := tracker.Config()
	config.Terminals = true
	w := open(t, config, nsjail.WorkspaceOptions{TTL: time.Hour, Limits: nsjail.Limits{Output: 1000, CPUs: 2, Pids: 512}})
	init := tracker.Inits(tracker.Label())[0]
	exercise(t, w)
	descriptors := func() int {
		own, _ := held(t, "self")
		if os.Geteuid() != 0 { // Only root may list the init's.
			return own
		}
		inits, _ := held(t, init)
		return own + inits
	}
	const poller = 2 // Go's runtime opens these in the init when it first collects garbage.
	most := descriptors() + poller

	var all sync.WaitGroup
	for caller := range uint64(callers) {
		all.Go(func() {
			random := rand.New(rand.NewPCG(1, caller))
			for i := 0; i < perCaller && !t.Failed(); i++ {
				do := useFiles
				if n := random.IntN(len(soakCases) + 1); n < len(soakCases) {
					do = soakCases[n].run
				}
				if err := do(t, w, fmt.Sprint("mark-", caller, "-", i)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	all.Wait()

	harness.Eventually(t, "no process or descriptor is left", func() bool { return descriptors() <= most && len(tracker.Programs()) == 0 })
	memory := harness.ProcStatus(init, "RssAnon")
	t.Logf("after %d calls the init has %d KiB of its own", callers*perCaller, memory)
	if isFull && memory > 8<<10 { // The short form also runs with the race detector, which takes more.
		t.Error("the init has grown")
	}
}
