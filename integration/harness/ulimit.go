package harness

import (
	"os"
	"os/exec"
	"slices"
	"testing"
)

// JailUnder runs the CLI after a shell's ulimit command, whose limits it cannot lift.
func JailUnder(t *testing.T, ulimit string, args ...string) Outcome {
	t.Helper()
	command := slices.Concat([]string{"bash", "-c", ulimit + ` && exec "$@"`, "bash", Binary(t, "jail")}, args)
	if os.Geteuid() == 0 {
		command = append([]string{Need(t, "setpriv"), "--bounding-set=-sys_resource", "--inh-caps=-sys_resource"}, command...)
	}
	return Finish(t, exec.CommandContext(t.Context(), command[0], command[1:]...))
}
