package harness

import (
	"fmt"
	"os"
	"sync"
	"testing"

	"golang.org/x/sys/unix"
)

// KernelLacksOverlays is true for an ordinary user before Linux 6.6.
var KernelLacksOverlays = sync.OnceValue(func() bool {
	var host unix.Utsname
	var major, minor int
	if err := unix.Uname(&host); err != nil {
		panic(err)
	}
	if _, err := fmt.Sscanf(unix.ByteSliceToString(host.Release[:]), "%d.%d", &major, &minor); err != nil {
		panic(err)
	}
	return os.Geteuid() != 0 && (major < 6 || major == 6 && minor < 6)
})

// NeedOverlays skips a test that needs copy-on-write where the kernel has none.
func NeedOverlays(t *testing.T) {
	t.Helper()
	if KernelLacksOverlays() {
		t.Skip("an ordinary user needs Linux 6.6")
	}
}
