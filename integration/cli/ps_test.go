package cli_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

type psEntry struct {
	ID          int               `json:"id"`
	Command     []string          `json:"command"`
	Labels      map[string]string `json:"labels"`
	WallTimeMS  int64             `json:"wall_time_ms"`
	CPUTimeMS   int64             `json:"cpu_time_ms"`
	MemoryBytes int64             `json:"memory_bytes"`
}

func ps(t *testing.T, tracker *harness.Tracker, flags ...string) (entries []psEntry) {
	t.Helper()
	outcome := harness.Jail(t, append([]string{"ps", "--json", "--label", tracker.Label()}, flags...)...)
	if outcome.Exit != 0 {
		t.Fatalf("jail ps: %+v", outcome)
	}
	for line := range strings.Lines(outcome.Stdout) {
		var entry psEntry
		if err := json.Unmarshal([]byte(line), &entry); err != nil {
			t.Fatalf("jail ps printed %q: %v", line, err)
		}
		entries = append(entries, entry)
	}
	return entries
}

func TestPsListsLiveRuns(t *testing.T) {
	tracker, began := harness.NewTracker(t), time.Now()
	if entries := ps(t, tracker); len(entries) != 0 {
		t.Fatalf("before any run: %+v", entries)
	}
	// Its orphan is a child of the init too, and must not be taken for the program.
	script := "head -c 8000000 /dev/zero >/box/held; " + harness.StubbornScript
	first := tracker.Start(script, "--label", "job=a=b, ü", "--label", "empty=")
	second := tracker.Start("echo ready; read line; exit 0 # \x1b[2J", "--label", "job=other")
	entries := ps(t, tracker)
	if len(entries) != 2 {
		t.Fatalf("got %+v", entries)
	}
	e := entries[0]
	if !slices.Equal(e.Command, []string{"sh", "-c", script}) || !slices.Contains(tracker.Programs(), e.ID) ||
		!maps.Equal(e.Labels, map[string]string{"tracker": tracker.Name, "job": "a=b, ü", "empty": ""}) {
		t.Errorf("the older run: %+v", e)
	}
	if e.MemoryBytes < 7<<20 || entries[1].MemoryBytes > 4<<20 || e.CPUTimeMS < 1 ||
		e.WallTimeMS < entries[1].WallTimeMS || e.WallTimeMS < 1 || e.WallTimeMS > time.Since(began).Milliseconds()+1 {
		t.Errorf("the figures after %v: %+v", time.Since(began), entries)
	}
	if got := ps(t, tracker, "--label", "job=other"); len(got) != 1 || got[0].ID != entries[1].ID {
		t.Errorf("by label: %+v", got)
	}
	if got := ps(t, tracker, "--label", "job=a"); len(got) != 0 {
		t.Errorf("by part of a label: %+v", got)
	}
	table := harness.Jail(t, "ps", "--label", tracker.Label()).Stdout
	rows := strings.Split(strings.TrimSpace(table), "\n")
	if len(rows) != 3 || !strings.HasPrefix(rows[0], "ID") || !strings.HasPrefix(rows[1], fmt.Sprint(e.ID, " ")) ||
		!strings.Contains(rows[1], "job=a=b, ü") || !strings.Contains(rows[2], `\x1b[2J`) || strings.Contains(table, "\x1b") {
		t.Errorf("the table: %q", table)
	}
	first.Finish()
	second.Finish()
	if entries := ps(t, tracker); len(entries) != 0 {
		t.Errorf("after the runs: %+v", entries)
	}
}

func TestPsAndKillSeeOnlyBusySandboxesOfAPool(t *testing.T) {
	tracker := harness.NewTracker(t)
	pool, err := nsjail.NewPool(tracker.Config(), 2)
	if err != nil {
		t.Fatal(err)
	}
	defer pool.Close()
	for range 3 { // the third is on a sandbox whose last run was killed
		harness.Eventually(t, "idle sandboxes are not listed", func() bool { return len(ps(t, tracker)) == 0 })
		process, err := pool.Start(t.Context(), nsjail.Cmd{Args: []string{"sleep", "600"}})
		if err != nil {
			t.Fatal(err)
		}
		if entries := ps(t, tracker); len(entries) != 1 || !slices.Equal(entries[0].Command, []string{"sleep", "600"}) {
			t.Fatalf("with one run: %+v", entries)
		}
		if outcome := harness.Jail(t, "kill", "--label", tracker.Label()); outcome.Exit != 0 || strings.Count(outcome.Stdout, "\n") != 1 {
			t.Errorf("jail kill: %+v", outcome)
		}
		if result, err := process.Wait(); err != nil || result.Status != nsjail.Canceled || result.PidsLimitHit {
			t.Errorf("the killed run: %+v, %v", result, err)
		}
	}
	if result, err := pool.Run(t.Context(), nsjail.Cmd{Args: []string{"sh", "-c", "true | true"}}); err != nil || result.Status != nsjail.OK {
		t.Errorf("the next run: %+v, %v", result, err)
	}
}

func TestKillCancelsOnlyTheRunsNamed(t *testing.T) {
	tracker := harness.NewTracker(t)
	byID, spared := tracker.Start(harness.StubbornScript, "--pids", "unlimited"), tracker.Start(harness.StubbornScript, "--label", "batch=2")
	batch := []*harness.TrackedRun{tracker.Start(harness.StubbornScript, "--label", "batch=1"), tracker.Start(harness.StubbornScript, "--label", "batch=1")}
	entries := ps(t, tracker)
	if len(entries) != 4 {
		t.Fatalf("got %+v", entries)
	}
	id := strconv.Itoa(entries[0].ID)
	if outcome := harness.Jail(t, "kill", id); outcome.Exit != 0 || outcome.Stdout != id+"\n" {
		t.Errorf("by id: %+v", outcome)
	}
	byID.Expect(nsjail.Canceled, 137)
	if outcome := harness.Jail(t, "kill", "--label", tracker.Label(), "--label", "batch=1"); outcome.Exit != 0 ||
		outcome.Stdout != fmt.Sprintf("%d\n%d\n", entries[2].ID, entries[3].ID) {
		t.Errorf("by label: %+v", outcome)
	}
	for _, run := range batch {
		run.Expect(nsjail.Canceled, 137)
	}
	for name, args := range map[string][]string{
		"a process that is no run": {strconv.Itoa(spared.Process.Pid)},
		"an id with another label": {"--label", tracker.Label(), "--label", "batch=1", strconv.Itoa(entries[1].ID)},
		"no number":                {"--label", tracker.Label(), "nonsense"},
	} {
		if outcome := harness.Jail(t, append([]string{"kill"}, args...)...); outcome.Exit != 125 || !strings.Contains(outcome.Stderr, "jail ps") {
			t.Errorf("%s: %+v", name, outcome)
		}
	}
	spared.Finish()
}

func TestBadLabelsAreRefused(t *testing.T) {
	for _, label := range []string{"novalue", "=value", "a=b\nc", "a=\x1b[2J", "a=" + strings.Repeat("b", 300)} {
		outcome := harness.Jail(t, "run", "--label", label, "echo", "ran")
		if outcome.Exit != 125 || outcome.Stdout != "" || !strings.Contains(outcome.Stderr, "KEY=VALUE") || strings.Contains(outcome.Stderr, "\x1b") {
			t.Errorf("%q: %+v", label, outcome)
		}
	}
	var most []string
	for i := range 32 {
		most = append(most, "--label", fmt.Sprintf("k%02d=%s", i, strings.Repeat("v", 252)))
	}
	if outcome := harness.Jail(t, slices.Concat([]string{"run"}, most, []string{"true"})...); outcome.Exit != 0 {
		t.Errorf("the most and longest labels: %+v", outcome)
	}
}

func TestL4PruneRemovesOnlyDeadRuns(t *testing.T) {
	tracker := harness.NewTracker(t)
	var foreign []string
	for _, dir := range tracker.Dirs {
		for _, name := range []string{"other", "jail", "jail-1", "jail-1-backup01-1", "jail-1-0123abcd-x"} {
			foreign = append(foreign, filepath.Join(dir, name))
			if err := os.Mkdir(filepath.Join(dir, name), 0o755); err != nil {
				t.Fatal(err)
			}
		}
	}
	// A sandbox between two commands has an empty leaf, which only its lock protects.
	idle, err := nsjail.NewSandbox(t.Context(), tracker.Config())
	if err == nil {
		defer idle.Close()
		_, err = idle.Run(t.Context(), nsjail.Cmd{Args: []string{"true"}})
	}
	if err != nil {
		t.Fatal(err)
	}
	live := tracker.Start(harness.StubbornScript, "--label", "batch=1")
	kept := tracker.Cgroups()
	// Both start before either dies, or the second would clear the first away.
	dead := []*harness.TrackedRun{tracker.Start(harness.StubbornScript, "--label", "batch=1"), tracker.Start(harness.StubbornScript, "--label", "batch=2")}
	for _, run := range dead {
		harness.KillSupervisor(t, run.Cmd)
	}
	for i, flags := range [][]string{{"--label", "batch=1"}, nil} {
		if removed := tracker.Prune("--label", "batch=3"); len(removed) > 0 {
			t.Errorf("a label that no run had removed %q", removed)
		}
		var removed []string
		harness.Eventually(t, "a dead run is pruned", func() bool {
			removed = append(removed, tracker.Prune(flags...)...)
			return len(removed) >= len(tracker.Dirs)
		})
		own := fmt.Sprintf("/jail-%d-", dead[i].Process.Pid)
		if slices.ContainsFunc(removed, func(dir string) bool { return !strings.Contains(dir, own) }) {
			t.Errorf("prune %q removed %q, want only %s...", flags, removed, own)
		}
	}
	if left := tracker.Cgroups(); !slices.Equal(left, kept) {
		t.Errorf("left %q, want %q", left, kept)
	}
	live.Finish()
	for _, dir := range foreign {
		if err := os.Remove(dir); err != nil {
			t.Error(err)
		}
	}
}
