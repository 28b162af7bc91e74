package cow

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

func TestWorkspaceAppliesAndDiscards(t *testing.T) {
	dir := project(t, "echo 1 > f")
	w, err := nsjail.NewWorkspace(t.Context(), cowConfig(dir), nsjail.WorkspaceOptions{})
	harness.NoError(t, err)
	defer w.Close()
	start := func(script string) *nsjail.Job {
		job, err := w.Start(t.Context(), nsjail.Command{Args: []string{"sh", "-c", script}, Dir: "/work", Stdin: true})
		harness.NoError(t, err)
		return job
	}
	wait := func(job *nsjail.Job) nsjail.Result {
		result, err := job.Wait(t.Context())
		harness.NoError(t, err)
		return result
	}

	survivor, server := start("cat"), start("cat")
	wait(start("echo 2 > f; touch .envrc; echo kept > /box/f"))
	var patch strings.Builder
	if err := w.Diff(t.Context(), &patch); err != nil || !strings.Contains(patch.String(), "-1\n+2\n") {
		t.Errorf("got %q and %v", patch.String(), err)
	}
	if _, err := w.Apply(t.Context()); !errors.Is(err, nsjail.ErrSensitive) {
		t.Errorf("got %v", err)
	}
	harness.NoError(t, survivor.CloseStdin())
	harness.WantStdout(t, wait(survivor), "")

	harness.NoError(t, w.Discard(t.Context()))
	harness.WantVerdict(t, wait(server).Report(), "canceled")
	harness.NoError(t, w.WriteFile("/work/g", strings.NewReader("3\n"), 0o644))
	applied, err := w.Apply(t.Context())
	harness.NoError(t, err)
	wantChanges(t, applied, "added g")
	left, err := w.Changes(t.Context())
	harness.NoError(t, err)
	wantChanges(t, left)
	harness.WantStdout(t, wait(start("cat f g /box/f")), "1\n3\nkept\n")
	wantTree(t, treeOf(t, dir), treeOf(t, project(t, "echo 1 > f; echo 3 > g")))
}

func TestADiffIntoABlockedWriterHoldsUpNoEnd(t *testing.T) {
	w, err := nsjail.NewWorkspace(t.Context(), cowConfig(project(t, "true")), nsjail.WorkspaceOptions{})
	harness.NoError(t, err)
	defer w.Close()
	harness.NoError(t, w.WriteFile("/work/f", strings.NewReader(strings.Repeat("line\n", 50_000)), 0o644))
	err = w.Diff(t.Context(), harness.WriterFunc(func([]byte) error {
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		if err := w.Discard(ctx); err == nil {
			t.Error("the changes were discarded during Diff")
		}
		return w.Close()
	}))
	if !errors.Is(err, nsjail.ErrClosed) {
		t.Errorf("got %v", err)
	}
}

func TestExpiryDuringDiscardIsNoBreakage(t *testing.T) {
	config := cowConfig(project(t, "true"))
	for range 5 {
		w, err := nsjail.NewWorkspace(t.Context(), config, nsjail.WorkspaceOptions{})
		harness.NoError(t, err)
		for err = w.SetTTL(20 * time.Millisecond); err == nil; {
			err = w.Discard(t.Context())
		}
		if !errors.Is(err, nsjail.ErrExpired) || errors.Is(err, nsjail.ErrBroken) {
			t.Errorf("got %v", err)
		}
		harness.NoError(t, w.Close())
	}
}
