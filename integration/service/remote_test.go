package service_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/jail/jail/integration/harness"
)

// The address is of a range for documentation, and exists only in the test's namespace.
const (
	remoteAddress = "192.0.2.1"
	inNamespace   = "JAIL_TEST_OUTER_NETWORK"
)

// TestOffTheLoopback runs itself again in a network namespace, so that the port is open to nobody.
func TestOffTheLoopback(t *testing.T) {
	ip := harness.Need(t, "ip")
	namespace, err := os.Readlink("/proc/self/ns/net")
	harness.NoError(t, err)
	if outer := os.Getenv(inNamespace); outer == "" {
		if os.Geteuid() != 0 {
			t.Skip("needs root, to make a network namespace")
		}
		again := exec.Command("/proc/self/exe", "-test.run", "^"+t.Name()+"$", "-test.v")
		again.Env = append(os.Environ(), inNamespace+"="+namespace, "JAIL_TEST_BIN="+filepath.Dir(harness.Binary(t, "jaild")))
		again.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
		if got := harness.Finish(t, again); got.Exit != 0 || !strings.Contains(got.Stdout, "--- PASS") {
			t.Errorf("%s%s", got.Stdout, got.Stderr)
		}
		return
	} else if outer == namespace {
		t.Fatal("this is the host's network")
	}
	for _, args := range [][]string{{"link", "set", "lo", "up"}, {"address", "add", remoteAddress + "/32", "dev", "lo"}} {
		if got := harness.Finish(t, exec.Command(ip, args...)); got.Exit != 0 {
			t.Fatal(got.Stderr)
		}
	}
	const token = "s3cret"
	for _, listen := range []string{remoteAddress + ":2358", "0.0.0.0:2358", ":2358"} {
		refuses(t, "needs a token", "serve", "--listen", listen)
		d := setup{env: []string{"JAILD_TOKEN=" + token}}.start(t, "serve", "--listen", listen)
		d.address = remoteAddress + ":2358"
		d.get(t, "/healthz").want(t, 200)
		for _, headers := range [][]string{nil, {"Authorization", "Bearer "}, {"X-Auth-Token", token + "x"}, {"Host", "localhost"}} {
			d.post(t, "/v1/execute", bash("true"), headers...).want(t, 401)
			d.post(t, waitForAll, bashSubmission("true"), headers...).want(t, 401)
			d.get(t, "/metrics", headers...).want(t, 401)
		}
		d.post(t, "/v1/execute", bash("echo hi"), "Authorization", "Bearer "+token, "Host", "judge.example").want(t, 200, "stdout", "hi\n")
		d.post(t, waitForAll, bashSubmission("echo hi"), "X-Auth-Token", token).want(t, 201, "stdout", "hi\n")
		d.post(t, "/v1/execute", bash(": </dev/tcp/"+remoteAddress+"/2358"), "X-Auth-Token", token).want(t, 200, "stderr", containing("unreachable"))
		d.stop(t)
	}
}
