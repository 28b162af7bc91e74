package workspaces_test

import (
	"context"
	"errors"
	"io"
	"math"
	"os"
	"os/exec"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

// readAll returns all that is left for a reader, and how much it was told that it had missed.
func readAll(t *testing.T, reader *nsjail.Output) (text string, dropped int64) {
	t.Helper()
	defer reader.Close()
	var all []byte
	for {
		chunk, err := reader.Next(t.Context())
		if errors.Is(err, io.EOF) {
			return string(all), dropped
		}
		harness.NoError(t, err)
		all, dropped = append(all, chunk.Data...), dropped+chunk.Dropped
	}
}

// flood prints 2 MB, far more than is kept.
var flood = []string{"seq", "300000"}

func floodText(t *testing.T) string {
	t.Helper()
	return harness.Finish(t, exec.Command(flood[0], flood[1:]...)).Stdout
}

func TestL6WithNoReaderOnlyRecentOutputIsKept(t *testing.T) {
	job, all := start(t, plain(t), nsjail.Command{Args: flood}), floodText(t)
	result := wait(t, job, "ok")
	text, dropped := readAll(t, job.Attach(0))
	if len(text) < 200<<10 || len(text) > 256<<10 || text != all[dropped:] || string(result.Stdout) != text {
		t.Errorf("of %d bytes, %d were dropped, %d read and %d in the result", len(all), dropped, len(text), len(result.Stdout))
	}
}

func TestAnAttachedReaderLosesNothing(t *testing.T) {
	w := plain(t)
	job := start(t, w, nsjail.Command{Args: flood, KeepOutput: true})
	harness.Eventually(t, "a full backlog", func() bool {
		return output(t, w, "grep -l '(seq) S' /proc/[0-9]*/stat || true") != ""
	})
	if text, dropped := readAll(t, job.Attach(0)); text != floodText(t) || dropped != 0 {
		t.Errorf("read %d bytes, and %d were dropped", len(text), dropped)
	}
	wait(t, job, "ok")
}

func TestL1AReaderThatStallsHoldsUpNoEnd(t *testing.T) {
	w := plain(t)
	job := start(t, w, nsjail.Command{Args: []string{"yes"}, KeepOutput: true, Timeout: harness.Scaled(200)})
	if held := len(wait(t, job, "wall_time_limit").Stdout); held > 512<<10 {
		t.Errorf("%d bytes are held for the reader", held)
	}
	job = start(t, w, nsjail.Command{Args: flood, KeepOutput: true})
	reader := job.Attach(0)
	harness.NoError(t, reader.Close())
	wait(t, job, "ok")
	_, err := reader.Next(t.Context())
	wantError(t, "a closed reader", err, os.ErrClosed)
}

func TestAReaderStartsAtAnOffset(t *testing.T) {
	job := startReady(t, plain(t), "echo ready; read _; echo later >&2")
	fromNow := job.Attach(math.MaxInt64)
	defer fromNow.Close()
	canceled, cancel := context.WithCancel(t.Context())
	go cancel()
	_, err := fromNow.Next(canceled)
	wantError(t, "Next", err, context.Canceled)
	_, err = job.Wait(canceled)
	wantError(t, "Wait", err, context.Canceled)

	harness.NoError(t, job.CloseStdin())
	if chunk, err := fromNow.Next(t.Context()); err != nil || !chunk.Stderr || chunk.Offset != 6 || string(chunk.Data) != "later\n" {
		t.Errorf("got %+v and %v", chunk, err)
	}
	if text, _ := readAll(t, job.Attach(3)); text != "dy\nlater\n" {
		t.Errorf("from offset 3: %q", text)
	}
}

func TestV5AnOutputLimitIsForEachStreamOfACommand(t *testing.T) {
	w := open(t, nsjail.Config{}, nsjail.WorkspaceOptions{Limits: nsjail.Limits{Output: 4}})
	wantOutput(t, w, "printf 1234; printf 1234 >&2", "1234")
	for _, script := range []string{"printf 12345 >&2", "printf 12345 >&2; sleep 600"} {
		if result := wait(t, start(t, w, shell(script)), "output_limit"); string(result.Stderr) != "1234" || result.Stream != "stderr" {
			t.Errorf("%s: got %q on %q", script, result.Stderr, result.Stream)
		}
	}
}
