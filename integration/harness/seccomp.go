package harness

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// SamplePolicy refuses one call and forbids another, both of which the default list allows.
const SamplePolicy = `{
  "defaultAction": "SCMP_ACT_ALLOW",
  "syscalls": [
    {"names": ["fchdir"], "action": "SCMP_ACT_ERRNO", "errnoRet": 42},
    {"names": ["flock"], "action": "SCMP_ACT_KILL_PROCESS"}
  ]
}
`

// CompileSamplePolicy returns the path of SamplePolicy as jail-seccomp compiles it.
func CompileSamplePolicy(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "policy.bpf")
	compile := exec.Command(Binary(t, "jail-seccomp"), "--output", path, "-")
	compile.Stdin = strings.NewReader(SamplePolicy)
	if got := Finish(t, compile); got.Exit != 0 {
		t.Fatalf("jail-seccomp: %s", got.Stderr)
	}
	return path
}
