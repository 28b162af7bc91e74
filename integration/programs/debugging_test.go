package programs_test

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/integration/harness"
)

func TestTheDebugFilterLetsDebuggersWork(t *testing.T) {
	harness.SkipInVM(t)
	for want, command := range map[string][]string{
		"exit_group(0)":   {"/usr/bin/strace", "-f", "-o", "/dev/stdout", "sh", "-c", "true | true"},
		"exited normally": {"/usr/bin/gdb", "-batch", "-ex", "starti", "-ex", "x/i $pc", "-ex", "continue", "/bin/true"},
	} {
		t.Run(command[0], func(t *testing.T) {
			harness.Need(t, command[0])
			if got, _ := harness.RunJSON(t, append([]string{"--seccomp", "debug"}, command...)...); !strings.Contains(got.Stdout, want) {
				t.Errorf("under debug: %+v", got)
			}
			if got := harness.Jail(t, append([]string{"run"}, command...)...); got.Exit != 159 {
				t.Errorf("under default: %+v", got)
			}
		})
	}
}

func TestAProgramThatAsksToBeTracedStillReportsItsCrash(t *testing.T) {
	harness.SkipInVM(t)
	script := fmt.Sprintf("syscall(%d, 0, 0, 0, 0); kill SEGV => $$; sleep 600", unix.SYS_PTRACE)
	if got := harness.Jail(t, "run", "--seccomp", "debug", harness.Need(t, "perl"), "-e", script); got.Exit != 128+int(unix.SIGSEGV) {
		t.Errorf("%+v", got)
	}
}

func TestSanitizedProgramsRun(t *testing.T) {
	harness.SkipInVM(t)
	harness.Need(t, "/usr/bin/gcc")
	const leaky = `#include <stdio.h>
		#include <stdlib.h>
		void *volatile kept;
		int main() { for (int i = 0; i < 9; i++) kept = malloc(9); puts("ran"); }`
	sanitize := []string{"--compiler-flag", "-fsanitize=address,undefined"}
	harness.WantOutput(t, execCode(t, "c", leaky, sanitize...), "ran\n")
	harness.WantOutput(t, execCode(t, "c", leaky, append(sanitize, "--env", "ASAN_OPTIONS=symbolize=0")...), "ran\n")
	source := harness.WriteFile(t, t.TempDir(), "a.c", leaky)
	harness.WantOutput(t, harness.Jail(t, "run", "--timeout", "5m", "--in", source, "sh", "-c", "gcc -fsanitize=address a.c && ./a.out"), "ran\n")
	if got := execCode(t, "c", leaky, append(sanitize, "--seccomp", "debug")...); !strings.Contains(got.Stderr, "detected memory leaks") {
		t.Errorf("under debug: %+v", got)
	}
}
