package confinement_test

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

func TestC8HostListenersAreOutOfReachUnlessGranted(t *testing.T) {
	loopback, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	harness.NoError(t, err)
	defer loopback.Close()
	abstract, err := net.Listen("unix", "@jail-test-"+rand.Text())
	harness.NoError(t, err)
	defer abstract.Close()
	_, port, err := net.SplitHostPort(loopback.Addr().String())
	harness.NoError(t, err)
	reach := probeAction("reach-listeners", port, abstract.Addr().String())
	run := func(flags ...string) harness.Outcome {
		return harness.Jail(t, append(append([]string{"run", probeGrant(t)}, flags...), reach.Args...)...)
	}
	const refused = "loopback: ECONNREFUSED\nabstract: ECONNREFUSED\n"
	wantText(t, "by default", stdoutOfCLI(t, run()), refused)
	wantText(t, "--net none", stdoutOfCLI(t, run("--net=none")), refused)
	wantText(t, "in a pool", stdoutIn(t, harness.NewPool(t, harness.Probe(t), 1), reach), refused)
	wantRefusal(t, run("--net="), "none or host")
	wantText(t, "--net host", stdoutOfCLI(t, run("--net=host")), "loopback: ok\nabstract: ok\n")
}

func TestC8NoRouteLeadsOut(t *testing.T) {
	const script = "readlink /proc/self/ns/net; tail -n +2 /proc/net/route; grep -v ' lo$' /proc/net/ipv6_route; :"
	own, routes, _ := strings.Cut(stdoutOfCLI(t, harness.Jail(t, "run", "sh", "-c", script)), "\n")
	if own == hostNamespace(t, "net") || routes != "" {
		t.Errorf("the sandbox is in %s, with the routes %q", own, routes)
	}
	shared, _, _ := strings.Cut(stdoutOfCLI(t, harness.Jail(t, "run", "--net=host", "sh", "-c", script)), "\n")
	wantText(t, "with --net host", shared, hostNamespace(t, "net"))
}

// A pool replaces only what it finds used, so cleaning up an obvious trace could
// also remove one that it would have missed. Each group therefore gets its own run.
var traceGroups = [][]string{
	{"box", "tmp", "dev-shm", "tmpfs", "shm", "sem", "msg", "mqueue", "process"},
	{"box-mode"}, {"box-time"}, {"inode-number"}, {"signal"}, {"port"}, {"socket"},
}

func tracePool(t *testing.T, size int) *nsjail.Pool {
	config := harness.Probe(t)
	config.Tmpfs = []nsjail.Tmpfs{{Target: "/scratch"}}
	return harness.NewPool(t, config, size)
}

func leavingTraces(t *testing.T, traces []string) nsjail.Cmd {
	return probeAction(append([]string{"leave-traces", hostNamespace(t, "pid")}, traces...)...)
}

func wantTraces(t *testing.T, when, output string, traces ...string) {
	t.Helper()
	wantText(t, "found "+when, parseFields(output)["found"], fmt.Sprint(traces))
}

func TestC14NothingPassesThroughAPool(t *testing.T) {
	pool := tracePool(t, 1)
	for _, traces := range traceGroups {
		wantTraces(t, "by the run that left them", stdoutIn(t, pool, leavingTraces(t, traces)), traces...)
		wantTraces(t, "by the next", stdoutIn(t, pool, probeAction(append([]string{"find-traces"}, traces...)...)))
	}
}

func TestC14NothingPassesSideBySide(t *testing.T) {
	pool := tracePool(t, 2)
	for _, traces := range traceGroups {
		input, endInput := io.Pipe()
		output, outputEnd := io.Pipe()
		cmd := leavingTraces(t, traces)
		cmd.Stdin, cmd.Stdout = input, outputEnd
		first, err := pool.Start(t.Context(), cmd)
		harness.NoError(t, err)
		go func() {
			result, err := first.Wait()
			outputEnd.CloseWithError(fmt.Errorf("the first run ended: %v, %s", err, result.Stderr))
		}()
		var line string
		for lines := bufio.NewReader(output); !strings.HasPrefix(line, "found"); {
			line, err = lines.ReadString('\n')
			harness.NoError(t, err)
		}
		wantTraces(t, "by the run that left them", line, traces...)
		wantTraces(t, "beside it", stdoutIn(t, pool, probeAction(append([]string{"find-traces"}, traces...)...)))
		endInput.Close()
		if result, err := first.Wait(); err != nil || result.Status != nsjail.OK {
			t.Errorf("the first run: %v, %+v", err, result.Report())
		}
	}
}

func TestC14FiguresDoNotPassThroughAPool(t *testing.T) {
	pool := harness.NewPool(t, nsjail.Config{}, 1)
	run := func(script string) nsjail.Result {
		cmd := harness.Shell(script)
		cmd.Limits = nsjail.Limits{Pids: 4, CPUTime: 500 * time.Millisecond}
		if harness.InVM() {
			cmd.Limits.CPUTime *= 20 // writing the file alone can take over three seconds
		}
		result, err := pool.Run(t.Context(), cmd)
		harness.NoError(t, err)
		return result
	}
	heavy := run("head -c 24M /dev/zero >big; (for i in 1 2 3 4; do sleep 50 & done); while :; do :; done")
	if heavy.Status != nsjail.CPUTimeLimit || heavy.PeakMemory < 24<<20 || !heavy.PidsLimitHit {
		t.Fatalf("the heavy run: %+v", heavy.Report())
	}
	after := run(":")
	if after.Status != nsjail.OK || after.PeakMemory > heavy.PeakMemory/2 || after.CPUTime > heavy.CPUTime/2 || after.PidsLimitHit {
		t.Errorf("the next run: %+v", after.Report())
	}
}

func TestC14ProcessIDsDoNotCountEarlierRuns(t *testing.T) {
	if _, err := os.Stat("/proc/sys/kernel/ns_last_pid"); err != nil {
		t.Skip("this kernel lacks CONFIG_CHECKPOINT_RESTORE")
	}
	const forks = 40 // far more than the init has threads
	pool := harness.NewPool(t, nsjail.Config{}, 1)
	pid := func(script string) int {
		pid, err := strconv.Atoi(stdoutIn(t, pool, harness.Shell(script, strconv.Itoa(forks))))
		harness.NoError(t, err)
		return pid
	}
	if last, next := pid("for i in $(seq $1); do : & done; printf $!"), pid("printf $$"); last < forks || next >= forks {
		t.Errorf("one run ended at pid %d, and the next began at %d", last, next)
	}
}

// Used scratch space is gathered in a directory of /box to be unmounted.
func TestC14ScratchIsRenewedWhateverStandsInTheWay(t *testing.T) {
	const look = "cut -d' ' -f5 /proc/self/mountinfo; ls -A /box /tmp /dev/shm"
	pool := harness.NewPool(t, nsjail.Config{Disk: 1 << 20}, 1)
	fresh := stdoutIn(t, pool, harness.Shell(look))
	for _, obstacle := range []string{
		":", "mkdir .jail-unmount", "ln -s /usr .jail-unmount", "chmod 0 /box /tmp /dev/shm",
		"! (for i in $(seq 2000); do true >$i || exit; done) 2>/dev/null",
	} {
		stdoutIn(t, pool, harness.Shell("touch /box/a /tmp/a /dev/shm/a && "+obstacle))
		wantText(t, "after "+obstacle, stdoutIn(t, pool, harness.Shell(look)), fresh)
	}
}
