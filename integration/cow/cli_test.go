package cow

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
)

func runIn(t *testing.T, dir string, args ...string) harness.Outcome {
	t.Helper()
	cmd := harness.Command(t, slices.Concat([]string{"run", "--cow", ".", "--workdir", dir}, args)...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "TMPDIR="+t.TempDir())
	return harness.Finish(t, cmd)
}

func TestSummaryAndResultObject(t *testing.T) {
	dir := project(t, "touch old gone")
	const script = `echo 1 > old; rm gone; touch a b "$(printf 'c\033\377')" d e`
	harness.WantMessage(t, runIn(t, dir, "sh", "-c", script), 0, `added a, b, $'c\033\377' and 2 more; modified old; deleted gone; discarded`)
	harness.WantMessage(t, runIn(t, dir, "true"), 0, "no changes")
	if got := runIn(t, dir, "--json", "true"); !strings.Contains(got.Stdout, `"changes":[]`) {
		t.Errorf("got %s", got.Stdout)
	}
	report, _ := harness.RunJSON(t, "--cow", dir+":/box", "sh", "-c", script)
	if len(report.Changes) != 7 || string(report.Changes[2].PathBase64) != "c\033\377" || report.Changes[0].Dir != dir {
		t.Errorf("got %+v", report.Changes)
	}
}

func TestApplyOnlyAfterSuccess(t *testing.T) {
	harness.Need(t, "git")
	dir, patch := project(t, "echo 1 > f"), filepath.Join(t.TempDir(), "patch")
	harness.WantMessage(t, runIn(t, dir, "--apply", "--diff", patch, "sh", "-c", "echo 2 >> f; exit 3"), 3, "not applied, since the status is nonzero_exit")
	harness.WantMessage(t, runIn(t, dir, "--diff", "inside.patch", "sh", "-c", "echo 0 >> f"), 0, "modified f; not applied")
	onHost(t, dir, "git apply "+patch)
	harness.WantMessage(t, runIn(t, dir, "--apply", "sh", "-c", "echo 3 >> f"), 0, "modified f; applied")
	if got := harness.ReadFile(t, dir+"/f"); got != "1\n2\n3\n" {
		t.Errorf("got %q", got)
	}
}

func TestRefusedChangesAreSaved(t *testing.T) {
	harness.Need(t, "git")
	dir := project(t, "mkdir -p .git/hooks")
	const script = "echo work > f; echo x > .git/hooks/pre-commit"
	got := runIn(t, dir, "--apply", "sh", "-c", script)
	saved := regexp.MustCompile(`(?s)leaves out what lies in .git.*the changes are saved in (\S+).*add --allow-sensitive`).FindStringSubmatch(got.Stderr)
	if got.Exit != 125 || saved == nil || !strings.Contains(got.Stderr, "run code on the host later: .git/hooks/pre-commit") {
		t.Fatalf("got %+v", got)
	}
	if got := onHost(t, dir, "ls; git apply "+saved[1]+"; cat f; ls .git/hooks"); got != "work\n" {
		t.Errorf("got %q", got)
	}
	if got := runIn(t, dir, "--apply", "--allow-sensitive", "sh", "-c", script); got.Exit != 0 || onHost(t, dir, "ls .git/hooks") != "pre-commit\n" {
		t.Errorf("got %+v", got)
	}
}

func TestPatchForAPartOfARepositoryHasItsCommand(t *testing.T) {
	harness.Need(t, "git")
	dir := project(t, "git init -q; mkdir 'a b'") + "/a b"
	got := runIn(t, dir, "--apply", "--out", "missing", "sh", "-c", "echo work > f")
	command := regexp.MustCompile(`so use: (.*)`).FindStringSubmatch(got.Stderr)
	if got.Exit != 125 || command == nil || onHost(t, dir, "ls; (cd /; "+command[1]+"); cat f") != "work\n" {
		t.Errorf("got %+v", got)
	}
}

func TestOnlyAPatchIsReplacedAndOnlyByAnother(t *testing.T) {
	dir := project(t, "echo 'echo mine' > fix.sh")
	harness.WantMessage(t, runIn(t, dir, "--diff", dir+"/fix.sh", "true"), 125, "fix.sh", "overwrite")
	patch := t.TempDir() + "/patch"
	runIn(t, dir, "--diff", patch, "sh", "-c", "seq 1000 > long")
	runIn(t, dir, "--diff", patch, "no-such-program")
	if got := onHost(t, dir, "cat fix.sh; tail -n 1 "+patch); got != "echo mine\n+1000\n" {
		t.Errorf("got %q", got)
	}
	runIn(t, dir, "--diff", patch, "sh", "-c", "echo 1 > short")
	if got := harness.ReadFile(t, patch); !strings.HasSuffix(got, "\n+1\n") || strings.Contains(got, "long") {
		t.Errorf("got %q", got)
	}
}

func TestAPatchCanShareAFileWithJailsMessages(t *testing.T) {
	dir := project(t, "")
	for _, name := range []string{"/dev/stdout", "/proc/self/fd/2"} {
		got := onHost(t, t.TempDir(), harness.Binary(t, "jail")+" run --cow "+dir+":/w --diff "+name+" sh -c 'echo 1 | tee /w/f' >log 2>&1; cat log")
		if !strings.HasPrefix(got, "1\ndiff --git a/f b/f\n") || !strings.Contains(got, "\n+1\njail: added f") {
			t.Errorf("%s gave %q", name, got)
		}
	}
}

func TestAPatchInTheGrantLeavesItselfOut(t *testing.T) {
	harness.Need(t, "git")
	dir := project(t, "")
	got := runIn(t, dir, "--diff", dir+"/patch", "sh", "-c", "rm patch; echo work > f")
	if got.Exit != 0 || onHost(t, dir, "git apply patch; cat f") != "work\n" {
		t.Errorf("got %+v", got)
	}
	dir = project(t, "mkdir out; touch out/f z")
	got = runIn(t, dir, "--diff", dir+"/out/patch", "sh", "-c", "rm -r out; echo 1 > out; echo 2 > z")
	if !strings.Contains(got.Stderr, `git cannot remove "out"`) || onHost(t, dir, "git apply out/patch; cat out.sandbox z") != "1\n2\n" {
		t.Errorf("got %+v", got)
	}
}

func TestAPatchStaysWhereTheProgramHasMadeADirectory(t *testing.T) {
	harness.Need(t, "git")
	dir := project(t, "touch z")
	got := runIn(t, dir, "--diff", dir+"/out", "sh", "-c", "rm out; mkdir out; echo 1 > out/f; echo 2 > z")
	if !strings.Contains(got.Stderr, `git cannot remove "out"`) || onHost(t, dir, "git apply out; cat out.sandbox/f z") != "1\n2\n" {
		t.Errorf("got %+v", got)
	}
}

func TestWrittenDataIsBounded(t *testing.T) {
	got := runIn(t, project(t, ""), "--disk", "1m", "sh", "-c", "head -c 2000000 /dev/zero > big")
	if got.Exit != 1 || !strings.Contains(got.Stderr, "No space left") || !strings.Contains(got.Stderr, "--disk 64m") {
		t.Errorf("got %+v", got)
	}
}

func TestProfileAndExec(t *testing.T) {
	dir := project(t, "mkdir work")
	profile := harness.WriteFile(t, dir, "try.toml", "version = 1\ncow = [\"./work:/work\"]\n")
	harness.WantMessage(t, harness.Jail(t, "run", "--profile", profile, "touch", "/work/a"), 0, "added a; discarded")
	harness.WantMessage(t, harness.Jail(t, "exec", "--profile", profile, "--apply", "--lang", "bash", "-c", "touch /work/b"), 0, "added b; applied")
	if got := onHost(t, dir, "ls work"); got != "b\n" {
		t.Errorf("got %q", got)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	dir := project(t, "mkdir a a/in b; touch file")
	for words, args := range map[string][]string{
		"add --cow DIR":           {"--apply"},
		"not a directory":         {"--cow", dir + "/file"},
		"give --cow once":         {"--cow", dir + "/a", "--cow", dir + "/b", "--diff", dir + "/patch"},
		"lies in another":         {"--cow", dir + "/a:/x", "--cow", dir + "/a/in:/y"},
		"forge it through":        {"--cow", dir, "--apply", "--report", dir + "/report"},
		"is sensitive":            {"--cow", "/etc"},
		"cannot be made writable": {"--writable-root"},
	} {
		harness.WantMessage(t, harness.Jail(t, slices.Concat([]string{"run"}, args, []string{"true"})...), 125, words)
	}
	words := "is mounted at"
	if os.Geteuid() != 0 {
		words = "only files of that user"
	}
	harness.WantMessage(t, harness.Jail(t, "run", "--allow-sensitive", "--cow", "/dev:/x", "true"), 125, words)
}

func TestDoctorKnowsWhetherOverlaysWork(t *testing.T) {
	want := `ok +copy-on-write`
	if harness.KernelLacksOverlays() {
		want = `warn +copy-on-write.*extended attributes`
		harness.WantMessage(t, harness.Jail(t, "run", "--cow", t.TempDir(), "true"), 125, "extended attributes", "6.6 as an ordinary user")
	}
	if got := harness.Jail(t, "doctor"); !regexp.MustCompile(want).MatchString(got.Stdout) {
		t.Errorf("got %s", got.Stdout)
	}
}
