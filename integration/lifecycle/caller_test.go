package lifecycle_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

func TestL7CallersStateDoesNotReachTheProgram(t *testing.T) {
	tracker, jail, cat := harness.NewTracker(t), harness.Binary(t, "jail"), harness.Need(t, "cat")
	input, content := filepath.Join(t.TempDir(), "input"), strings.Repeat("0123456789abcde\n", 4096)
	if err := os.WriteFile(input, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	// The program is cat itself, since a shell would reset its signals.
	inherited := regexp.MustCompile(`(?m)^(Umask:|SigBlk:|SigIgn:|Max ).*\n`)
	observe := func(t *testing.T, cmd *exec.Cmd, copies int) string {
		t.Helper()
		stdin, err := os.Open(input)
		if err != nil {
			t.Fatal(err)
		}
		defer stdin.Close()
		cmd.Stdin, cmd.Args = stdin, append(cmd.Args, "/proc/self/status", "/proc/self/limits", "-")
		outcome := harness.Finish(t, cmd)
		if outcome.Exit != 0 || strings.Count(outcome.Stdout, content) != copies {
			t.Fatalf("exit status %d after %d bytes: %s", outcome.Exit, len(outcome.Stdout), outcome.Stderr)
		}
		return strings.Join(inherited.FindAllString(outcome.Stdout, -1), "")
	}
	outside := func(t *testing.T, state string) string { return observe(t, commandInState(t, state, cat), 1) }
	inside := func(t *testing.T, state string) string {
		return observe(t, commandInState(t, state, jail, tracker.RunArgs("--in", input+":folder/input", "cat", "folder/input")...), 2)
	}
	soft := func(resource int, value uint64) string { return fmt.Sprintf("soft=%d,%d ", resource, value) }
	plainOutside, plainInside := outside(t, ""), inside(t, "")
	if !strings.Contains(plainInside, "Umask:\t0022\nSigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n") {
		t.Errorf("a program starts with:\n%s", plainInside)
	}
	for name, state := range map[string]string{
		"ignored signals": "ignore=1,2,3,10,13,14,15,20,21,22,24,25,40",
		"ignored SIGCHLD": "ignore=17",
		"blocked signals": "block=0xffffffffffffffff",
		"umask 0":         "umask=0",
		"umask 077":       "umask=0o077",
		"umask 777":       "umask=0o777",
		"stack":           soft(unix.RLIMIT_STACK, 256<<10),
		"open files":      soft(unix.RLIMIT_NOFILE, 20),
		"file size":       soft(unix.RLIMIT_FSIZE, 16<<10),
		"CPU and memory":  soft(unix.RLIMIT_CPU, 100) + soft(unix.RLIMIT_AS, 64<<30) + soft(unix.RLIMIT_DATA, 32<<30) + soft(unix.RLIMIT_MEMLOCK, 0),
		"core":            soft(unix.RLIMIT_CORE, 12345) + soft(unix.RLIMIT_MSGQUEUE, 0),
	} {
		t.Run(name, func(t *testing.T) {
			if outside(t, state) == plainOutside {
				t.Fatal("control: the state does not show outside either")
			}
			if got := inside(t, state); got != plainInside {
				t.Errorf("the program started with:\n%s\nwant:\n%s", got, plainInside)
			}
		})
	}
}

func TestL7ThreadSettingsAreReset(t *testing.T) {
	for _, c := range []struct{ state, file, outside, inside string }{
		{"personality=0x40000", "/proc/self/personality", "00040000\n", "00000000\n"},
		{"timerslack=5000000", "/proc/self/timerslack_ns", "5000000\n", "50000\n"},
	} {
		if outcome := harness.Finish(t, commandInState(t, c.state, harness.Need(t, "cat"), c.file)); outcome.Stdout != c.outside {
			t.Fatalf("control for %s: %+v", c.state, outcome)
		}
		if outcome := harness.Finish(t, commandInState(t, c.state, harness.Binary(t, "jail"), "run", "cat", c.file)); outcome.Stdout != c.inside {
			t.Errorf("%s: %+v", c.state, outcome)
		}
	}
}

func TestL7VerdictsHoldWithSignalsIgnoredAndBlocked(t *testing.T) {
	tracker := harness.NewTracker(t)
	for _, c := range []struct {
		args []string
		exit int
	}{
		{[]string{"sh", "-c", "sleep 0 & wait $!; exit $((7 + $?))"}, 7},
		{[]string{"sh", "-c", "kill -TERM $$"}, 143},
		{[]string{"--timeout", "50ms", "sleep", "60"}, 137},
	} {
		cmd := commandInState(t, "ignore=13,14,15,17 block=0xffffffffffffffff", harness.Binary(t, "jail"), tracker.RunArgs(c.args...)...)
		if outcome := harness.Finish(t, cmd); outcome.Exit != c.exit {
			t.Errorf("%q: %+v, want exit status %d", c.args, outcome, c.exit)
		}
	}
}

// usesEveryStream exits with 7 only if all three work.
const usesEveryStream = "cat && echo out && echo err >&2 && exit 7"

func TestL7ClosedStreams(t *testing.T) {
	tracker, sh := harness.NewTracker(t), harness.Need(t, "sh")
	for _, state := range []string{"close=0", "close=1", "close=2", "close=0,1,2"} {
		if outcome := harness.Finish(t, commandInState(t, state, sh, "-c", usesEveryStream)); outcome.Exit == 7 {
			t.Errorf("control: %s does not show outside either", state)
		}
		report := filepath.Join(t.TempDir(), "report")
		outcome := harness.Finish(t, commandInState(t, state, harness.Binary(t, "jail"), tracker.RunArgs("--report", report, "sh", "-c", usesEveryStream)...))
		if got := harness.ReadReport(t, report); outcome.Exit != 7 || got.Status != nsjail.NonzeroExit {
			t.Errorf("%s: %s, %+v", state, got.Status, outcome)
		}
	}
}

// Go reopens streams that are closed at its start, but a daemon closes them later,
// and the library's own descriptors then take their numbers.
func TestL7EmbedderClosesItsStreams(t *testing.T) {
	config, ok := embedded()
	if !ok {
		cmd := embedder(t, harness.NewTracker(t))
		log, err := os.Create(filepath.Join(t.TempDir(), "log"))
		if err != nil {
			t.Fatal(err)
		}
		defer log.Close()
		cmd.ExtraFiles = []*os.File{log}
		harness.Finish(t, cmd)
		if got, _ := os.ReadFile(log.Name()); string(got) != strings.Repeat("nonzero_exit 7 \"inout\\n\" \"err\\n\" <nil>\n", 3) {
			t.Errorf("the embedder got:\n%s", got)
		}
		return
	}
	log := os.NewFile(3, "log")
	for fd := range 3 {
		unix.Close(fd)
		r, err := nsjail.Run(t.Context(), config, nsjail.Cmd{Args: []string{"sh", "-c", usesEveryStream}, Stdin: strings.NewReader("in")})
		fmt.Fprintf(log, "%s %d %q %q %v\n", r.Status, r.ExitCode, r.Stdout, r.Stderr, err)
	}
}
