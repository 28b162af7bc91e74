package mcp_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

// connectToProject grants a directory that holds one file, copy-on-write.
func connectToProject(t *testing.T, flags ...string) (c *client, dir string) {
	t.Parallel()
	dir = t.TempDir()
	harness.WriteFile(t, dir, "file", "old\n")
	return connect(t, append(flags, "--lang", "bash", "--cow", dir+":/project", "--workdir", "/project")...), dir
}

func wantFile(t *testing.T, dir, want string) {
	t.Helper()
	if got := harness.ReadFile(t, filepath.Join(dir, "file")); got != want {
		t.Errorf("the host's file holds %q, want %q", got, want)
	}
}

func TestChangesAreListedAndDiscardedButNotApplied(t *testing.T) {
	c, dir := connectToProject(t)
	c.call("edit_file", args{"path": "file", "old_text": "old", "new_text": "new"})
	c.startUntil("ready", "seq 5000 >long; mkdir .venv; echo cached >.venv/größe; touch /box/kept; echo ready; sleep 1000")
	first := c.call("list_changes", nil)
	rest := c.call("list_changes", args{"offset": first.NextOffset})
	if diff := first.Diff + rest.Diff; first.Paths != "modified file\nadded long\nadded .venv/größe\n" || first.Count != 3 || rest.NextOffset != 0 ||
		!strings.Contains(diff, "-old\n+new\n") || strings.Count(diff, "\n+") != 5003 {
		t.Errorf("%+.300v, then %+.300v", first, rest)
	}
	for _, path := range []string{".venv/grö", "./.venv/", "/project/.venv/größe"} {
		if r := c.call("list_changes", args{"path": path}); !strings.HasSuffix(r.Diff, "+cached\n") {
			t.Errorf("%s: %+.300v", path, r)
		}
	}
	if _, failure := c.try(t.Context(), "apply_changes", nil); !strings.Contains(failure, "unknown tool") {
		t.Errorf("without --allow-apply: %q", failure)
	}
	c.refuses("discard_changes", "reset_workspace", nil)
	if r := c.call("discard_changes", nil); r.Count != 3 {
		t.Errorf("%+v", r)
	}
	if r := c.call("read_command", args{"wait_ms": untilItEnds}); r.Status != nsjail.Canceled {
		t.Errorf("%+v", r)
	}
	c.prints("old\n", "cat * /box/kept")
	c.call("reset_workspace", nil)
	wantFile(t, dir, "old\n")
}

func TestChangesAreAppliedWithTheOperatorsLeave(t *testing.T) {
	c, dir := connectToProject(t, "--allow-apply")
	c.run("echo new >file; mkdir -p .git/hooks; touch .git/hooks/pre-commit")
	c.refuses("nothing was applied", "apply_changes", nil)
	wantFile(t, dir, "old\n")
	c.run("rm -r .git")
	if r := c.call("apply_changes", nil); r.Paths != "modified file\n" {
		t.Errorf("%+v", r)
	}
	wantFile(t, dir, "new\n")
	if r := c.call("list_changes", nil); r.Count != 0 {
		t.Errorf("%+v", r)
	}
}

func TestChangesOutlastIdlenessAndTheServer(t *testing.T) {
	harness.Need(t, "git")
	patches := filepath.Join(t.TempDir(), "patches")
	c, dir := connectToProject(t, "--idle", "100ms", "--save-changes", patches)
	c.startUntil("ready", "echo new >file; echo ready; sleep 1000")
	harness.Eventually(t, "the workspace is idle", func() bool { return strings.Contains(c.log.String(), "kept for its changes") })
	c.prints("new\n", "cat file; "+untilNoSleeper)
	harness.NoError(t, c.session.Close())
	saved, err := filepath.Glob(patches + "/*")
	if len(saved) != 1 || !strings.Contains(c.log.String(), saved[0]) {
		t.Fatalf("found %q, %v: %s", saved, err, &c.log)
	}
	wantFile(t, dir, "old\n")
	harness.WantOutput(t, harness.Finish(t, exec.Command("git", "-C", dir, "apply", saved[0])), "")
	wantFile(t, dir, "new\n")
}

func TestAConflictLosesNeitherSide(t *testing.T) {
	patches := t.TempDir()
	c, dir := connectToProject(t, "--allow-apply", "--save-changes", patches)
	c.run("echo model >file")
	harness.WriteFile(t, dir, "file", "user\n")
	c.refuses("changed on the host", "apply_changes", nil)
	if r := c.call("list_changes", nil); !strings.Contains(r.Diff, "+model") || !strings.Contains(r.Conflict, "file") {
		t.Errorf("%+v", r)
	}
	harness.NoError(t, c.session.Close())
	if saved, err := filepath.Glob(patches + "/*"); len(saved) != 1 || !strings.Contains(harness.ReadFile(t, saved[0]), "+model") {
		t.Errorf("found %q, %v: %s", saved, err, &c.log)
	}
	wantFile(t, dir, "user\n")
}

func TestNoPatchIsPromisedForSeveralGrants(t *testing.T) {
	c, _ := connectToProject(t, "--cow", t.TempDir())
	if got := c.session.InitializeResult().Instructions; strings.Contains(got, "patch") || !strings.Contains(got, "are lost") {
		t.Errorf("the instructions are: %s", got)
	}
}
