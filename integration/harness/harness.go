// Package harness holds what the black-box tests share.
package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

const module = "github.com/jail/jail"

var built struct {
	sync.Mutex
	dir string
}

// Main runs a package's tests with the cache that all tests share, and removes what Binary built.
func Main(m *testing.M) {
	shareCache()
	status := m.Run()
	os.RemoveAll(built.dir)
	os.Exit(status)
}

// Binary returns the path of a program that `make test-bin` builds: from the directory
// $JAIL_TEST_BIN if that is set, and otherwise freshly built.
func Binary(t testing.TB, name string) string {
	t.Helper()
	if dir := os.Getenv("JAIL_TEST_BIN"); dir != "" {
		return filepath.Join(dir, name)
	}
	built.Lock()
	defer built.Unlock()
	if built.dir == "" {
		dir, err := os.MkdirTemp("", "jail-test-bin")
		if err == nil {
			err = os.Chmod(dir, 0o755)
		}
		if err != nil {
			t.Fatal(err)
		}
		built.dir = dir
	}
	if name == "jail" || name == "jaild" {
		build(t, "jail-unpack") // They look for it beside themselves.
	}
	return build(t, name)
}

func build(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(built.dir, name)
	if _, err := os.Stat(path); err == nil {
		return path
	}
	source, cgo := module+"/cmd/"+name, "0"
	switch name {
	case "probe":
		source = module + "/integration/probe"
	case "nats-server": // go.mod names it as a tool
		source = "github.com/nats-io/nats-server/v2"
	case "jail-seccomp":
		cgo = "1"
	}
	cmd := exec.Command("go", "build", "-o", path, source)
	cmd.Env = append(os.Environ(), "CGO_ENABLED="+cgo)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("build %s: %v\n%s", name, err, output)
	}
	return path
}

// InVM reports whether the CPU is emulated, and so some twenty times slower.
func InVM() bool { return os.Getenv("JAIL_TEST_VM") != "" }

// Need skips the test if a program is missing. In CI that is a failure.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil && os.Getenv("CI") != "" {
		t.Fatalf("%s is not installed", program)
	} else if err != nil {
		t.Skipf("%s is not installed", program)
	}
	return path
}

// SkipInVM skips a test that starts many runs and depends on neither the
// cgroup version nor the user.
func SkipInVM(t *testing.T) {
	t.Helper()
	if InVM() {
		t.Skip("slow on an emulated CPU, and no different there; the native run covers it")
	}
}

// RootFS returns the Debian tree of scripts/rootfs, or skips the test.
func RootFS(t *testing.T) string {
	t.Helper()
	tree := os.Getenv("JAIL_TEST_ROOTFS")
	if tree == "" && os.Getenv("CI") != "" {
		t.Fatal("JAIL_TEST_ROOTFS is not set")
	} else if tree == "" {
		t.Skip("JAIL_TEST_ROOTFS is not set: scripts/rootfs builds a Debian tree and prints its path")
	}
	return tree
}
