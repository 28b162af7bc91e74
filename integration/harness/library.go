package harness

import (
	"context"
	"strconv"
	"strings"
	"testing"

	"github.com/jail/jail/nsjail"
)

// A Runner is a Sandbox or a Pool.
type Runner interface {
	Run(context.Context, nsjail.Cmd) (nsjail.Result, error)
	Start(context.Context, nsjail.Cmd) (*nsjail.Process, error)
	Close() error
}

// NewPool returns a pool that is closed when the test ends.
func NewPool(t *testing.T, config nsjail.Config, size int) *nsjail.Pool {
	t.Helper()
	pool, err := nsjail.NewPool(config, size)
	NoError(t, err)
	t.Cleanup(func() { NoError(t, pool.Close()) })
	return pool
}

// NewSandbox returns a sandbox that is closed when the test ends.
func NewSandbox(t *testing.T, config nsjail.Config) *nsjail.Sandbox {
	t.Helper()
	sandbox, err := nsjail.NewSandbox(t.Context(), config)
	NoError(t, err)
	t.Cleanup(func() { NoError(t, sandbox.Close()) })
	return sandbox
}

// Shell returns a command that runs script with args as $1, $2 and so on.
func Shell(script string, args ...string) nsjail.Cmd {
	return nsjail.Cmd{Args: append([]string{"sh", "-c", script, "sh"}, args...)}
}

// Probe returns a config that has the probe at ProbePath.
func Probe(t testing.TB) nsjail.Config {
	t.Helper()
	return nsjail.Config{Binds: []nsjail.Bind{{Source: Binary(t, "probe"), Target: ProbePath}}}
}

// ProbePath is where Probe puts it.
const ProbePath = "/probe"

// Run is nsjail.Run for a command that must start.
func Run(t testing.TB, config nsjail.Config, cmd nsjail.Cmd) nsjail.Result {
	t.Helper()
	result, err := nsjail.Run(t.Context(), config, cmd)
	if err != nil {
		t.Fatalf("%q: %v", cmd.Args, err)
	}
	return result
}

// RunIn is runner.Run for a command that must start.
func RunIn(t *testing.T, runner Runner, cmd nsjail.Cmd) nsjail.Result {
	t.Helper()
	result, err := runner.Run(t.Context(), cmd)
	if err != nil {
		t.Fatalf("%.200q: %v", cmd.Args[:min(len(cmd.Args), 10)], err)
	}
	return result
}

// Start is runner.Start for a command that must start.
func Start(t *testing.T, runner Runner, cmd nsjail.Cmd) *nsjail.Process {
	t.Helper()
	process, err := runner.Start(t.Context(), cmd)
	if err != nil {
		t.Fatalf("%q: %v", cmd.Args, err)
	}
	return process
}

// Wait is process.Wait for a run that must have a result.
func Wait(t *testing.T, process *nsjail.Process) nsjail.Result {
	t.Helper()
	result, err := process.Wait()
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// WantStdout wants a run that passed and printed exactly stdout.
func WantStdout(t *testing.T, result nsjail.Result, stdout string) {
	t.Helper()
	if result.Status != nsjail.OK || string(result.Stdout) != stdout {
		t.Errorf("got %s with stdout %.300q and stderr %.300q, want %.300q", Verdict(result.Report()), result.Stdout, result.Stderr, stdout)
	}
}

// Verdict spells how a run ended, such as "nonzero_exit 3" or "signaled SIGSEGV".
func Verdict(r nsjail.Report) string {
	words := []string{string(r.Status)}
	if r.ExitCode != nil {
		words = append(words, strconv.Itoa(*r.ExitCode))
	}
	if r.Signal != nil {
		words = append(words, *r.Signal)
	}
	return strings.TrimSpace(strings.Join(append(words, r.Syscall), " "))
}

// WantVerdict compares as many words of Verdict as want has.
func WantVerdict(t *testing.T, r nsjail.Report, want string) {
	t.Helper()
	if got := Verdict(r); !strings.HasPrefix(got+" ", want+" ") {
		t.Errorf("got %q, want %q (CPU %v ms, wall %v ms, peak %d, stdout %.200q, stderr %.500q)",
			got, want, r.CPUTimeMS, r.WallTimeMS, r.PeakMemoryBytes, r.Stdout, r.Stderr)
	}
}
