package cli_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

// denials runs a command with --explain, and returns the list in its result object.
func (d *desk) denials(args ...string) []nsjail.Denial {
	d.Helper()
	report := d.TempDir() + "/report"
	d.jail(append([]string{"run", "--explain", "--report", report}, args...)...)
	return harness.ReadReport(d.T, report).Explain
}

func TestExplainGrantsPaths(t *testing.T) {
	d, host := newDesk(t), newDesk(t).dir
	data := harness.WriteFile(t, host, "data/table", "rows\n")
	harness.NoError(t, os.Mkdir(host+"/results", 0o755))
	harness.WriteFile(t, d.dir, "notes/today", "noted\n")
	harness.WriteFile(t, d.dir, "unused", "")

	script := `ln -s "$0" link; cat link notes/today /nowhere/absent 2>/dev/null; echo >unused; echo kept >"$1/results/new"`
	command := d.paste(d.jail("run", "--explain", "sh", "-c", script, data, host), "rows\nnoted\n", "--ro "+data, "--rw "+host+"/results")
	if flags, _, _ := strings.Cut(command, " sh "); strings.Count(flags, " --") != 3 || harness.ReadFile(t, host+"/results/new") != "kept\n" {
		t.Errorf("want just three grants in %s", command)
	}
	d.paste(d.jail("run", "--explain", "--ro", host+"/data:/data", "sh", "-c", "echo more >/data/new"), "", "--rw '"+host+"/data:/data'")
	harness.WantMessage(t, d.jail("run", "--explain", "--", "sh", "-c", "test -e /nowhere/absent"), 1, "jail: ")
}

func TestExplainGrantsWhatIsNeverNamed(t *testing.T) {
	harness.SkipInVM(t)
	harness.Need(t, "python3")
	d := newDesk(t)
	for name, content := range map[string]string{
		"main.py": "import helper, pkg.m", "helper.py": "print('helped')", "pkg/__init__.py": "", "pkg/m.py": "print('packaged')",
		"diary.txt": "", "diary.py": "", "results/old": "",
	} {
		harness.WriteFile(t, d.dir, name, content)
	}
	command := d.paste(d.jail("run", "--explain", "--in", "main.py", "python3", "main.py"), "helped\npackaged\n", "(--in diary.txt)")
	if strings.Contains(command, "diary") || strings.Contains(command, "results") {
		t.Errorf("too much is copied by %s", command)
	}
	d.paste(d.jail("exec", "--explain", "main.py"), "helped\npackaged\n")
	d.paste(d.jail("run", "--explain", "python3", "-m", "pkg.m"), "packaged\n")
	d.paste(d.jail("run", "--explain", "sh", "-c", "echo 1 >results/new && echo written"), "written\n", "(--in results)")
	if got := d.denials("sh", "-c", "mkdir -p results/new; ls"); len(got) > 0 && got[0].Likely {
		t.Errorf("a program that has missed nothing: %+v", got)
	}
}

func TestExplainGrantsScratchSpaceTasksAndCalls(t *testing.T) {
	harness.SkipInVM(t)
	d := newDesk(t)
	d.paste(d.jail("run", "--explain", "sh", "-c", "trap 'rm /tmp/echo' EXIT; cp /bin/echo /tmp; /tmp/echo ran"), "ran\n", "a file in /tmp could not be executed")
	d.paste(d.jail("run", "--explain", "--tmpfs=/tmp:1m", "sh", "-c", "trap 'rm /tmp/f' EXIT; head -c 2M /dev/zero >/tmp/f"), "", "/tmp was full at 1 MiB")
	large := []string{"--disk", "20m", "--memory", "40m", "sh", "-c", "head -c 50M /dev/zero >f"}
	for _, flags := range [][]string{{"run"}, {"run", "--explain"}, {"run", "--save-profile", "large.toml"}} {
		d.paste(d.jail(append(flags, large...)...), "")
	}
	d.paste(d.jail("run", "--explain", "sh", "-c", "echo kept >/var/tmp/jail-hint && cat /var/tmp/jail-hint"), "kept\n", "(--tmpfs /var/tmp)")
	d.paste(d.jail("run", "--explain", "--pids", "1", "sh", "-c", "/bin/true && /bin/echo forked"), "forked\n", "(--pids 512)")
	d.paste(d.jail("run", "--explain", "--seccomp", "strict", "sh", "-c", "/bin/true && /bin/echo forked"), "forked\n", "(--seccomp default)")
}

func TestExplainGrantsTracing(t *testing.T) {
	harness.SkipInVM(t)
	harness.Need(t, "strace")
	d := newDesk(t)
	d.paste(d.jail("run", "--explain", "strace", "-o", "trace", "echo", "traced"), "traced\n", "(--seccomp debug)")
}

func TestExplainKeepsFirefoxFromTryingANamespace(t *testing.T) {
	harness.SkipInVM(t)
	d := newDesk(t)
	// The kernel refuses these flags together, so nothing happens even without the filter.
	probe := fmt.Sprintf(`syscall(%d, %d, 0) unless defined $ENV{MOZ_ASSUME_USER_NS}; print "$ENV{OWN}\n"`, unix.SYS_CLONE, unix.CLONE_NEWUSER|unix.CLONE_FS)
	run := []string{"--env", "OWN=ran", "sh", "-c", `cp "$0" firefox; ./firefox -e "$1"`, harness.Need(t, "perl"), probe}
	d.paste(d.jail(append([]string{"run", "--explain"}, run...)...), "ran\n", "(--env")
	d.paste(d.jail(append([]string{"run", "--explain", "--save-profile", "p.toml"}, run...)...), "ran\n")
}

func TestExplainGrantsConnections(t *testing.T) {
	harness.SkipInVM(t)
	harness.Need(t, "curl")
	d := newDesk(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "served") }))
	defer server.Close()
	address := server.Listener.Addr().String()
	d.paste(d.jail("run", "--explain", "curl", "-fsS", server.URL), "served", address+" could not be reached")
	d.paste(d.jail("run", "--explain", "--allow-host", "127.0.0.1:1", "curl", "-fsS", server.URL), "served", address+" could not be reached")
	direct := []string{"--allow-host", address, "curl", "--noproxy", "*", "-fsS", server.URL}
	d.paste(d.jail(append([]string{"run", "--explain"}, direct...)...), "served", "(--net relay)")
	d.paste(d.jail(append([]string{"run"}, direct...)...), "served", "never used the proxy")
	if got := d.denials(append([]string{"--net", "relay"}, direct...)...); len(got) > 0 && got[0].Likely {
		t.Errorf("a connection through a relay: %+v", got)
	}
	byName := strings.Replace(address, "127.0.0.1", "localhost", 1)
	d.paste(d.jail("run", "--explain", "--allow-host", byName, "curl", "-fsS", byName), "served", "--allow-host '"+address)
	if got := d.jail("run", "--allow-host", "*.example.test", "false"); got.Stderr != "" {
		t.Errorf("a wildcard can have no relay, but jail said %q", got.Stderr)
	}

	// With no grant, the query goes no further than the sandbox's own loopback.
	if got := d.denials("curl", "-fsS", "http://files.example.test/"); len(got) == 0 || !slices.Equal(got[0].Flags, []string{"--allow-host", "files.example.test"}) {
		t.Errorf("a name that was looked up: %+v", got)
	}
}

func TestExplainWorksForSourceCodeAndSavesAProfile(t *testing.T) {
	harness.SkipInVM(t)
	d := newDesk(t)
	data := harness.WriteFile(t, newDesk(t).dir, `a "table"`, "rows\n")
	harness.WriteFile(t, d.dir, "base.toml", "env.WORD = 'inherited'")
	harness.WriteFile(t, d.dir, "main.sh", `cp /bin/echo /tmp; cat "$1"; /tmp/echo $WORD; ! test -e /nowhere && test -e "$1"`)
	failed := d.jail("exec", "--save-profile", "saved", "--profile", "base.toml", "main.sh", "--", data)
	if command := d.paste(failed, "rows\ninherited\n"); !strings.HasSuffix(command, " exec --profile ./saved main.sh -- '"+data+"'") {
		t.Errorf("the command does not take its grants from the profile: %s", command)
	}
	d.paste(d.jail("run", "--save-profile", "tasks.toml", "--pids=1", "sh", "-c", "/bin/true && /bin/echo forked"), "forked\n")
	harness.WantMessage(t, d.jail("run", "--save-profile", "main.sh", "true"), 125, "main.sh", "overwrite")
	d.jail("run", "--save-profile", "tasks.toml", "no-such-program")
	if got := harness.ReadFile(t, d.dir+"/tasks.toml"); !strings.Contains(got, "pids") {
		t.Errorf("after a run that never started, the profile is %q", got)
	}
	harness.WantMessage(t, d.jail("run", "--rw", ".", "--save-profile", "forged.toml", "true"), 125, "--save-profile", "outside --rw")
	harness.WantMessage(t, d.jail("run", "--profile", "base.toml", "--save-profile", "base.toml", "true"), 125, "overwrite")
}

func TestExplainProposesNothingSensitive(t *testing.T) {
	d, home, other := newDesk(t), newDesk(t).dir, newDesk(t).dir
	d.env = append(d.env, "HOME="+home)
	harness.NoError(t, os.Symlink(home+"/.ssh/key", other+"/innocent"))
	harness.WriteFile(t, other, "deep/er/.aws/credentials", "")
	harness.WriteFile(t, d.dir, ".env", "")
	sensitive := []string{
		home, harness.WriteFile(t, home, ".ssh/key", ""), harness.WriteFile(t, home, ".bash_history", ""),
		harness.WriteFileMode(t, other, "token", "", 0o600), other + "/innocent", other + "/deep", ".env",
		harness.WriteFile(t, other, "machine-id", ""), filepath.Dir(harness.WriteFileMode(t, other, "keys/id_rsa", "", 0o600)),
		filepath.Dir(harness.WriteFileMode(t, other, "hidden/.key", "", 0o600)),
	}
	// These would be granted as their directory, if that were not a home.
	plain := []string{harness.WriteFile(t, home, "a", ""), harness.WriteFile(t, home, "b", ""), harness.WriteFile(t, home, "c", "")}
	listed := 0
	for _, denial := range d.denials(slices.Concat([]string{"--allow-sensitive", "cat"}, sensitive, plain)...) {
		switch {
		case slices.Contains(sensitive, strings.TrimPrefix(denial.Subject, "/box/")) && denial.Flags == nil && !denial.Likely:
		case slices.Contains(plain, denial.Subject) && slices.Equal(denial.Flags, []string{"--ro", denial.Subject}):
		case strings.HasPrefix(denial.Subject, "/etc/") || strings.HasPrefix(denial.Subject, "/usr/"):
			continue // cat's own
		default:
			t.Errorf("got %+v", denial)
		}
		listed++
	}
	if listed != len(sensitive)+len(plain) {
		t.Errorf("%d denials are listed, want %d", listed, len(sensitive)+len(plain))
	}
}

func TestExplainProposesNoWritingWhereProgramsAreFound(t *testing.T) {
	d, host := newDesk(t), newDesk(t).dir
	tool := harness.WriteFile(t, host, "go/bin/tool", "")
	d.env = append(d.env, "PATH="+host+"/go/bin/:"+os.Getenv("PATH"))
	for _, written := range []string{tool, host + "/go/bin/new", host + "/go/new"} {
		got := d.jail("run", "--explain", "--ro", host, "sh", "-c", `echo >>"$0"`, written)
		if !strings.Contains(got.Stderr, "programs are run from it") || strings.Contains(got.Stderr, "--rw") {
			t.Errorf("%s: %s", written, got.Stderr)
		}
	}
}

func TestExplainKeepsTheProgramsPathsAsText(t *testing.T) {
	harness.SkipInVM(t)
	d, host := newDesk(t), newDesk(t).dir
	hostile := harness.WriteFile(t, host, "a b'; touch hit; '$(touch hit)`touch hit`*", "text\n")
	odd := []string{harness.WriteFile(t, host, "x\n\x1b[2J", ""), harness.WriteFile(t, host, `y\'`, ""), harness.WriteFile(t, host, "z:/etc", "")}
	failed := d.jail(append([]string{"run", "--explain", "sh", "-c", `cat "$@" 2>/dev/null; cat "$0" 2>/dev/null`, hostile}, odd...)...)
	d.paste(failed, "text\n")
	if strings.Count(failed.Stderr, "cannot be pasted safely") != len(odd) || strings.Contains(failed.Stderr, "\x1b") {
		t.Errorf("the odd names: %q", failed.Stderr)
	}
	harness.WantOutput(t, d.shell("ls -A"), "")
}

func TestExplainIsBoundedAndMerged(t *testing.T) {
	harness.SkipInVM(t)
	d, host := newDesk(t), newDesk(t).dir
	for i := range 300 {
		harness.WriteFile(t, host, fmt.Sprint("many/", i), "")
	}
	got := d.denials("sh", "-c", `for i in $(seq 10000); do test -e /nowhere/$i; done; for i in $(seq 0 299); do test -e "$0/$i"; done`, host+"/many")
	if len(got) != 50 || got[0].Subject != host+"/many/299" || slices.ContainsFunc(got, func(d nsjail.Denial) bool { return !slices.Equal(d.Flags, []string{"--ro", host + "/many"}) }) {
		t.Errorf("want the 50 latest, under one grant: %+v", got)
	}
}

func TestExplainChangesNothingForTheProgram(t *testing.T) {
	present := harness.WriteFile(t, t.TempDir(), "present", "")
	const script = `exec 2>&1; cat "$0" "$0.absent"; touch /usr/new; mkdir d && cp /bin/true d && chmod u+s d/true; d/true; echo $?
		ls /proc/self/fd; env; grep -E '^(Seccomp|NoNewPrivs|Cap|Tracer)' /proc/self/status; exec unshare --user true`
	harness.Need(t, "unshare")
	cmd := nsjail.Cmd{Args: []string{"sh", "-c", script, present}}
	plain := harness.Run(t, nsjail.Config{}, cmd)
	pool := harness.NewPool(t, nsjail.Config{Explain: true}, 1)
	watched := harness.RunIn(t, pool, cmd)
	if string(watched.Stdout) != string(plain.Stdout) || watched.Status != nsjail.ForbiddenSyscall || watched.Syscall != "unshare" || plain.Explain != nil {
		t.Errorf("plain: %+v\nwatched: %+v", plain.Report(), watched.Report())
	}
	for _, kind := range []string{"forbidden_syscall", "missing", "refused_syscall"} {
		if !slices.ContainsFunc(watched.Explain, func(d nsjail.Denial) bool { return d.Kind == kind }) {
			t.Errorf("no %s in %+v", kind, watched.Explain)
		}
	}
	next := harness.RunIn(t, pool, harness.Shell("true"))
	if next.Status != nsjail.OK || slices.ContainsFunc(next.Explain, func(d nsjail.Denial) bool { return d.Likely }) {
		t.Errorf("the next run: %+v", next.Report())
	}
}
