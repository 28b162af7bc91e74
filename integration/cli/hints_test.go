package cli_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/integration/harness/oci"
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

func TestTheCPUsThatAreOfferedCanBeChosen(t *testing.T) {
	d := newDesk(t)
	if got := d.jail("run", "--cpuset", "4000", "true"); strings.Contains(got.Stderr, "to fix it: ") {
		t.Skipf("this user has no cpuset controller: %s", got.Stderr)
	}
	d.cure([]mistake{{"jail run --cpuset 4000 true", `choose among (\S+)`, "jail run --timeout 5m --cpuset $1 echo 1"}})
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

// Go uses the proxy for every host but the loopback, which takes a relay.
func TestAGoClientReachesItsHostOrIsToldHow(t *testing.T) {
	harness.SkipInVM(t)
	d := newDesk(t)
	harness.Need(t, "go")
	harness.WriteFile(t, d.dir, "get.go", `package main
		import ("io"; "log"; "net/http"; "os")
		func main() { r, err := http.Get(os.Args[1]); if err != nil { log.Fatal(err) }; io.Copy(os.Stdout, r.Body) }`)
	harness.WantOutput(t, d.shell("CGO_ENABLED=0 go build -ldflags=-s get.go"), "")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "served") }))
	defer server.Close()
	get := func(url string) harness.Outcome {
		return d.jail("run", "--timeout=5m", "--allow-host", server.Listener.Addr().String(), "./get", url)
	}
	d.paste(get(server.URL), "served", "--net relay")
	if got := get("http://other.test"); !strings.Contains(got.Stderr, "refused to connect to other.test:80") {
		t.Errorf("the proxy was not asked: %+v", got)
	}
}

func TestNodeAndTheJVMAreToldHowToReachTheirHost(t *testing.T) {
	harness.SkipInVM(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "served") }))
	defer server.Close()
	for program, args := range map[string][]string{
		"node":  {"/usr/bin/node", "-e", "fetch(process.argv[1]).then(r => r.text()).then(text => process.stdout.write(text))"},
		"javac": {"--in", "Get.java", "/usr/bin/java", "Get.java"},
	} {
		t.Run(program, func(t *testing.T) {
			harness.Need(t, "/usr/bin/"+program)
			d := newDesk(t)
			harness.WriteFile(t, d.dir, "Get.java", `class Get { public static void main(String[] args) throws Exception {
				java.net.URI.create(args[0]).toURL().openStream().transferTo(System.out); System.out.flush(); } }`)
			run := append([]string{"run", "--timeout=5m", "--allow-host", server.Listener.Addr().String()}, args...)
			d.paste(d.jail(append(run, server.URL)...), "served", "--net relay")
		})
	}
}

func TestARefusedHostCanBeGrantedAsItIsNamed(t *testing.T) {
	harness.Need(t, "/usr/bin/curl")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "served") }))
	defer server.Close()
	run := harness.Binary(t, "jail") + " run --timeout 5m --allow-host 127.0.0.1:1 "
	d, curl := newDesk(t), " curl -fsS "+server.URL
	hint := d.hint(run+curl, `refused to connect to (\S+); .* with (--allow-host)`)
	harness.WantOutput(t, d.shell(run+hint[2]+" "+hint[1]+curl), "served")
}

// A loopback address that is granted with no port gets no relay.
func TestAClientThatNoRelayServesIsToldOfTheHostsNetwork(t *testing.T) {
	harness.Need(t, "/usr/bin/curl")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "served") }))
	defer server.Close()
	run := harness.Binary(t, "jail") + " run --timeout 5m "
	d, curl := newDesk(t), " curl -fsS --noproxy '*' "+server.URL
	hint := d.hint(run+"--explain --net relay --allow-host 127.0.0.1"+curl, `only (--net host) would`)
	harness.WantOutput(t, d.shell(run+hint[1]+curl), "served")
}

// hint wants a command to fail, and returns the match of pattern in its message.
func (d *desk) hint(command, pattern string) []string {
	d.Helper()
	failed := d.shell(command)
	match := regexp.MustCompile(pattern).FindStringSubmatch(failed.Stderr)
	if failed.Exit == 0 || match == nil {
		d.Fatalf("%s: want a failure with %q, got %+v", command, pattern, failed)
	}
	return match
}

// A mistake is a command that fails, a pattern for its hint, and a command that prints 1,
// in which $1 and $2 stand for the words that were taken from the hint.
type mistake struct{ command, hint, cure string }

// cure makes each mistake and follows its hint, with jail on the PATH.
func (d *desk) cure(mistakes []mistake) {
	d.Helper()
	d.env = append(d.env, "PATH="+filepath.Dir(harness.Binary(d, "jail"))+":"+d.dir+"/tools/bin:"+os.Getenv("PATH"), harness.OnlyRequiredFills)
	for _, m := range mistakes {
		hint := d.hint(m.command, m.hint)
		cure := strings.NewReplacer("$1", hint[min(1, len(hint)-1)], "$2", hint[len(hint)-1]).Replace(m.cure)
		if got := d.shell(cure); got.Exit != 0 || got.Stdout != "1\n" {
			d.Errorf("%s, then %s: %+v", m.command, cure, got)
		}
	}
}

func TestHintsAboutTheCommandLineCure(t *testing.T) {
	harness.SkipInVM(t)
	harness.Need(t, "python3")
	harness.Need(t, "gcc")
	d := newDesk(t)
	for _, name := range []string{"hello.py", "hello.txt", "two/a.py", "two/b.py", "mixed/a.py"} {
		harness.WriteFile(t, d.dir, name, "print(1)")
	}
	harness.WriteProgram(t, d.dir, "mixed/b.sh", "#!/bin/sh\necho 1")
	harness.WriteFile(t, d.dir, "one.c", "int puts(const char *); int main() { puts(\"1\"); }")
	harness.WriteFile(t, d.dir, "own.toml", "command = ['echo', '1']")
	harness.WriteFile(t, d.dir, "plain", "#!/bin/sh\necho 1")
	d.cure([]mistake{
		{"jail rnu echo 1", "did you mean `(.*)`", "$1 echo 1"},
		{"jail version", "did you mean `(.*)`", "$1 | grep -c ^jail"},
		{"jail mcp", "did you mean `(.*)`", "$1 --help | grep -c '^ *jaild mcp - '"},
		{"jail ls", "`(jail --help)` lists", "$1 | grep -c '^ *judge '"},
		{"jail run --memroy 1g echo 1", "did you mean (--\\w+)\\? `(.*)` lists", "$2 | grep -q -e $1 && jail run $1 1g echo 1"},
		{"jail run --memory", "see `(.*)`", "$1 | grep -c '^ *--memory '"},
		{"jail run ./plain", `(chmod \+x) it`, "$1 plain && jail run ./plain"},
		{"jail run --in hello.py --in two/a.py:hello.py true", `with HOST(:)NAME`, "jail run --in hello.py --in two/a.py$1b grep -c . b"},
		{"mkdir .ssh; touch .ssh/{0..9}; jail run --explain cat $PWD/.ssh/*", `more, which (--json) lists`,
			`jail run --explain $1 cat $PWD/.ssh/* | grep -o '"subject":"[^"]*/.ssh/' | wc -l | grep -cx 10`},
		{"jail profiles python", "`(jail profiles show) NAME`", "$1 python | grep -cm1 python"},
		{"jail echo 1", "`(jail run --) PROGRAM`", "$1 echo 1"},
		{"jail run", "try `(.*)`", "$1 | sed s/hello/1/"},
		{"jail run hello.py", "`(jail exec)` runs source", "$1 hello.py"},
		{"jail run $PWD/hello.txt", `bring it in with (--in) or (--ro)`, `jail run $1 hello.txt grep -c . hello.txt && jail run $2 hello.txt test -f "$PWD/hello.txt"`},
		{"cd two; jail run --rw .:/box ../mixed/b.sh", `grant it with (--ro), and give its path inside`, `jail run --rw two:/box $1 mixed/b.sh "$PWD/mixed/b.sh"`},
		{"jail run --diff - true", `add (--cow) DIR`, "jail run --diff - $1 two echo 1"},
		{"jail run --rootfs two --profile python -- echo 1", `drop --rootfs`, "jail run --profile python -- echo 1"},
		{"jail exec --rw two:/box hello.py", `choose another path`, "jail exec --rw two:/two hello.py"},
		{"jail exec", "try `(.*)`", "$1"},
		{"jail exec -c 1", "try `(.*)`", "$1"},
		{"jail exec -", "try `(.*)`", "$1 <hello.py"},
		{"jail exec --lang python - word", `arguments after (--)`, "jail exec --lang python - $1 word <hello.py"},
		{"jail exec hello.py word", `arguments after (--)`, "jail exec hello.py $1 word"},
		{"jail exec hello.txt", "`(jail profiles)` lists with (--lang)", "$1 | grep -w python >&2 && jail exec $2 python hello.txt"},
		{"jail exec --lang snake hello.py", "(--lang) takes the names", "jail exec $1 python hello.py"},
		{"jail exec two", `main file with (--entry)`, "jail exec $1 a.py two"},
		{"jail exec mixed", `with (--entry), or the language with (--lang)`, "jail exec $1 a.py mixed >&2 && jail exec $2 python mixed"},
		{"jail exec --profile python --lang bash hello.py", `drop --lang`, "jail exec --profile python hello.py"},
		{"jail exec --profile ./own.toml hello.py", "use `(.*)`", "$1 ./own.toml"},
		{"jail exec --compile-timeout 1ms one.c", `limit with (--compile-timeout)`, "jail exec $1 5m one.c"},
		{"jail exec --compile-memory 2m one.c", `limit with (--compile-memory)`, "jail exec $1 1g one.c"},
	})
}

func TestHintsAboutPluginsCure(t *testing.T) {
	harness.SkipInVM(t)
	harness.Need(t, "python3")
	harness.Need(t, "node")
	d := newDesk(t)
	for name, code := range map[string]string{
		"plugin.js": "a", "one.txt": "1", "odd/x.py": "1", "both/main.py": "1", "both/index.js": "1", "app/x.py": "import near\n1", "app/near.py": "",
	} {
		harness.WriteFile(t, d.dir, name, code)
	}
	for _, name := range []string{"speaker.sh", "tools/bin/speaker"} {
		harness.WriteProgram(t, d.dir, name, "#!/bin/sh\necho 'ready {}' >&4; read -r start <&3; echo 'result 1' >&4")
	}
	const call = "jail call --timeout 5m "
	d.cure([]mistake{
		{"jail call", "try `(.*)`", "$1 --timeout 5m"},
		{call + "plugin.js a=1", `pass values in (--context)`, call + `plugin.js $1 '{"a": 1}'`},
		{call + "plugin.js --context a=1", `such as ('.*'), or`, call + "plugin.js --context $1"},
		{call + "one.txt", `add (--lang \w+), (--lang \w+)`, call + "one.txt $1 >&2 && " + call + "one.txt $2"},
		{call + "speaker.sh", `or (--program)`, call + "$1 ./speaker.sh"},
		{call + "odd", `add (--entry) FILE`, call + "odd $1 x.py"},
		{call + "both", `add (--lang \w+) or (--lang \w+)`, call + "both $1 >&2 && " + call + "both $2"},
		{call + "app/x.py", `give its folder in its place, and its name with (--entry)`, call + "app $1 x.py"},
		{call + "--program speaker.sh", `write (\S+) to take it`, call + "--program $1"},
		{call + "--program speaker", `add (.*) and name it (.*)`, call + "$1 --program $2"},
	})
}

func TestHintsAboutJudgingCure(t *testing.T) {
	harness.SkipInVM(t)
	harness.Need(t, "gcc")
	d := newDesk(t)
	for _, name := range []string{"sum/1.in", "sum/1.ans", "yaml/1.in", "yaml/1.ans", "loose/1.in", "loose/1.ans", "loose/checker.cpp"} {
		harness.WriteFile(t, d.dir, name, "")
	}
	for _, name := range []string{"a.sh", "a.txt", "two shells/a.sh", "two shells/b.sh", "mixed/a.sh"} {
		harness.WriteFile(t, d.dir, name, "true")
	}
	for _, name := range []string{"mains/a.c", "mains/b.c", "mixed/b.c"} {
		harness.WriteFile(t, d.dir, name, "int main() {}")
	}
	harness.WriteFile(t, d.dir, "yaml/problem.yaml", "time_limit: 1")
	const judge, accepted = "jail judge --timeout 5m ", " >&2 && echo 1"
	d.cure([]mistake{
		{"jail judge", "try `(.*) PROBLEM SOLUTION`", "$1 sum a.sh" + accepted},
		{judge + "a.sh sum", "comes first: `(.*) PROBLEM SOLUTION", "$1 sum a.sh" + accepted},
		{judge + "--time-limit 30 sum a.sh", `did you mean (\S+)\?`, judge + "$1 30 sum a.sh" + accepted},
		{judge + "sum 'two shells'", "with (--entry); .* `(.*)` judges each", judge + "$1 a.sh sum 'two shells' >&2 && " + judge + "sum $2" + accepted},
		{judge + "sum mixed", `with (--entry), or the language with (--lang)`, judge + "$1 a.sh sum mixed >&2 && " + judge + "$2 bash sum mixed" + accepted},
		{judge + "sum mains", "several main functions; .* `(.*)` judges each", judge + "sum $1" + accepted},
		{"seq -f '#error n%g' 99 >long.c; " + judge + "sum long.c >&2", `more lines, which (--json) has`, judge + "$1 sum long.c | grep -c n99"},
		{judge + "sum a.txt", `lists with (--lang)`, judge + "$1 bash sum a.txt" + accepted},
		{judge + "loose a.sh", `with (--checker) FILE, .* with (--no-checker)`, judge + "$1 a.sh loose a.sh >&2 && " + judge + "$2 loose a.sh" + accepted},
		{judge + "yaml a.sh", `remove it, and set limits with (--cpu-time) and (--memory)`, "rm yaml/problem.yaml && " + judge + "$1 30 $2 64m yaml a.sh" + accepted},
	})
}

func TestAHintNamesNoFlagThatItsCommandLacks(t *testing.T) {
	d := newDesk(t)
	for _, name := range []string{"sum/1.in", "sum/1.ans", "a.sh", "secret/a.sh", "secret/.gnupg/key"} {
		harness.WriteFile(t, d.dir, name, "true")
	}
	for cause, flag := range map[string]string{"is sensitive": "--checker=secret", "to fix it: ": "--cgroup-parent=missing --cpuset=0"} {
		got := d.jail(strings.Fields("judge " + flag + " sum a.sh")...)
		if got.Exit != 125 || !strings.Contains(got.Stderr, cause) || strings.Contains(got.Stderr, "--allow-sensitive") || strings.Contains(got.Stderr, "--best-effort") {
			t.Errorf("%s: %+v", flag, got)
		}
	}
}

func TestHintsAboutChangesAndReportsCure(t *testing.T) {
	harness.SkipInVM(t)
	harness.NeedOverlays(t)
	d := newDesk(t)
	harness.WriteFile(t, d.dir, "all/a/f", "")
	harness.WriteFile(t, d.dir, "all/b/f", "")
	const write = ` sh -c 'echo 1 >"$0"/all/a/f' "$PWD"`
	d.cure([]mistake{
		{"! jail run --cow all" + write, `\((--apply) or (--diff) FILE keeps`, "jail run --cow all $1 $2 patch" + write + " && grep -qx +1 patch && cat all/a/f"},
		{"jail run --cow all/a --cow all/b --diff patch true", `give (--cow) once`, "jail run $1 all --diff patch echo 1"},
		{"jail run --rw all --report all/r true", `a path outside (--rw)`, "jail run $1 all --report r echo 1"},
		{"jail run --cow all --apply --report all/r true", `a path outside (--cow)`, "jail run $1 all --apply --report r echo 1"},
	})
}

func TestHintsAboutTheCacheAndImagesCure(t *testing.T) {
	harness.SkipInVM(t)
	harness.NeedOverlays(t)
	d := newDesk(t)
	harness.WriteFile(t, d.dir, "word.toml", harness.NewCachedLanguage(t, true).Profile)
	d.env = append(d.env, "XDG_CACHE_HOME="+d.dir+"/cache", "XDG_DATA_HOME="+d.dir+"/data",
		"IMAGE="+oci.Image{Layers: [][]byte{oci.Bash(t)}}.Write(t))
	const warm, run = " jail cache warm ./word.toml", ` jail run --image "$IMAGE" sh -c 'echo 1'`
	d.cure([]mistake{
		{"JAIL_CACHE_SIZE=64k" + warm, `raise it with (\w+)`, "$1=1g" + warm + " | grep -c word"},
		{"jail cache clear", "`(jail cache list) .*`(jail cache prune) \\[--all", "$1 >&2 && $2 --all | wc -l"},
		{"chmod 777 cache;" + warm, "write to (\\S+), .* run `(.*)` on it", "$2 $1 &&" + warm + " | grep -c word"},
		{"chmod 777 cache;" + warm, `set (\w+) to another`, "$1=$PWD/other" + warm + " | grep -c word"},
		{"JAIL_IMAGE_SIZE=1k" + run, `raise that with (\w+)`, "$1=1g" + run},
		{"jail image fetch", "`(jail image pull) IMAGE.*`(jail image list) ", `$1 "$IMAGE" >&2 && $2 --json | wc -l`},
		{"jail run --explain --image \"$IMAGE\" sh -c ': >/bin/new'", `read-only without (--writable-root)`, `jail run $1 --image "$IMAGE" sh -c ': >/bin/new && echo 1'`},
		{`tar -cf a.tar -C "${IMAGE#oci:}" . && jail run --image oci-archive:a.tar`, `with (tar), and write (oci:)DIR`,
			"mkdir a && $1 -xf a.tar -C a && IMAGE=$2a &&" + run},
		{"chmod 777 data;" + run, "write to (\\S+), .* run `(.*)` on it", "$2 $1 &&" + run},
		{"chmod 777 data;" + run, `set (\w+) to another`, "$1=$PWD/other" + run},
	})
}

// The cgroups that the first hint makes are the tracker's, which removes them.
func TestAMissingCgroupParentIsMadeInEveryTree(t *testing.T) {
	d, tracker := newDesk(t), harness.NewTracker(t)
	if len(tracker.Dirs) == 1 {
		t.Skip("this host has no cgroup v1; integration/hosts tries the hint for v2")
	}
	for _, dir := range tracker.Dirs {
		harness.NoError(t, os.Remove(dir))
	}
	run := "jail run --cgroup-parent " + tracker.Parent
	d.cure([]mistake{{run + " true", `to fix it: (.*)`, "$1 && " + run + " echo 1"}})

	pinned := fmt.Sprintf("%s --cpuset %d echo 1", run, harness.AllowedCPUs(t)[0])
	cpuset := d.hint(pinned, `cannot create cgroups in (\S+):`)[1]
	t.Cleanup(func() { harness.NoError(t, os.Remove(cpuset)) })
	d.cure([]mistake{{pinned, `to fix it: (.*)`, "$1 && " + pinned}})
}

func TestTheRefusalNamesWhatAProgramHasLeftInTheProject(t *testing.T) {
	harness.SkipInVM(t)
	d := newDesk(t)
	run := harness.Binary(t, "jail") + " run --rw .:/box "
	// npm's cache holds no credentials, so the second run is not refused.
	harness.WantOutput(t, d.shell(run+"sh -c 'mkdir -p ~/.npm/_logs'"), "")
	harness.WantOutput(t, d.shell(run+"sh -c 'mkdir ~/.gnupg && touch ~/.gnupg/pubring.kbx'"), "")
	hint := d.hint(run+"true", `credentials in \.gnupg, which a program may have left .*grant a part of it, or add (--allow-sensitive)`)
	harness.WantOutput(t, d.shell(run+hint[1]+" ls -A"), ".gnupg\n.npm\n")
	harness.WantOutput(t, d.jail("run", "--rw", ".npm:/box", "ls"), "_logs\n")
}
