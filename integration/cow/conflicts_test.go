package cow

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

func TestApplyRefusesWhatTheHostHasChanged(t *testing.T) {
	for name, c := range map[string]struct{ inside, outside, conflict string }{
		"both edit":                  {"echo 1 >> d/f", "echo 2 >> d/f", "d/f"},
		"an edit keeps its mtime":    {"echo 1 >> d/f", "touch -r d/f time; echo g > d/f; touch -r time d/f", "d/f"},
		"both add":                   {"echo 1 > d/new", "echo 2 > d/new", "d/new"},
		"deleted and edited":         {"rm d/f", "echo 2 >> d/f", "d/f"},
		"edited and deleted":         {"echo 1 >> d/f", "rm d/f", "d/f"},
		"edited in a deleted tree":   {"echo 1 >> d/f", "rm -r d", `"d"`},
		"added to a deleted tree":    {"rm -r d", "echo 2 > d/new", "d/new"},
		"a mode":                     {"echo 1 >> d/f", "chmod 600 d/f", "d/f"},
		"a directory is swapped":     {"echo 1 >> d/f", "mv d old; mv e d", "d/f"},
		"swapped and written to":     {"echo 1 >> d/f", "mv d old; mv e d; touch d/z", "d/f"},
		"renamed, beside a deletion": {"echo 1 >> d/f; rm e/f", "mv d/f d/g", "d/f"},
		"a directory is renamed":     {"touch d/new; rm e/f", "mv d moved", `"d"`},
		"replaced and deleted":       {"sed -i s/f/1/ d/f", "rm d/f", "d/f"},
		"replaced and swapped":       {"sed -i s/f/1/ d/f", "mv d old; mv e d; touch d/z", "d/f"},
		"swapped for an empty one":   {"sed -i s/f/1/ d/f", "mv d old; mkdir d", "d/f"},
		"renamed and deleted":        {"mv d/f d/g", "rm d/f", "d/g"},
		"a directory is a link":      {"echo 1 >> d/f", "rm -r d; ln -s e d", `"d"`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := project(t, "mkdir d e; echo f > d/f; echo e > e/f")
			sandbox := changed(t, dir, "echo unrelated > a; "+c.inside)
			onHost(t, dir, c.outside)
			wantRefusal(t, sandbox, dir, nsjail.ErrConflict, c.conflict)
		})
	}
}

func TestTheHostChangesBeforeTheProgramToo(t *testing.T) {
	for name, c := range map[string]struct {
		before, inside, after string
		want                  error
	}{
		"a new directory is deleted": {"mkdir n", "echo 1 > n/out", "rm -r n", nsjail.ErrConflict},
		"a new file is deleted":      {"echo 1 > d/n", "echo 2 >> d/n", "rm d/n", nsjail.ErrConflict},
		"a build after cleaning":     {"rm -r d", "mkdir d; echo 1 > d/f; echo 1 > d/other", "true", nil},
		"a directory is copied":      {"cp -a d n", "echo 1 > n/out", "true", nil},
		"a directory is made again":  {"rm -r d; mkdir x d", "echo 1 > d/out", "true", nil},
		"an editor saves":            {"touch top d/saved", "echo 1 >> d/f", "true", nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := project(t, "mkdir d; echo f > d/f")
			sandbox := harness.NewSandbox(t, cowConfig(dir))
			onHost(t, dir, c.before)
			inWork(t, sandbox, c.inside)
			onHost(t, dir, c.after)
			if _, err := sandbox.Apply(t.Context()); !errors.Is(err, c.want) {
				t.Errorf("got the error %v, want %v", err, c.want)
			}
		})
	}
}

func TestAPatchHoldsWhatWasWrittenInADeletedDirectory(t *testing.T) {
	dir := project(t, "mkdir d")
	sandbox := changed(t, dir, "echo work > d/out")
	onHost(t, dir, "rm -r d")
	var patch strings.Builder
	if err := sandbox.Diff(t.Context(), &patch); !errors.Is(err, nsjail.ErrConflict) || !strings.Contains(patch.String(), "+work\n") {
		t.Errorf("got %q and %v", patch.String(), err)
	}
}

func TestAPatchUndoesNothingOfTheHosts(t *testing.T) {
	harness.Need(t, "git")
	dir := project(t, "mkdir d; echo 1 | tee both mine d/f > /dev/null")
	sandbox := changed(t, dir, "echo inside | tee both mine; rm -r d")
	onHost(t, dir, "echo outside | tee both d/new")
	var patch strings.Builder
	if err := sandbox.Diff(t.Context(), &patch); !errors.Is(err, nsjail.ErrConflict) {
		t.Errorf("got %v", err)
	}
	onHost(t, dir, "git apply "+harness.WriteFile(t, t.TempDir(), "patch", patch.String()))
	wantTree(t, treeOf(t, dir), treeOf(t, project(t, "mkdir d; echo outside | tee both d/new; echo inside | tee both.sandbox mine")))
}

// git removes every file of a patch before it writes any, so one that it cannot write would cost the user z.
func TestAPatchPutsAsideWhatGitCouldNotWrite(t *testing.T) {
	harness.Need(t, "git")
	for name, c := range map[string]struct {
		before, inside, outside, after string
		want                           error
	}{
		"a directory that git empties": {"mkdir -p d/e; touch d/e/f", "rm -r d; echo 1 > d", "", "echo 1 > d", nil},
		"an empty directory":           {"mkdir d", "rmdir d; echo 1 > d", "", "echo 1 > d", nil},
		"an empty one within":          {"mkdir -p d/empty; touch d/f", "rm -r d; ln -s z d", "", "mkdir -p d/empty; ln -s z d.sandbox", nsjail.ErrConflict},
		"a repository within":          {"mkdir -p d/.git; touch d/.git/f", "rm -r d; echo 1 > d", "", "mkdir -p d/.git; touch d/.git/f; echo 1 > d.sandbox", nsjail.ErrConflict},
		"a FIFO within":                {"mkdir d; mkfifo d/f", "rm -r d; echo 1 > d", "", "mkdir d; mkfifo d/f; echo 1 > d.sandbox", nsjail.ErrConflict},
		"a FIFO":                       {"mkfifo f", "rm f; echo 1 > f", "", "mkfifo f; echo 1 > f.sandbox", nsjail.ErrConflict},
		"a conflict within":            {"mkdir d; touch d/f", "rm -r d; echo 1 > d", "echo 2 > d/f", "mkdir d; echo 2 > d/f; echo 1 > d.sandbox", nsjail.ErrConflict},
		"the host's file":              {"", "mkdir -p x/d; echo 1 > x/d/f", "echo 2 > x", "mkdir -p x.sandbox/d; echo 1 > x.sandbox/d/f; echo 2 > x", nsjail.ErrConflict},
		"two conflicts":                {"touch a a.sandbox", "echo 1 > a; echo 3 > a.sandbox", "echo 2 | tee a a.sandbox", "echo 2 | tee a a.sandbox; echo 1 > a.sandbox.sandbox; echo 3 > a.sandbox.sandbox.sandbox", nsjail.ErrConflict},
		"the longest name":             {"", "echo 1 > $(printf %0255d 0)", "echo 2 > $(printf %0255d 0)", "echo 2 > $(printf %0255d 0); echo 1 > $(printf %0247d 0).sandbox", nsjail.ErrConflict},
		"an earlier conflict":          {"touch a a.sandbox", "echo 1 > a", "echo 2 > a", "echo 2 > a; touch a.sandbox; echo 1 > a.sandbox.sandbox", nsjail.ErrConflict},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := project(t, "echo old > z; "+c.before)
			sandbox := changed(t, dir, "echo new > z; "+c.inside)
			onHost(t, dir, c.outside)
			var patch strings.Builder
			if err := sandbox.Diff(t.Context(), &patch); !errors.Is(err, c.want) {
				t.Errorf("got the error %v, want %v", err, c.want)
			}
			onHost(t, dir, "git apply "+harness.WriteFile(t, t.TempDir(), "patch", patch.String()))
			wantTree(t, treeOf(t, dir), treeOf(t, project(t, "echo new > z; "+c.after)))
		})
	}
}

func TestApplyKeepsTheHostsOtherChanges(t *testing.T) {
	dir := project(t, "mkdir d; echo 1 > d/f; echo 2 > d/g; echo 3 > d/h; echo 4 > d/i")
	sandbox := changed(t, dir, "echo mine > d/f; mv d/g d/moved; echo same > d/same")
	onHost(t, dir, "echo theirs > d/h; echo new > d/new; rm d/i; echo same > d/same; touch top")
	apply(t, sandbox)
	wantTree(t, treeOf(t, dir), treeOf(t, project(t, "touch top; mkdir d; cd d; echo mine > f; echo 2 > moved; echo theirs > h; echo new > new; echo same > same")))
}

// Nothing scans a workspace before Apply, so only what was read ahead can tell these cases apart.
func TestTheHostsChangesAreFoundWithoutAnEarlierScan(t *testing.T) {
	for name, c := range map[string]struct {
		outside string
		want    error
	}{
		"deleted":     {"rm d/f", nsjail.ErrConflict},
		"swapped":     {"mv d old; mv e d; touch d/z", nsjail.ErrConflict},
		"other files": {"touch top d/new; rm d/g", nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := project(t, "mkdir d e; echo f > d/f; echo g > d/g; echo e > e/f")
			awaitListing := watchForListing(t, dir+"/d")
			w, err := nsjail.NewWorkspace(t.Context(), cowConfig(dir), nsjail.WorkspaceOptions{})
			harness.NoError(t, err)
			defer w.Close()
			awaitListing()
			harness.NoError(t, w.WriteFile("/work/d/f", strings.NewReader("mine\n"), 0o644))
			onHost(t, dir, c.outside)
			if _, err := w.Apply(t.Context()); !errors.Is(err, c.want) {
				t.Errorf("got the error %v, want %v", err, c.want)
			}
		})
	}
}

// watchForListing returns a function that waits until dir has been opened and closed again.
func watchForListing(t *testing.T, dir string) (await func()) {
	t.Helper()
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	harness.NoError(t, err)
	events := os.NewFile(uintptr(fd), "inotify")
	t.Cleanup(func() { events.Close() })
	_, err = unix.InotifyAddWatch(fd, dir, unix.IN_CLOSE_NOWRITE)
	harness.NoError(t, err)
	return func() {
		harness.NoError(t, events.SetReadDeadline(time.Now().Add(time.Minute)))
		_, err := events.Read(make([]byte, 4096))
		harness.NoError(t, err)
	}
}
