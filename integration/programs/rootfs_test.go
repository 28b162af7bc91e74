package programs_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
	"github.com/jail/jail/nsjail"
)

func TestRootFSReplacesTheHostsSystem(t *testing.T) {
	tree := harness.RootFS(t)
	programs, err := os.ReadDir(filepath.Join(tree, "usr/bin"))
	if err != nil {
		t.Fatal(err)
	}
	want := ""
	for _, program := range programs {
		want += program.Name() + "\n"
	}
	list := []string{"ls", "-A", "/usr/bin"}
	if got := harness.Jail(t, append([]string{"run", "--rootfs", tree}, list...)...); got != (harness.Outcome{Stdout: want}) {
		t.Errorf("/usr/bin is not the tree's: exit %d, %s", got.Exit, got.Stderr)
	}
	if got := harness.Jail(t, append([]string{"run"}, list...)...); got.Exit != 0 || got.Stdout == want {
		t.Errorf("control: the host's /usr/bin looks the same: exit %d, %s", got.Exit, got.Stderr)
	}
}

func TestRootFSRunsItsOwnPrograms(t *testing.T) {
	tree := harness.RootFS(t)
	pool := harness.NewPool(t, nsjail.Config{RootFS: tree}, 1)
	for script, want := range map[string]string{
		"cat /etc/debian_version":                    harness.ReadFile(t, filepath.Join(tree, "etc/debian_version")),
		"dpkg-query -W -f '${Status}' bash":          "install ok installed",
		"echo 3 4 | bash hypot.sh":                   "héllo 5\n",
		"id -un; pwd; cat /proc/self/comm /dev/null": "jail\n/box\ncat\n",
	} {
		got := harness.RunIn(t, pool, nsjail.Cmd{Args: []string{"sh", "-c", script}, In: []nsjail.File{{Host: "testdata/hypot.sh"}}})
		if got.Status != nsjail.OK || string(got.Stdout) != want {
			t.Errorf("%s: got %+v, want %q", script, got.Report(), want)
		}
	}
}

func TestRootFSIsReadOnlyAndTakesGrants(t *testing.T) {
	tree, shared := harness.RootFS(t), t.TempDir()
	// /var/tmp is open to everybody, so only the mount can refuse it.
	got := harness.Jail(t, "run", "--rootfs", tree, "--rw", shared+":/opt/new/shared", "touch", "/var/tmp/canary", "/opt/new/shared/made")
	if got.Exit != 1 || strings.Count(got.Stderr, "\n") != 1 || !strings.Contains(got.Stderr, "Read-only file system") {
		t.Errorf("%+v", got)
	}
	for path, want := range map[string]bool{shared + "/made": true, tree + "/var/tmp/canary": false, tree + "/opt/new": false, tree + "/box": false} {
		if _, err := os.Lstat(path); (err == nil) != want {
			t.Errorf("%s: exists is %v, want %v", path, err == nil, want)
		}
	}
}
