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
	const encoded = 6 * (32 << 20)
	cmd := harness.Command(t, "run", "--json", "head", "-c", "32M", "/dev/zero")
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
	if _, err = io.Copy(io.Discard, stdout); err == nil {
		err = cmd.Wait()
	}
	if err != nil {
		t.Error(err)
	}
}
