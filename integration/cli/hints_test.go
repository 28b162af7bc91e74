package cli_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
)

// A desk is a directory where a user types commands, and pastes those that jail prints.
type desk struct {
	*testing.T
	dir string
	env []string
}

func newDesk(t *testing.T) *desk {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	harness.NoError(t, err)
	return &desk{T: t, dir: dir, env: os.Environ()}
}

func (d *desk) finish(cmd *exec.Cmd) harness.Outcome {
	d.Helper()
	cmd.Dir, cmd.Env = d.dir, d.env
	return harness.Finish(d, cmd)
}

func (d *desk) jail(args ...string) harness.Outcome {
	d.Helper()
	return d.finish(harness.Command(d, args...))
}

func (d *desk) shell(script string) harness.Outcome {
	d.Helper()
	return d.finish(exec.CommandContext(d.Context(), harness.Need(d, "bash"), "-c", script))
}

// offered matches the command in a hint, and at the end of the list of --explain.
var offered = regexp.MustCompile(`(?m)(?:try: |before you run it:\n  )(.*)$`)

// paste wants a failure whose message has all of words, and a command in it that prints stdout.
func (d *desk) paste(failed harness.Outcome, stdout string, words ...string) (command string) {
	d.Helper()
	match := offered.FindStringSubmatch(failed.Stderr)
	if failed.Exit == 0 || match == nil {
		d.Fatalf("want a failure and a command to paste, got %+v", failed)
	}
	for _, word := range words {
		if !strings.Contains(failed.Stderr, word) {
			d.Errorf("want %q in:\n%s", word, failed.Stderr)
		}
	}
	if got := d.shell(match[1]); got.Exit != 0 || got.Stdout != stdout {
		d.Errorf("%s\ngave %+v, want the output %q", match[1], got, stdout)
	}
	return match[1]
}

// installTool makes PREFIX/bin/NAME, which needs a file in PREFIX/lib.
func (d *desk) installTool(prefix, name string) string {
	harness.WriteFile(d, d.dir, prefix+"/lib/greeting", "installed\n")
	return harness.WriteProgram(d, d.dir, prefix+"/bin/"+name, "#!/bin/sh\ncat \"${0%/*}/../lib/greeting\"\n")
}

func TestHintSeesThroughRustup(t *testing.T) {
	harness.SkipInVM(t)
	d := newDesk(t)
	d.installTool("rustup/toolchains/stable-x", "frob-helper")
	harness.WriteProgram(t, d.dir, "rustup/toolchains/stable-x/bin/frob", "#!/bin/sh\nfrob-helper\n")
	harness.WriteFile(t, d.dir, "rustup/settings.toml", `default_toolchain = "stable-x"`)
	harness.WriteProgram(t, d.dir, "cargo/bin/rustup", "#!/bin/sh\nexit 1\n")
	harness.NoError(t, os.Symlink("rustup", d.dir+"/cargo/bin/frob"))
	d.env = append(d.env, "RUSTUP_HOME="+d.dir+"/rustup", "RUSTUP_TOOLCHAIN=", "PATH="+d.dir+"/cargo/bin:"+os.Getenv("PATH"))
	d.paste(d.jail("run", "--timeout=1m", "--", "frob", "-V", "two\nlines, 'quoted'"), "installed\n")
}

func TestHintGrantsAnInstallation(t *testing.T) {
	harness.SkipInVM(t)
	d := newDesk(t)
	tool := d.installTool("my conda", "frob")
	harness.WriteFile(t, d.dir, "my conda/conda-meta/history", "")
	d.paste(d.jail("run", tool), "installed\n")
	d.paste(d.jail("run", "my conda/bin/frob"), "installed\n", "without its environment")

	harness.WriteProgram(t, d.dir, "script", "#!"+d.installTool("language", "interpreter")+"\n")
	d.paste(d.jail("run", "./script"), "installed\n", "needs the interpreter")
}

func TestHintGrantsAVirtualenv(t *testing.T) {
	harness.SkipInVM(t)
	d := newDesk(t)
	harness.Need(t, "python3")
	harness.WantOutput(t, d.shell(`python3 -m venv --without-pip .venv && cd .venv/lib/*/site-packages && echo 'print("imported")' >mine.py`), "")
	for _, python := range []string{d.dir + "/.venv/bin/python", ".venv/bin/python"} {
		d.paste(d.jail("run", python, "-c", "import mine"), "imported\n")
	}
}

func TestHintGrantsAWorktreesRepository(t *testing.T) {
	harness.SkipInVM(t)
	d := newDesk(t)
	harness.Need(t, "git")
	harness.WantOutput(t, d.shell(`git init -q main && cd main && git -c user.name=a -c user.email=a@example.org commit -q --allow-empty -m first &&
		git worktree add -q ../linked && mkdir ../forged && cp ../linked/.git ../forged`), "")
	log := func(dir string, flags ...string) harness.Outcome {
		return d.jail(append(append([]string{"run"}, flags...), "--rw", dir, "--workdir", d.dir+"/"+dir, "git", "log", "--format=%s")...)
	}
	d.paste(log("linked"), "first\n", "git worktree")
	if explained := log("linked", "--explain"); !strings.Contains(explained.Stderr, "(--ro "+d.dir+"/main/.git)") {
		t.Errorf("--explain does not propose the whole repository: %+v", explained)
	}
	if got := log("forged"); got.Exit == 0 || offered.MatchString(got.Stderr) {
		t.Errorf("a .git that the repository does not know: %+v", got)
	}
}

func TestHintNamesAFullOrNoexecTmp(t *testing.T) {
	d := newDesk(t)
	d.paste(d.jail("run", "sh", "-c", "cp /bin/echo /tmp && /tmp/echo ran || exit 1"), "ran\n", "/tmp, where nothing can be executed")
	d.paste(d.jail("run", "--tmpfs", "/tmp:1m", "sh", "-c", "head -c 2000000 /dev/zero >/tmp/f"), "", "/tmp is full at 1 MiB")
	d.paste(d.jail("run", "--disk=1m", "sh", "-c", "head -c 2000000 /dev/zero >f"), "", "/box is full at 1 MiB")
	if got := d.jail("run", "sh", "-c", "echo >/tmp/f; exit 1"); got != (harness.Outcome{Exit: 1}) {
		t.Errorf("a failure of the program's own: %+v", got)
	}
	if !harness.InVM() {
		d.paste(d.jail("run", "sh", "-c", "trap 'rm /tmp/f' EXIT; head -c 70M /dev/zero >/tmp/f"), "", "/tmp may have been full")
	}
}

// Each of these hints names a flag, and leaves its value to the user where it gives none.
func TestHintedFlagsCure(t *testing.T) {
	harness.SkipInVM(t)
	d := newDesk(t)
	harness.Need(t, "strace")
	harness.Need(t, "unshare")
	harness.WriteProgram(t, d.dir, "local", "#!/bin/sh\n")
	harness.WriteFile(t, d.dir, "large", strings.Repeat("x", 100<<10))
	harness.WriteFile(t, d.dir, "project/.gnupg/pubring", "")
	const forks = "sleep 0 & sleep 0 & sleep 0 & wait"
	for _, c := range []struct{ flags, program, hint, value string }{
		{"--timeout 50ms", "sleep 0.3", `raise it with (--timeout)`, "1m"},
		{"--cpu-time 1ms", "sh -c 'head -c 50M /dev/zero | cksum'", `raise it with (--cpu-time)`, "1m"},
		{"--memory 4m", "sh -c 'head -c 20M /dev/zero >f'", `raise it with (--memory)`, "100m"},
		{"--output 1", "echo long", `raise it with (--output)`, "1k"},
		{"--pids 1", "sh -c '" + forks + "'", `raise it with (--pids \d+)`, ""},
		{"--pids 1 --timeout 3s", `sh -c 'trap "exec sleep 60" EXIT; ` + forks + `; trap - EXIT'`, `but first .* raise it with (--pids \d+)`, "--timeout 1m"},
		{"--pids 1", `sh -c 'trap "exec unshare --user true" EXIT; ` + forks + `; trap - EXIT'`, `forbidden .* but first .* (--pids \d+)`, ""},
		{"", "strace -o trace true", `(--seccomp debug) allows`, ""},
		{"--in large --disk 64k", "true", `raise it with (--disk)`, "1m"},
		{"--seccomp strict", "sh -c '" + forks + "'", `(--seccomp) chooses`, "default"},
		{"--rw project:/box", "true", `credentials in \.gnupg, which a program may have left .* add (--allow-sensitive)`, ""},
	} {
		jail := harness.Binary(t, "jail") + " run " + c.flags + " "
		failed := d.shell(jail + c.program)
		match := regexp.MustCompile(c.hint).FindStringSubmatch(failed.Stderr)
		if failed.Exit == 0 || match == nil {
			t.Errorf("%s: want a failure with %q, got %+v", c.flags, c.hint, failed)
		} else if got := d.shell(jail + match[1] + " " + c.value + " " + c.program); got.Exit != 0 {
			t.Errorf("%s, then %s: %+v", c.flags, match[1], got)
		}
	}
	harness.WantMessage(t, d.jail("run", "local"), 127, "write ./local")
	harness.WantOutput(t, d.jail("run", "./local"), "")
}

func TestACPUListWithNoCPUIsRefused(t *testing.T) {
	harness.SkipInVM(t)
	for _, list := range []string{",", "-", "1-", "-1", "1-0", "0-1-2"} {
		harness.WantMessage(t, harness.Jail(t, "run", "--cpuset="+list, "true"), 125, "a list such as 0-1,4")
	}
}

func TestHelpGrantsAProjectAtItsOwnPath(t *testing.T) {
	harness.SkipInVM(t)
	d := newDesk(t)
	match := regexp.MustCompile(`own path: jail (.*) PROGRAM`).FindStringSubmatch(d.jail("run", "--help").Stdout)
	if match == nil {
		t.Fatal("the help does not say how")
	}
	for range 2 {
		harness.WantOutput(t, d.shell(harness.Binary(t, "jail")+" "+match[1]+" sh -c 'mkdir ~/.gnupg && touch made && pwd'"), d.dir+"\n")
	}
	harness.WantOutput(t, d.shell("ls -A"), "made\n")
}

func TestAFailureOnATerminalPointsToExplain(t *testing.T) {
	startOnTTY(t, "false").await("--explain says what to grant")
}
