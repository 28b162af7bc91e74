package integration_test

import (
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
)

// The init and the CLI's head start run before other packages are initialised.
// That is sound only while nothing that they use has an initialiser of its own.
func TestEarlyCodeNeedsNoInitialiser(t *testing.T) {
	cmd := harness.Command(t, "--version")
	cmd.Env = []string{"GODEBUG=inittrace=1"}
	position := map[string]int{}
	for line := range strings.Lines(harness.Finish(t, cmd).Stderr) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[0] == "init" {
			position[strings.TrimPrefix(fields[1], "github.com/jail/jail/")] = len(position) + 1
		}
	}
	for _, name := range []string{"mount", "internal/sandbox/early/rawfs", "internal/sandbox/early/rootfs", "internal/sandbox/early/pid1", "internal/sandbox/early/wire", "internal/sandbox/early/rawtask", "internal/sandbox/launch"} {
		if position[name] != 0 {
			t.Errorf("%s has an initialiser, which will not have run when it is used", name)
		}
	}
	for _, order := range [][2]string{{"internal/sandbox/early/takeover", "os"}, {"cmd/jail/internal/headstart", "github.com/urfave/cli/v2"}} {
		if early, late := position[order[0]], position[order[1]]; early == 0 || early > late {
			t.Errorf("%s is initialised at position %d, and %s at %d", order[0], early, order[1], late)
		}
	}
}
