package cli_test

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
)

// Each NUL takes six bytes in JSON, so the whole object does not fit in the bound.
func TestL6ResultObjectIsNotHeldInMemory(t *testing.T) {
	if harness.InVM() {
		t.Skip("encoding 200 MB takes too long on an emulated CPU; the host runs this")
	}
	t.Run("run", func(t *testing.T) {
		checkPeakMemory(t, 0, "run", "--json", "head", "-c", "32M", "/dev/zero")
	})
	t.Run("call", func(t *testing.T) { // It fails, since head gives no answer.
		checkPeakMemory(t, 1, "call", "--json", "--output", "64m", "--timeout", "60s", "--program", "--", "head", "-c", "32M", "/dev/zero")
	})
}

// checkPeakMemory runs a command whose result object holds 32 MiB of NUL bytes.
func checkPeakMemory(t *testing.T, wantExit int, args ...string) {
	const encoded = 6 * (32 << 20)
	cmd := harness.Command(t, args...)
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err == nil {
		_, err = io.CopyN(io.Discard, stdout, encoded-4<<20) // jail is then still writing
	}
	if err != nil {
		t.Fatal(err)
	}
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
	_, figure, _ := strings.Cut(string(status), "VmHWM:")
	var peakKiB int
	if _, err := fmt.Sscan(figure, &peakKiB); err != nil || peakKiB<<10 > encoded {
		t.Errorf("jail held %d MiB for 32 MiB of output (%v)", peakKiB>>10, err)
	}
	if _, err := io.Copy(io.Discard, stdout); err != nil {
		t.Error(err)
	}
	err = cmd.Wait()
	if cmd.ProcessState.ExitCode() != wantExit {
		t.Errorf("jail ended with %v, want exit status %d", err, wantExit)
	}
}
