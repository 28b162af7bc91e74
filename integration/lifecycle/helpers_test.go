package lifecycle_test

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

// commandInState starts a program with the probe's exec-in-state settings.
func commandInState(t *testing.T, settings string, program string, args ...string) *exec.Cmd {
	t.Helper()
	return exec.CommandContext(t.Context(), harness.Binary(t, "probe"),
		slices.Concat([]string{"exec-in-state"}, strings.Fields(settings), []string{program}, args)...)
}

// embedder returns a command that runs the current test again in a process of its
// own, where embedded returns the tracker's config.
func embedder(t *testing.T, tracker *harness.Tracker) *exec.Cmd {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), self, "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), "JAIL_TEST_TRACKER="+tracker.Name+" "+tracker.Parent)
	return cmd
}

// embedded reports whether this process was started by embedder.
func embedded() (nsjail.Config, bool) {
	name, parent, ok := strings.Cut(os.Getenv("JAIL_TEST_TRACKER"), " ")
	return (&harness.Tracker{Name: name, Parent: parent}).Config(), ok
}

// ownResources lists the test process's descriptors, its children, dead or alive,
// and the goroutines that run the product's code.
func ownResources() (held []string) {
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		if target, err := os.Readlink("/proc/self/fd/" + entry.Name()); err == nil {
			held = append(held, "descriptor "+entry.Name()+" "+target)
		}
	}
	for _, pid := range harness.PIDsWhere(func(pid int) bool { return harness.ProcStatus(pid, "PPid") == os.Getpid() }) {
		held = append(held, fmt.Sprint("child ", pid))
	}
	stacks := make([]byte, 4<<20)
	for stack := range strings.SplitSeq(string(stacks[:runtime.Stack(stacks, true)]), "\n\n") {
		if strings.Contains(stack, "/jail/nsjail.") || strings.Contains(stack, "/jail/internal/") {
			id, _, _ := strings.Cut(stack, " [")
			held = append(held, id+stack[strings.LastIndex(stack, "\n"):])
		}
	}
	return held
}

func resourcesSince(before []string) []string {
	return slices.DeleteFunc(ownResources(), func(held string) bool { return slices.Contains(before, held) })
}

// checkReleased wants no resources beyond before. It waits, as a goroutine may be about to return.
func checkReleased(t *testing.T, before []string, after string) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); len(resourcesSince(before)) > 0; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%s left %q", after, resourcesSince(before))
		}
	}
}

func soakIsFull() bool { return os.Getenv("JAIL_SOAK") == "full" }

// sizeFor picks a count for the emulated CPU, for `make test` or for `make soak`.
func sizeFor(emulated, short, full int) int {
	if soakIsFull() {
		return full
	} else if harness.InVM() {
		return emulated
	}
	return short
}
