package cli_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/jail/jail/integration/harness/workload"

	"github.com/jail/jail/integration/harness"
)

// The limits' flags are tried beside the library's fields, in ../verdicts/limits_test.go.

func TestCLISizeSpellings(t *testing.T) {
	harness.SkipInVM(t)
	for _, size := range []string{"2m", "2M", "2MB", "2MiB", "2048k", "2097152", "0.001953125g"} {
		harness.WantOutput(t, harness.Jail(t, "run", "--stack="+size, "sh", "-c", "ulimit -s"), "2048\n")
	}
}

func TestCLIEnv(t *testing.T) {
	jail := harness.Command(t, "run", "--env", "LIST=a,b, c", "--env", "PADDED= x=y ", "--env", "EMPTY=",
		"--env", "PASSED", "--env", "NOT_SET_ON_THE_HOST", "--env", "PATH=/usr/bin", "env")
	jail.Env = append(os.Environ(), "PASSED=from, the host", "WITHHELD=1")
	harness.WantOutput(t, harness.Finish(t, jail), "PATH=/usr/bin\nHOME=/box\nLANG=C.UTF-8\nLIST=a,b, c\nPADDED= x=y \nEMPTY=\nPASSED=from, the host\nLSAN_OPTIONS=detect_leaks=0\n")
}

func TestCLIInAndOut(t *testing.T) {
	dir := t.TempDir()
	harness.WriteFileMode(t, dir, "a, b.txt", "1", 0o600)
	harness.WriteFile(t, dir, "12:30.log", "2")
	harness.WriteFile(t, dir, "tree/deep/leaf", "3")
	script := `cat "a, b.txt" 12:30.log tree/deep/leaf "new/c, d" | tee "x, y" "a, b.txt.copy" tree/deep/all; echo changed >12:30.log`
	harness.WantOutput(t, runFrom(t, dir, "--in", "a, b.txt", "--in", "12:30.log", "--in", "tree/", "--in", "a, b.txt:new/c, d",
		"--out", "x, y", "--out", "/box/a, b.txt.copy:renamed, too", "--out", "tree:saved", "sh", "-c", script), "1231")
	for name, want := range map[string]string{"x, y": "1231", "renamed, too": "1231", "saved/deep/all": "1231", "12:30.log": "2"} {
		if got := harness.ReadFile(t, filepath.Join(dir, name)); got != want {
			t.Errorf("%s holds %q, want %q", name, got, want)
		}
	}
	harness.WantOutput(t, runFrom(t, dir+"/tree", "--in", ".", "cat", "deep/leaf"), "3")
}

func TestCLIOutAfterAFailure(t *testing.T) {
	dir := t.TempDir()
	got := runFrom(t, dir, "--out", "absent", "--out", "log", "sh", "-c", "echo why >log; exit 3")
	if got != (harness.Outcome{Exit: 3}) || harness.ReadFile(t, dir+"/log") != "why\n" {
		t.Errorf("%+v", got)
	}
}

func TestCLIGrants(t *testing.T) {
	parent := t.TempDir()
	dir := filepath.Dir(harness.WriteFile(t, parent, "my files, old/note", "note\n"))
	if got := runFrom(t, parent, "cat", dir+"/note"); got.Exit != 1 {
		t.Errorf("control: it is visible with no grant: %+v", got)
	}
	harness.WantOutput(t, runFrom(t, parent, "--ro", "my files, old", "cat", dir+"/note"), "note\n")
	harness.WantOutput(t, runFrom(t, parent, "--ro", dir+"/note:/in, here/n", "cat", "/in, here/n"), "note\n")
	write := []string{dir + ":/data", "--workdir", "/data", "cp", "note", "copy"}
	if got := runFrom(t, parent, append([]string{"--ro"}, write...)...); got.Exit != 1 || !strings.Contains(got.Stderr, "Read-only") {
		t.Errorf("writing through --ro: %+v", got)
	}
	harness.WantOutput(t, runFrom(t, parent, append([]string{"--rw"}, write...)...), "")
	if got := harness.ReadFile(t, dir+"/copy"); got != "note\n" {
		t.Errorf("the copy holds %q", got)
	}
	harness.WantOutput(t, runFrom(t, parent, "--tmpfs", "/a, b", "--workdir", "/a, b", "sh", "-c", "touch f; pwd; echo $(($(stat -f -c '%b * %S' .) >> 20))"), "/a, b\n64\n")
}

func TestCLIAllowSensitive(t *testing.T) {
	home := t.TempDir()
	harness.WriteFile(t, home, ".ssh/canary", "canary")
	run := func(flags ...string) harness.Outcome {
		jail := harness.Command(t, append(append([]string{"run"}, flags...), "--ro", home+"/.ssh:/keys", "cat", "/keys/canary")...)
		jail.Env = append(os.Environ(), "HOME="+home)
		return harness.Finish(t, jail)
	}
	harness.WantMessage(t, run(), 125, "--allow-sensitive")
	harness.WantOutput(t, run("--allow-sensitive"), "canary")
}

func TestCLINet(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	connect := fmt.Sprint(": </dev/tcp/127.0.0.1/", listener.Addr().(*net.TCPAddr).Port)
	for mode, exit := range map[string]int{"none": 1, "host": 0} {
		if got := harness.Jail(t, "run", "--net", mode, "bash", "-c", connect); got.Exit != exit {
			t.Errorf("--net %s: %+v", mode, got)
		}
	}
}

func TestCLITTY(t *testing.T) {
	const script = "if [ -t 0 ] && [ -t 1 ]; then stty size; else echo pipes; fi"
	harness.WantOutput(t, harness.Jail(t, "run", "--tty", "sh", "-c", script), "24 80\r\n")
	harness.WantOutput(t, harness.Jail(t, "run", "sh", "-c", script), "pipes\n")
}

func TestCLILabelFindsTheRun(t *testing.T) {
	label := "test=a, " + workload.NewMark()
	var listed harness.Outcome
	jail := harness.Command(t, "run", "--label", label, "sh", "-c", "echo; exec sleep 600")
	stdout, err := jail.StdoutPipe()
	if err == nil {
		err = jail.Start()
	}
	if err == nil {
		_, err = stdout.Read(make([]byte, 1))
	}
	if err != nil {
		t.Fatal(err)
	}
	others := harness.Jail(t, "ps", "--json", "--label", label+"x")
	harness.Eventually(t, "ps lists the run", func() bool {
		listed = harness.Jail(t, "ps", "--json", "--label", label)
		return strings.Contains(listed.Stdout, `"600"`)
	})
	killed := harness.Jail(t, "kill", "--label", label)
	harness.WantOutput(t, others, "")
	err = jail.Wait()
	if killed.Exit != 0 || strings.Count(listed.Stdout, "\n") != 1 || jail.ProcessState.ExitCode() != 137 {
		t.Errorf("ps gave %+v, kill gave %+v, and the run ended with %v", listed, killed, err)
	}
}

func TestCLIBestEffortStillEnforcesWhatItCan(t *testing.T) {
	report, _ := harness.RunJSON(t, "--best-effort", "--memory", "8m", "--in", workload.OnHost(t), "./workload", "touch", "32")
	if report.Status != "memory_limit" || report.Unenforced != nil {
		t.Errorf("%+v", report)
	}
}

func TestCLISeccompStrict(t *testing.T) {
	harness.SkipInVM(t)
	for steps, call := range map[string]string{"children 1": "clone", fmt.Sprint("socket ", syscall.AF_INET): "socket"} {
		harness.WantMessage(t, harness.Finish(t, workload.CLI(t, "--seccomp strict", steps)), 159, call)
		harness.WantOutput(t, harness.Finish(t, workload.CLI(t, "--seccomp default", steps)), "")
	}
	harness.WantOutput(t, harness.Finish(t, workload.CLI(t, "--seccomp strict", "threads 1 say hi")), "hi\n")
}

func TestCLISeccompPolicyFile(t *testing.T) {
	harness.SkipInVM(t)
	dir := t.TempDir()
	call := func(t *testing.T, policy string, number int) harness.Outcome {
		return harness.Finish(t, workload.CLI(t, "--seccomp "+policy, fmt.Sprint("call ", number)))
	}
	for _, policy := range []string{
		harness.CompileSamplePolicy(t),
		harness.WriteFile(t, dir, "policy.json", harness.SamplePolicy),
		harness.WriteFile(t, dir, "windows.json", "\ufeff"+strings.ReplaceAll(harness.SamplePolicy, "\n", "\r\n")),
	} {
		t.Run(filepath.Base(policy), func(t *testing.T) {
			harness.WantOutput(t, call(t, policy, syscall.SYS_FCHDIR), "42")
			harness.WantMessage(t, call(t, policy, syscall.SYS_FLOCK), 159, "flock")
			// The policy allows it, and the guard does not.
			harness.WantMessage(t, call(t, policy, syscall.SYS_MOUNT), 159, "mount")
		})
	}
	harness.WantOutput(t, call(t, "default", syscall.SYS_FCHDIR), fmt.Sprint(int(syscall.EBADF)))
	if got := call(t, "default", syscall.SYS_FLOCK); got.Exit != 0 {
		t.Errorf("control: flock by default: %+v", got)
	}
	typo := harness.WriteFile(t, dir, "typo.json", strings.Replace(harness.SamplePolicy, "ACT_ERRNO", "ACT_ERRON", 1))
	harness.WantMessage(t, harness.Jail(t, "run", "--seccomp", typo, "true"), 125, "typo.json", "SCMP_ACT_ERRON")
	cut := harness.WriteFile(t, dir, "cut.bpf", harness.ReadFile(t, harness.CompileSamplePolicy(t))[:12])
	harness.WantMessage(t, harness.Jail(t, "run", "--seccomp", cut, "true"), 125, "cut.bpf")
}
