package cli_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/jail/jail/integration/harness/workload"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

// runFrom is `jail run` from the directory dir.
func runFrom(t *testing.T, dir string, args ...string) harness.Outcome {
	t.Helper()
	cmd := harness.Command(t, append([]string{"run"}, args...)...)
	cmd.Dir = dir
	return harness.Finish(t, cmd)
}

func TestCLIPassesOnTheProgramsEnd(t *testing.T) {
	harness.SkipInVM(t)
	for steps, exit := range map[string]int{
		"exit 0": 0, "exit 1": 1, "exit 125": 125, "exit 137": 137, "exit 255": 255, "crash abort": 134, "crash null": 139, "raise 9": 137,
	} {
		if got := harness.Finish(t, workload.CLI(t, "", "say hi "+steps)); got != (harness.Outcome{Exit: exit, Stdout: "hi\n"}) {
			t.Errorf("%s: got %+v, want exit %d and no word from jail", steps, got, exit)
		}
	}
}

func TestCLINamesTheLimitAndItsFlag(t *testing.T) {
	for _, c := range []struct {
		flags, steps string
		exit         int
		words        []string
	}{
		{"--timeout 0.05", "sleep " + workload.Forever, 137, []string{"wall time", "50ms", "--timeout"}},
		{"--cpu-time 50ms", "burn " + workload.Forever, 137, []string{"CPU time", "50ms", "--cpu-time"}},
		{"--memory 8m", "touch 32", 137, []string{"memory", "8 MiB", "--memory"}},
		{"--output 1k", "stdout 1025", 137, []string{"output", "1 KiB", "--output"}},
		{"--pids 1", "close 2 linger 1", 1, []string{"limit of 1", "--pids"}},
		{"", fmt.Sprint("call ", syscall.SYS_MOUNT), 159, []string{"mount", "--seccomp"}},
	} {
		jail := workload.CLI(t, c.flags, c.steps)
		jail.Stdout = new(strings.Builder)
		harness.WantMessage(t, harness.Finish(t, jail), c.exit, c.words...)
	}
}

func TestCLICanceled(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		path := filepath.Join(t.TempDir(), "report")
		jail := workload.CLI(t, "--report "+path, "say ready sleep "+workload.Forever)
		jail.Stdout = harness.WriterFunc(func([]byte) error { return jail.Process.Signal(signal) })
		harness.WantMessage(t, harness.Finish(t, jail), 128+int(signal), "canceled")
		var report nsjail.Report
		if err := json.Unmarshal([]byte(harness.ReadFile(t, path)), &report); err != nil {
			t.Fatal(err)
		}
		harness.WantVerdict(t, report, "canceled SIGKILL")
	}
}

// As in `jail run yes | head -n 1`.
func TestCLIReaderThatGoesAway(t *testing.T) {
	r, w := harness.Pipe(t)
	go func() {
		_, _ = bufio.NewReader(r).ReadString('\n') // any end will do
		r.Close()
	}()
	jail := harness.Command(t, "run", "yes")
	jail.Stdout = w
	if got := harness.Finish(t, jail); got != (harness.Outcome{Exit: 128 + int(syscall.SIGPIPE)}) {
		t.Errorf("%+v", got)
	}
}

// decodeResult decodes a result object with no help from the library's types, and
// takes out the figures after checking that they are numbers.
func decodeResult(t *testing.T, text string) map[string]any {
	t.Helper()
	var object map[string]any
	if err := json.Unmarshal([]byte(text), &object); err != nil || strings.Count(text, "\n") != 1 {
		t.Fatalf("%q is not one object on one line: %v", text, err)
	}
	for _, key := range []string{"cpu_time_ms", "wall_time_ms", "peak_memory_bytes"} {
		if figure, _ := object[key].(float64); figure <= 0 {
			t.Errorf("%s is %v", key, object[key])
		}
		delete(object, key)
	}
	return object
}

func TestCLIResultObject(t *testing.T) {
	harness.SkipInVM(t)
	program := workload.OnHost(t)
	for script, differs := range map[string]map[string]any{
		`printf 'é<\0'; echo err >&2`:                     {"stdout": "é<\x00", "stderr": "err\n"},
		`printf 'a\377'; exit 3`:                          {"status": "nonzero_exit", "exit_code": 3.0, "stdout": "a\ufffd", "stdout_base64": "Yf8="},
		`printf '\377' >&2`:                               {"stderr": "\ufffd", "stderr_base64": "/w=="},
		`kill -ABRT $$`:                                   {"status": "signaled", "exit_code": nil, "signal": "SIGABRT"},
		`exec ./workload linger 9 2>&-`:                   {"status": "nonzero_exit", "exit_code": 1.0, "pids_limit_hit": true},
		fmt.Sprint("./workload call ", syscall.SYS_MOUNT): {"status": "forbidden_syscall", "exit_code": nil, "signal": "SIGKILL", "syscall": "mount"},
	} {
		want := map[string]any{"status": "ok", "exit_code": 0.0, "signal": nil, "stdout": "", "stderr": "", "pids_limit_hit": false}
		maps.Copy(want, differs)
		if got := decodeResult(t, harness.Jail(t, "run", "--json", "--pids", "4", "--in", program, "sh", "-c", script).Stdout); !maps.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", script, got, want)
		}
	}
}

func TestCLIReport(t *testing.T) {
	path := harness.WriteFile(t, t.TempDir(), "report", strings.Repeat("an older, longer report\n", 100))
	got := harness.Jail(t, "run", "--report", path, "sh", "-c", "echo out; echo err >&2; exit 3")
	if got != (harness.Outcome{Exit: 3, Stdout: "out\n", Stderr: "err\n"}) {
		t.Errorf("%+v", got)
	}
	if object := decodeResult(t, harness.ReadFile(t, path)); object["status"] != "nonzero_exit" || object["exit_code"] != 3.0 || object["stdout"] != "" {
		t.Errorf("%v", object)
	}
}

func TestCLITakesARelativeProgramFromTheHost(t *testing.T) {
	harness.SkipInVM(t)
	dir := t.TempDir()
	harness.WriteProgram(t, dir, "a.out", string(workload.Binary(t)))
	harness.WriteProgram(t, dir, "sub dir/a.out", string(workload.Binary(t)))
	harness.WriteProgram(t, dir, "other", "#!/bin/sh\necho other\n")
	for _, args := range [][]string{{"./a.out"}, {"--", "sub dir/a.out"}, {"--in", "a.out", "./a.out"}, {"--workdir", "/tmp", "./a.out"}} {
		harness.WantOutput(t, runFrom(t, dir, append(args, "say", "hi")...), "hi\n")
	}
	harness.WantOutput(t, runFrom(t, dir+"/sub dir", "../other"), "other\n")
	harness.WantOutput(t, runFrom(t, dir, "--in", "other:a.out", "./a.out"), "other\n")
	harness.WantMessage(t, runFrom(t, dir, "a.out"), 127, "./a.out")
	harness.WantMessage(t, runFrom(t, dir, dir+"/a.out"), 127, "--ro")
	harness.WantMessage(t, runFrom(t, dir, "./absent"), 127, "./absent")
	harness.WantMessage(t, runFrom(t, dir, "./sub dir"), 126, "folder")
}

func TestCLIWordsAfterTheProgramAreItsOwn(t *testing.T) {
	harness.SkipInVM(t)
	harness.WantOutput(t, harness.Jail(t, "run", "printf", "[%s]", "--json", "--help", "--", "-h", "", "a,b c"), "[--json][--help][--][-h][][a,b c]")
	script := harness.WriteProgram(t, t.TempDir(), "script", "#!/bin/sh\necho the program\n")
	for _, name := range []string{"help", "h", "run", "--help"} {
		harness.WantOutput(t, harness.Jail(t, "run", "--in", script+":"+name, "--env", "PATH=/box", "--", name), "the program\n")
	}
	harness.WantMessage(t, harness.Jail(t, "run", "--", "help"), 127, `"help"`)
}

func TestCLIHelpAndManualListEveryFlag(t *testing.T) {
	help, manual := harness.Jail(t, "run", "--help"), harness.ReadFile(t, "../../docs/cli.md")
	flags := regexp.MustCompile(`(?m)^ +(--[a-z-]+)`).FindAllStringSubmatch(help.Stdout, -1)
	if help.Exit != 0 || help.Stderr != "" || len(flags) < 20 {
		t.Fatalf("%+v", help)
	}
	for _, flag := range flags {
		if !regexp.MustCompile("`" + flag[1] + "[ `]").MatchString(manual) {
			t.Errorf("docs/cli.md lacks %s", flag[1])
		}
	}
}

func TestCLIHelpGivesEachCommandsOwnDefaults(t *testing.T) {
	for command, timeout := range map[string]string{"run": "60s", "call": "5s"} {
		if help := harness.Jail(t, command, "--help").Stdout; !regexp.MustCompile(`--timeout .*default: ` + timeout).MatchString(help) {
			t.Errorf("want a timeout of %s in:\n%s", timeout, help)
		}
	}
}

func TestCLIHelpMayFollowAVerb(t *testing.T) {
	for _, words := range [][2]string{{"profiles", "show"}, {"image", "pull"}, {"cache", "warm"}} {
		if got := harness.Jail(t, words[0], words[1], "--help"); got.Exit != 0 || !strings.Contains(got.Stdout, "jail "+words[0]+" - ") {
			t.Errorf("%q: %+v", words, got)
		}
	}
}

func TestCLIGuessesWhatWasMeant(t *testing.T) {
	for line, want := range map[string]string{
		"rnu": "did you mean `jail run`", "serve": "`jaild serve`", "version": "`jail --version`", "ls": "`jail --help` lists",
		"run --memroy 1g true": "did you mean --memory?", "run --mem 1g true": "did you mean --memory?",
		"run -v a:/a true": "no flag -v: did you mean --rw?", "judge --time-limit 1 a b": "did you mean --cpu-time?",
		"run --privileged true": "no flag --privileged: `jail run --help`", "run --port 80 true": "no flag --port: `jail run --help`",
	} {
		harness.WantMessage(t, harness.Jail(t, strings.Fields(line)...), 125, want)
	}
}

func TestCLIPointsToExecAndToProfiles(t *testing.T) {
	dir := t.TempDir()
	harness.WriteFile(t, dir, "s.py", "print(1)")
	harness.WriteProgram(t, dir, "tools/bin/frob", "#!/bin/sh\necho frobbed")
	harness.WriteFile(t, dir, "jail/profiles/frobnic.toml", "[tools]\nfrob = ['"+dir+"/tools/bin/frob']\n[source]\nextensions = ['.frob']\nrun = ['{frob}']")
	run := func(args ...string) harness.Outcome {
		cmd := harness.Command(t, append([]string{"run"}, args...)...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "XDG_CONFIG_HOME="+dir)
		return harness.Finish(t, cmd)
	}
	harness.WantMessage(t, run("s.py"), 127, "`jail exec`")
	harness.WantMessage(t, run("./s.py"), 126, "`jail exec`")
	harness.WantMessage(t, run("frob"), 127, "add --profile frobnic")
	harness.WantOutput(t, run("--profile", "frobnic", "frob"), "frobbed\n")
}

func TestCLIMisuse(t *testing.T) {
	dir := t.TempDir()
	harness.WriteFile(t, dir, "file", strings.Repeat("x", 100<<10))
	harness.WriteFile(t, dir, "sub/file", "")
	for flags, words := range map[string][]string{
		"--memroy 1g":               {"--memroy", "--memory"},
		"--memory lots":             {"--memory", `"lots"`, "256m"},
		"--memory 256":              {"--memory", "256m"},
		"--memory 0":                {"--memory", "unlimited"},
		"--memory 99999999999t":     {"--memory", "too large"},
		"--disk -1":                 {"--disk", "unlimited"},
		"--stack 1k":                {"stack", "at least"},
		"--output 1.5":              {"--output", "256m"},
		"--timeout soon":            {"--timeout", "2s"},
		"--timeout 0":               {"--timeout", "unlimited"},
		"--cpu-time -1s":            {"--cpu-time", "above zero"},
		"--cpus 0,5":                {"--cpus", "0.5"},
		"--cpus 0.001":              {"at least 0.01"},
		"--cpuset all":              {`"all"`, "0-1"},
		"--cpuset 9999":             {"9999"},
		"--pids 1.5":                {"--pids", "whole number"},
		"--open-files 2":            {"open file", "at least"},
		"--net bridge":              {"--net", "none or host"},
		"--seccomp stric":           {"--seccomp", "strict"},
		"--seccomp file":            {"--seccomp", "JSON"},
		"--env =x":                  {"--env", "NAME=VALUE"},
		"--label x":                 {"--label", "KEY=VALUE"},
		"--ro absent":               {"absent", "no such file"},
		"--rw sub:inside":           {"--rw", "starts with /"},
		"--ro /etc":                 {"/etc", "--allow-sensitive"},
		"--tmpfs scratch":           {"--tmpfs", "starts with /"},
		"--tmpfs /scratch:big":      {"--tmpfs", "256m"},
		"--rootfs absent":           {"absent", "no such file"},
		"--rootfs file":             {"file", "not a"},
		"--workdir /absent":         {"working directory", "/absent"},
		"--in absent":               {"absent", "no such file"},
		"--in file:../up":           {"../up"},
		"--in file --in sub/file":   {"HOST:NAME"},
		"--in file --disk 64k":      {"file", "--disk"},
		"--out absent":              {"absent", "no such file"},
		"--report absent/report":    {"--report", "absent"},
		"--rw sub --report sub/r":   {"--report", "outside --rw"},
		"--cgroup-parent /absent/x": {"/absent/x"},
	} {
		t.Run(flags, func(t *testing.T) {
			harness.WantMessage(t, runFrom(t, dir, append(strings.Fields(flags), "true")...), 125, words...)
		})
	}
	harness.WantMessage(t, harness.Jail(t, "run"), 125, "no program")
	harness.WantMessage(t, harness.Jail(t, "run", "--timeout"), 125, "--timeout")
	harness.WantMessage(t, harness.Jail(t, "echo", "hi"), 125, "jail run")
	harness.WantMessage(t, harness.Jail(t, "run", "two\nlines\x1b[2J"), 127, `two\nlines\x1b[2J`)
	harness.WantOutput(t, runFrom(t, dir, "--in", "file", "true"), "")
}
