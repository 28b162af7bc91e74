package workspaces_test

import (
	"errors"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

func limited(t *testing.T, limits nsjail.Limits) *nsjail.Workspace {
	t.Helper()
	return open(t, nsjail.Config{}, nsjail.WorkspaceOptions{Limits: limits})
}

// wantAlive wants a job from startReady to answer, which shows that nothing has ended it.
func wantAlive(t *testing.T, job *nsjail.Job) {
	t.Helper()
	harness.NoError(t, job.CloseStdin())
	wait(t, job, "ok")
}

const bystander = "echo ready; cat"

func TestV1RunningOutOfMemoryEndsOneCommand(t *testing.T) {
	w := limited(t, nsjail.Limits{Memory: 24 << 20})
	other, suicidal := startReady(t, w, bystander), startReady(t, w, "echo ready; cat; kill -KILL $$")
	const hog = "dd if=/dev/zero of=/dev/null bs=64M count=1"
	wait(t, start(t, w, shell("exec "+hog)), "memory_limit")
	wait(t, start(t, w, shell(hog+"; exit")), "memory_limit")
	harness.NoError(t, suicidal.CloseStdin())
	wait(t, suicidal, "signaled SIGKILL")
	wantOutput(t, w, hog+"; echo $?", "137\n")
	wait(t, start(t, w, shell("exit 137")), "nonzero_exit 137")
	wantAlive(t, other)
}

func TestV1AStartWithoutMemoryLeavesTheWorkspaceAlive(t *testing.T) {
	w := limited(t, nsjail.Limits{Memory: 2 << 20, Stack: 64 << 20})
	args := []string{"true"}
	for range 50 {
		args = append(args, strings.Repeat("x", 100_000))
	}
	if job, err := w.Start(t.Context(), nsjail.Command{Args: args}); err == nil {
		wait(t, job, "memory_limit")
	}
	wantOutput(t, w, "echo fine", "fine\n")
}

func TestTheTaskLimitIsForAllCommandsTogether(t *testing.T) {
	w := limited(t, nsjail.Limits{Pids: 3})
	const waiter = "echo ready; exec cat"
	first := startReady(t, w, waiter)
	startReady(t, w, waiter)
	forker := startReady(t, w, "echo ready; read _; /bin/true; exit")
	_, err := w.Start(t.Context(), shell("true"))
	wantError(t, "a fourth command", err, syscall.EAGAIN)
	wantError(t, "a file operation", writeError(w, "file"), syscall.EAGAIN)
	harness.NoError(t, w.RemoveAll("file"))
	harness.NoError(t, forker.CloseStdin())
	if !wait(t, forker, "nonzero_exit").PidsLimitHit {
		t.Error("the refused fork is not reported")
	}
	wantAlive(t, first)
	if wait(t, start(t, w, shell("true")), "ok").PidsLimitHit {
		t.Error("an earlier command's refused fork is reported")
	}
}

func TestV4CPUTimeIsForAllCommandsTogether(t *testing.T) {
	limit := harness.Scaled(400)
	w := limited(t, nsjail.Limits{CPUTime: limit})
	output(t, w, "true")
	if usage, err := w.Usage(); err != nil || usage.CPUTime <= 0 || usage.WallTime <= 0 {
		t.Errorf("got %+v and %v", usage, err)
	}
	other := startReady(t, w, bystander)
	output(t, w, "while :; do :; done &")
	wait(t, other, "cpu_time_limit")
	<-w.Done()
	wantError(t, "Err", w.Err(), nsjail.ErrExpired)
}

func TestBadOptionsAreRefused(t *testing.T) {
	for words, options := range map[string]nsjail.WorkspaceOptions{
		"time to live": {TTL: nsjail.Unlimited},
		"100 years":    {TTL: 200 * 365 * 24 * time.Hour},
		"memory limit": {Limits: nsjail.Limits{Memory: 1}},
		"within /box":  {In: []nsjail.File{{Name: "../up"}}},
		"copy in":      {In: []nsjail.File{{Host: "/missing"}}},
	} {
		if _, err := nsjail.NewWorkspace(t.Context(), nsjail.Config{}, options); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
	_, err := nsjail.NewWorkspace(t.Context(), nsjail.Config{Explain: true}, nsjail.WorkspaceOptions{})
	wantError(t, "Explain", err, errors.ErrUnsupported)
}

func TestC13AWorkspaceNeedsACgroupUnlessBestEffortIsAskedFor(t *testing.T) {
	config := nsjail.Config{CgroupParent: "/no/such/cgroup"}
	_, err := nsjail.NewWorkspace(t.Context(), config, nsjail.WorkspaceOptions{})
	if refusal, ok := errors.AsType[*nsjail.HostError](err); !ok || refusal.Guard != "cgroup" {
		t.Fatalf("got %v, want the cgroup's HostError", err)
	}
	config.BestEffort = true
	w := open(t, config, nsjail.WorkspaceOptions{})
	writeFile(t, w, "file", "text")
	_, err = w.Usage()
	harness.NoError(t, err)
	if result := wait(t, start(t, w, shell("grep -q text file")), "ok"); !slices.Contains(result.Unenforced, "memory") {
		t.Errorf("unenforced: %q", result.Unenforced)
	}
}
