package programs_test

import (
	"bufio"
	"io"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

func execCode(t *testing.T, language, code string, flags ...string) harness.Outcome {
	t.Helper()
	return harness.Jail(t, append([]string{"exec", "--timeout", "5m", "--lang", language, "-c", code}, flags...)...)
}

// Each program is killed after it has printed, so whatever it had buffered is lost.
func TestOutputIsWrittenAsItIsPrinted(t *testing.T) {
	harness.SkipInVM(t)
	for language, c := range map[string]struct{ needs, code string }{
		"python": {"python3", "import os\nprint('started')\nos.kill(os.getpid(), 9)"},
		"ruby":   {"ruby", "puts 'started'\nProcess.kill(9, $$)"},
		"perl":   {"perl", `print "started\n"; kill 9, $$`},
		"lua":    {"lua5.4", `io.write("started\n") os.execute("kill -9 $PPID")`},
		"c":      {"gcc", "#include <stdio.h>\n#include <signal.h>\nint main() { puts(\"started\"); raise(9); }"},
	} {
		t.Run(language, func(t *testing.T) {
			harness.Need(t, c.needs)
			t.Setenv("XDG_CACHE_HOME", t.TempDir()) // Another test could be filling the shared one.
			if got := execCode(t, language, c.code); got.Stdout != "started\n" {
				t.Errorf("jail exec: %+v", got)
			}
			r := runner.New(runner.Options{Cold: true})
			defer r.Close()
			got, err := r.Exec(t.Context(), runner.Source{Language: language, Files: []nsjail.File{{Data: []byte(c.code)}}}, nsjail.Cmd{})
			if err != nil || got.Status != nsjail.Signaled || len(got.Stdout) != 0 {
				t.Errorf("as the judge runs it: %+v and the error %v", got.Report(), err)
			}
		})
	}
}

func TestRuntimesCanUseTheirHeapAndStack(t *testing.T) {
	harness.SkipInVM(t)
	for name, c := range map[string]struct{ needs, language, code string }{
		"java array": {"javac", "java", `class A { public static void main(String[] x) { int[] t = new int[190 << 18]; System.out.println(t[7] + 1); } }`},
		"java garbage": {"javac", "java", `class A { public static void main(String[] x) { int[][] t = new int[100_000][];
			for (int i = 0; i < 500_000; i++) t[i % t.length] = new int[300]; System.out.println(1); } }`},
		"ruby recursion": {"ruby", "ruby", "def f(n) n == 0 ? 1 : f(n - 1) end\nputs f(500_000)"},
	} {
		t.Run(name, func(t *testing.T) {
			harness.Need(t, c.needs)
			harness.WantOutput(t, execCode(t, c.language, c.code, "--memory", "256m"), "1\n")
		})
	}
}

func TestAProgramMayLiftTheDefaultStackLimit(t *testing.T) {
	host := harness.Finish(t, exec.Command("sh", "-c", "ulimit -Hs")).Stdout
	harness.WantOutput(t, harness.Jail(t, "run", "sh", "-c", "ulimit -s $(ulimit -Hs); ulimit -s"), host)
	harness.WantOutput(t, harness.Jail(t, "run", "--stack", "1m", "sh", "-c", "ulimit -Hs"), "1024\n")
}

func TestProfilesHaveRoomInTmpAndCanExecuteThere(t *testing.T) {
	harness.SkipInVM(t)
	const script = "head -c 100M /dev/zero >/tmp/wheel && cp /bin/echo /tmp && /tmp/echo ran"
	for profile, needs := range map[string]string{"python": "python3", "javascript": "node", "java": "javac", "ruby": "ruby"} {
		t.Run(profile, func(t *testing.T) {
			harness.Need(t, needs)
			harness.WantOutput(t, harness.Jail(t, "run", "--timeout", "5m", "--profile", profile, "--", "sh", "-c", script), "ran\n")
		})
	}
}

// With --target, pip unpacks in /tmp first.
func TestPipInstallsALargeWheel(t *testing.T) {
	harness.SkipInVM(t)
	harness.Need(t, "python3")
	if got := execCode(t, "python", "import pip"); got.Exit != 0 {
		t.Skipf("the profile's Python has no pip: %+v", got)
	}
	harness.WantOutput(t, execCode(t, "python", `import os, subprocess, sys, zipfile
with zipfile.ZipFile("big-1-py3-none-any.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
    wheel.writestr("big.dat", bytes(70 << 20))
    for name, text in ("METADATA", "Metadata-Version: 2.1\nName: big\nVersion: 1"), ("WHEEL", "Wheel-Version: 1.0"), ("RECORD", ""):
        wheel.writestr("big-1.dist-info/" + name, text)
subprocess.run([sys.executable, "-m", "pip", "install", "-qq", "--no-index", "--target", "site", wheel.filename], check=True)
print(os.path.getsize("site/big.dat") >> 20)`, "--memory", "512m"), "70\n")
}

func TestSignalGroupReachesTheProgramsChildren(t *testing.T) {
	output, outputEnd := io.Pipe()
	defer output.Close()
	cmd := harness.Shell(`trap : INT; sh -c 'echo ready; exec sleep 600'; exit $?`)
	cmd.Stdout, cmd.Limits.WallTime = outputEnd, 2*time.Minute
	process := harness.Start(t, harness.NewSandbox(t, nsjail.Config{}), cmd)
	if line, err := bufio.NewReader(output).ReadString('\n'); !strings.HasPrefix(line, "ready") {
		t.Fatalf("got %q and the error %v", line, err)
	}
	harness.NoError(t, process.SignalGroup(syscall.SIGINT))
	if result := harness.Wait(t, process); result.ExitCode != 128+int(syscall.SIGINT) {
		t.Errorf("%+v", result.Report())
	}
}

func TestSourceCodeCanOpenATerminal(t *testing.T) {
	harness.SkipInVM(t)
	harness.Need(t, "python3")
	const code = `import os; outer, inner = os.openpty(); os.write(outer, b"hi\n"); print(os.ttyname(inner), os.read(inner, 9))`
	harness.WantOutput(t, execCode(t, "python", code), "/dev/pts/0 b'hi\\n'\n")
}
