package confinement_test

import (
	"testing"
	"time"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

func TestV8TerminalsNeedNoFlag(t *testing.T) {
	harness.Need(t, "/usr/bin/script")
	harness.WantOutput(t, harness.Jail(t, "run", "--timeout", "5m", "script", "-qc", "tty; echo hi >$(tty)", "/dev/null"), "/dev/pts/0\r\nhi\r\n")
}

func TestC19TerminalsAreBounded(t *testing.T) {
	const script = `for count in {0..99}; do exec {fd}<>/dev/ptmx || break; done 2>/dev/null; echo $count`
	harness.WantOutput(t, harness.Jail(t, "run", "--timeout", "5m", "bash", "-c", script), "32\n")
}

func TestC14TerminalsLeaveNoTraceInAPool(t *testing.T) {
	pool := harness.NewPool(t, nsjail.Config{}, 1)
	const look = `ls /dev/pts; stat -c %a /dev/pts /dev/pts/ptmx
		stat --printf '%x\n%y\n%z\n' /dev/pts/ptmx | uniq | wc -l`
	const untouched = "ptmx\n755\n666\n1\n"
	const change = `exec 3<>/dev/ptmx; chmod 700 /dev/pts /dev/pts/ptmx; touch /dev/pts/ptmx; ls /dev/pts`
	wantText(t, "the run that has a terminal", string(harness.RunIn(t, pool, harness.Shell(change)).Stdout), "0\nptmx\n")
	wantText(t, "the next", stdoutIn(t, pool, harness.Shell(look)), untouched)

	// The kernel notes the use of a terminal only once in eight seconds.
	use := harness.Shell(`exec 3<>/dev/ptmx
		until [ "$(stat -c %y /dev/pts/ptmx)" != "$(stat -c %z /dev/pts/ptmx)" ]; do sleep 1; printf x >&3; done`)
	use.Limits.WallTime = 5 * time.Minute
	stdoutIn(t, pool, use)
	wantText(t, "after a terminal was written to", stdoutIn(t, pool, harness.Shell(look)), untouched)
}
