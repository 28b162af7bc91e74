package programs_test

import (
	"strings"
	"testing"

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
