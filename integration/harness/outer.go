package harness

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// LimitMemory makes the tracker's cgroup a host with that many bytes and no swap.
func (tr *Tracker) LimitMemory(bytes int64) {
	tr.t.Helper()
	limit, written := fmt.Sprint(bytes), 0
	for _, dir := range tr.Dirs {
		for _, setting := range [][2]string{
			{"memory.limit_in_bytes", limit}, {"memory.memsw.limit_in_bytes", limit}, {"memory.max", limit}, {"memory.swap.max", "0"},
		} {
			name := filepath.Join(dir, setting[0])
			if _, err := os.Stat(name); !errors.Is(err, fs.ErrNotExist) {
				NoError(tr.t, os.WriteFile(name, []byte(setting[1]), 0))
				written++
			}
		}
	}
	if written == 0 {
		tr.t.Fatalf("no memory limit in %q", tr.Dirs)
	}
}

// Inside returns a jail command that is itself in the tracker's cgroup, with its inits.
func (tr *Tracker) Inside(command string, args ...string) *exec.Cmd {
	tr.t.Helper()
	cmd := exec.CommandContext(tr.t.Context(), Binary(tr.t, "jail"), slices.Concat([]string{command, "--cgroup-parent", "."}, args)...)
	tr.Enter(cmd)
	return cmd
}

// Enter makes cmd start in the tracker's cgroup.
func (tr *Tracker) Enter(cmd *exec.Cmd) {
	const enter = `for dir in $TRACKER_DIRS; do echo $$ >"$dir/cgroup.procs" || exit 99; done; exec "$@"`
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", enter, "sh"}, cmd.Args...)
	cmd.Env = append(cmd.Environ(), "TRACKER_DIRS="+strings.Join(tr.Dirs, " "))
}
