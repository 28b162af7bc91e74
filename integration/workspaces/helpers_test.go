// Package workspaces_test tests nsjail.Workspace on the real kernel.
package workspaces_test

import (
	"io"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

func TestMain(m *testing.M) { harness.Main(m) }

// open returns a workspace that is closed when the test ends.
func open(t *testing.T, config nsjail.Config, options nsjail.WorkspaceOptions) *nsjail.Workspace {
	t.Helper()
	w, err := nsjail.NewWorkspace(t.Context(), config, options)
	harness.NoError(t, err)
	t.Cleanup(func() { harness.NoError(t, w.Close()) })
	return w
}

func plain(t *testing.T) *nsjail.Workspace {
	t.Helper()
	return open(t, nsjail.Config{}, nsjail.WorkspaceOptions{})
}

func shell(script string) nsjail.Command { return nsjail.Command{Args: []string{"sh", "-c", script}} }

func start(t *testing.T, w *nsjail.Workspace, command nsjail.Command) *nsjail.Job {
	t.Helper()
	job, err := w.Start(t.Context(), command)
	harness.NoError(t, err)
	return job
}

// wait wants the job to end with a verdict such as "nonzero_exit 3".
func wait(t *testing.T, job *nsjail.Job, verdict string) nsjail.Result {
	t.Helper()
	result, err := job.Wait(t.Context())
	harness.NoError(t, err)
	harness.WantVerdict(t, result.Report(), verdict)
	return result
}

// output returns the stdout of a script that must succeed.
func output(t *testing.T, w *nsjail.Workspace, script string) string {
	t.Helper()
	return string(wait(t, start(t, w, shell(script)), "ok").Stdout)
}

func wantOutput(t *testing.T, w *nsjail.Workspace, script, want string) {
	t.Helper()
	if got := output(t, w, script); got != want {
		t.Errorf("%s printed %q, want %q", script, got, want)
	}
}

// awaitText reads the job's output until it holds text.
func awaitText(t *testing.T, job *nsjail.Job, text string) {
	t.Helper()
	reader := job.Attach(0)
	defer reader.Close()
	for seen := ""; !strings.Contains(seen, text); {
		chunk, err := reader.Next(t.Context())
		if err != nil {
			t.Fatalf("%v after %q, want %q", err, seen, text)
		}
		seen += string(chunk.Data)
	}
}

// startReady starts a script with no time limit, and waits for it to say "ready".
func startReady(t *testing.T, w *nsjail.Workspace, script string) *nsjail.Job {
	t.Helper()
	command := shell(script)
	command.Stdin, command.Timeout = true, nsjail.Unlimited
	job := start(t, w, command)
	awaitText(t, job, "ready")
	return job
}

// awaitSleepers waits until exactly n processes of the workspace run sleep.
func awaitSleepers(t *testing.T, w *nsjail.Workspace, n int) {
	t.Helper()
	harness.Eventually(t, "the right number of sleepers", func() bool {
		return strings.Count(output(t, w, "cat /proc/[0-9]*/comm || true"), "sleep\n") == n
	})
}

func readFile(t *testing.T, w *nsjail.Workspace, name string) string {
	t.Helper()
	file, err := w.Open(name)
	harness.NoError(t, err)
	defer file.Close()
	content, err := io.ReadAll(file)
	harness.NoError(t, err)
	return string(content)
}

func writeFile(t *testing.T, w *nsjail.Workspace, name, content string) {
	t.Helper()
	harness.NoError(t, w.WriteFile(name, strings.NewReader(content), 0o644))
}
