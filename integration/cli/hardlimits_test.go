package cli_test

import (
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/integration/harness/workload"
)

func TestAHardLimitThatMayExplainAFailureIsNamed(t *testing.T) {
	harness.SkipInVM(t)
	program := workload.OnHost(t)
	for _, c := range []struct {
		ulimit, args string
		exit         int
		note         string
	}{
		{"ulimit -s 8192", "recurse 20000", 139, "the stack to 8 MiB (ulimit -Hs)"},
		{"ulimit -s 8192", "recurse 7000 exit 1", 1, "the stack to 8 MiB"},
		{"ulimit -s 8192", "recurse 7000", 0, ""},
		{"ulimit -s 8192", "exit 1", 1, ""},
		{"ulimit -S -s 8192", "recurse 20000 crash null", 139, ""},
		{"ulimit -n 200", "open 500", 1, "open files to 200 (ulimit -Hn)"},
		{"ulimit -n 2000", "open 500 exit 1", 1, ""},
		{"ulimit -d 1048576", "touch 2000", 1, "the data segment to 1 GiB (ulimit -Hd)"},
	} {
		got := harness.JailUnder(t, c.ulimit, append([]string{"run", "--memory=64m", "--in", program, "/box/workload"}, strings.Fields(c.args)...)...)
		if got.Exit != c.exit || !strings.Contains(got.Stderr, c.note) || c.note == "" && got.Stderr != "" {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

func TestALimitAboveTheHardOneWorksAfterUlimit(t *testing.T) {
	harness.SkipInVM(t)
	run := []string{"run", "--open-files", "300", "sh", "-c", "ulimit -n"}
	harness.WantMessage(t, harness.JailUnder(t, "ulimit -n 200", run...), 125, "raise that with ulimit")
	harness.WantOutput(t, harness.JailUnder(t, "ulimit -n 300", run...), "300\n")
}

func TestDoctorNamesHardLimits(t *testing.T) {
	harness.SkipInVM(t)
	got := harness.JailUnder(t, "ulimit -s 8192 -f 1048576", "doctor")
	for _, want := range []string{"the stack to 8 MiB", "the size of a file to 1 GiB"} {
		if got.Exit != 0 || !strings.Contains(got.Stdout, "warn  hard limits      a hard limit cuts "+want) {
			t.Errorf("want a warning of %s, got %+v", want, got)
		}
	}
	if got := harness.JailUnder(t, "ulimit -S -s 8192", "doctor"); strings.Contains(got.Stdout, "the stack") {
		t.Errorf("a soft limit: %+v", got)
	}
}
