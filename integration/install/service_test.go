package install_test

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
)

const (
	address    = "http://127.0.0.1:2358"
	unitCgroup = "/system.slice/jaild.service"
)

// The guest has no compiler. This language needs what a compiled one does: the
// operator's profiles, and the compiler's cache.
const language = `description = "Bash, after a greeting from the cache"
[source]
extensions = [".greet"]
run = ["bash", "a.out"]
[compile]
command = ["sh", "-c", 'cat /cache/*/greeting "$0" >a.out', "{entry}"]
out = ["a.out"]
[cache]
missing = ["sh", "-c", "test -e /cache/*/greeting || echo greeting"]
fill = ["sh", "-c", "mkdir layer; echo echo hello >layer/greeting"]
`

func property(t *testing.T, name string) string {
	t.Helper()
	return run(t, "systemctl", "show", "--value", "--property", name, "jaild")
}

func checkState(t *testing.T, when, want string) {
	t.Helper()
	if got := property(t, "UnitFileState") + " " + property(t, "ActiveState"); got != want {
		t.Fatalf("%s the unit is %q, want %q", when, got, want)
	}
}

func awaitService(t *testing.T) {
	t.Helper()
	harness.Eventually(t, "jaild answers", func() bool {
		answer, err := http.Get(address + "/healthz")
		return err == nil && answer.Body.Close() == nil && answer.StatusCode == http.StatusOK
	})
}

type result struct{ Status, Stdout string }

func execute(t *testing.T, code string, memory int) (r result) {
	t.Helper()
	request, err := json.Marshal(map[string]any{"language": "greet", "code": code, "limits": map[string]int{"memory_bytes": memory, "timeout_ms": 60_000}})
	harness.NoError(t, err)
	answer, err := http.Post(address+"/v1/execute", "application/json", strings.NewReader(string(request)))
	harness.NoError(t, err)
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	harness.NoError(t, err)
	if json.Unmarshal(body, &r) != nil || answer.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s: %s", code, answer.Status, body)
	}
	return r
}

func TestService(t *testing.T) {
	if !harness.InVM() || os.Getenv("JAIL_TEST_SYSTEMD") == "" || os.Getenv("JAIL_TEST_DIST") == "" {
		t.Skip("needs the virtual machine with systemd: make test-vm-install")
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(try(t, "journalctl", "--unit", "jaild", "--no-pager").Stdout)
		}
	})
	run(t, "dpkg", "--install", deb("amd64"))
	checkState(t, "once installed", "disabled inactive")
	if o := try(t, "systemd-analyze", "verify", "--man=no", "jaild.service"); o != (harness.Outcome{}) {
		t.Errorf("systemd finds fault with the unit: %+v", o)
	}
	checkConfines(t, "jail", "run")

	harness.WriteFile(t, "/etc", "jail/profiles/greet.toml", language)
	harness.WriteFile(t, "/etc", "default/jaild", "JAILD_FLAGS=\"--lang greet --max-timeout 2m\"\n")
	run(t, "systemctl", "enable", "--now", "jaild")
	awaitService(t)
	pid := property(t, "MainPID")
	if got := strings.Fields(run(t, "ps", "-o", "user=,args=", pid)); strings.Join(got, " ") != "jaild /usr/bin/jaild serve --lang greet --max-timeout 2m" {
		t.Errorf("the service is %q", got)
	}

	const greedy = "dd if=/dev/zero of=/dev/null bs=32M count=1 && echo fed"
	if got := execute(t, greedy, 64<<20); got != (result{"ok", "hello\nfed\n"}) {
		t.Errorf("under the limit: %+v", got)
	}
	if got := execute(t, greedy, 16<<20); got != (result{"memory_limit", "hello\n"}) {
		t.Errorf("over the limit: %+v", got)
	}
	if got := harness.ReadFile(t, "/proc/"+pid+"/cgroup"); !strings.HasPrefix(got, "0::"+unitCgroup) {
		t.Errorf("jaild has left its unit for %s", got)
	}
	glob(t, "/var/lib/jaild/*")
	glob(t, "/var/cache/jaild/*")

	run(t, "systemctl", "kill", "--kill-whom", "main", "--signal", "KILL", "jaild")
	harness.Eventually(t, "systemd restarts it", func() bool { return property(t, "NRestarts") == "1" })
	awaitService(t)

	// A stop lets the job that is running finish.
	stopped := make(chan harness.Outcome, 1)
	t.Run("stop", func(t *testing.T) {
		const stop = "until pgrep -x sleep; do read -t 0.2 <> <(:); done; systemctl stop jaild"
		go func() { stopped <- try(t, "timeout", "150", "bash", "-c", stop) }()
		if got := execute(t, "sleep 8; echo finished", 64<<20); got != (result{"ok", "hello\nfinished\n"}) {
			t.Errorf("got %+v", got)
		}
		if o := <-stopped; o.Exit != 0 {
			t.Errorf("%s: %+v", stop, o)
		}
	})
	checkState(t, "once stopped", "enabled inactive")
	if got := property(t, "Result") + " " + property(t, "ExecMainStatus"); got != "success 0" {
		t.Errorf("it ended with %q", got)
	}
	if _, err := os.Stat("/sys/fs/cgroup" + unitCgroup); !os.IsNotExist(err) {
		t.Errorf("its cgroup is still there: %v", err)
	}

	run(t, "systemctl", "start", "jaild")
	awaitService(t)
	pid = property(t, "MainPID")
	run(t, "dpkg", "--install", deb("amd64"))
	awaitService(t)
	if property(t, "MainPID") == pid {
		t.Error("an upgrade left the old binary running")
	}

	run(t, "dpkg", "--purge", "jail")
	if o := try(t, "pgrep", "--uid", "jaild"); o.Exit != 1 {
		t.Errorf("processes outlive the package: %+v", o)
	}
	if left := run(t, "find", "/etc/systemd", "/var/cache", "-name", "jaild*"); left != "" {
		t.Errorf("left behind: %s", left)
	}
	glob(t, "/var/lib/jaild/*")
}
