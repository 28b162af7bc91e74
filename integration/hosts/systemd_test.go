package hosts_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
)

const (
	systemScope = cgroupRoot + "/system.slice/jail-*.scope"
	userManager = cgroupRoot + "/user.slice/user-" + user + ".slice/user@" + user + ".service"
	userScope   = userManager + "/app.slice/jail-*.scope"
)

func loginShell(name string) host {
	return host{via: []string{"runuser", "-l", name, "-c"}, login: true}
}

func service(options ...string) host {
	return host{via: append([]string{"systemd-run", "--quiet", "--pipe", "--wait", "--collect"}, options...)}
}

func userService(options ...string) host {
	return host{via: slices.Concat(asUser, []string{"env", "XDG_RUNTIME_DIR=/run/user/" + user}, service(options...).via, []string{"--user"})}
}

// keepManager keeps the user's systemd running between logins. Otherwise each login
// would wait for it, and its processes would disturb the checks on cgroups.
func keepManager(t *testing.T, uid string) {
	t.Helper()
	admin(t, "loginctl enable-linger "+uid+"; systemctl start user@"+uid+".service")
}

func TestSystemdRoot(t *testing.T) {
	needVM(t, true)
	t.Run("login shell", func(t *testing.T) {
		keepManager(t, "0")
		checkWorks(t, loginShell("root"), systemScope)
	})
	t.Run("service", func(t *testing.T) {
		checkWorks(t, service(), systemScope)
		checkLibrary(t, service(), movesToScope)
		checkLibrary(t, service(), movesToScope, "embed-with-child", "closed")
	})
	t.Run("service with Delegate", func(t *testing.T) {
		h := service("-p", "Delegate=yes")
		checkWorks(t, h, cgroupRoot+"/system.slice/run-*.service")
		checkLibrary(t, h, movesToChildAndBack)
	})
	t.Run("service that cannot reach systemd", func(t *testing.T) {
		const cutOff = "InaccessiblePaths=-/run/dbus /run/systemd/private"
		refused := service("-p", cutOff).jail(t, "run", "true")
		hint := regexp.MustCompile(`give the service (\S+),`).FindStringSubmatch(refused.Stderr)
		if refused.Exit != 125 || hint == nil {
			t.Fatalf("want a refusal with a setting; got %+v", refused)
		}
		checkLimits(t, service("-p", cutOff, "-p", hint[1]))
	})
	// jail's pid in there is 2, which to systemd is another process.
	t.Run("pid namespace", func(t *testing.T) {
		checkLimits(t, host{via: []string{"unshare", "--pid", "--fork", "--mount-proc", "sh", "-c"}, login: true})
	})
}

// systemd rewrites the cgroups that it has not delegated whenever it reloads.
func TestSystemdReloadKeepsLimits(t *testing.T) {
	needVM(t, true)
	cmd := host{}.command(t, harness.Binary(t, "jail"), "run", "--timeout", "600", "--memory", "8m", "--pids", "4", "sh", "-c", "echo; read line; "+overLimitScript)
	stdin, err := cmd.StdinPipe()
	harness.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	harness.NoError(t, err)
	harness.NoError(t, cmd.Start())
	_, err = stdout.Read(make([]byte, 1))
	harness.NoError(t, err)
	admin(t, "systemctl daemon-reload")
	stdin.Close()
	err = cmd.Wait()
	if cmd.ProcessState.ExitCode() != 137 {
		t.Errorf("want a kill for memory; got %v", err)
	}
	checkNothingLeft(t)
}

func TestSystemdUserWithoutManager(t *testing.T) {
	needVM(t, true)
	admin(t, "loginctl disable-linger "+user+"; systemctl stop user@"+user+".service")
	t.Run("service with Delegate, unmarked", func(t *testing.T) {
		h := service("--uid", user, "-p", "Delegate=yes", self(), "unmark")
		checkWorks(t, h, cgroupRoot+"/system.slice/run-*.service")
	})
	t.Run("no login", func(t *testing.T) {
		checkFix(t, host{via: asUser}.shell(t), "cgroup", "systemd gave it no scope")
	})
}

func TestSystemdUser(t *testing.T) {
	needVM(t, true)
	keepManager(t, user)
	t.Run("login shell", func(t *testing.T) {
		checkWorks(t, loginShell("tester"), userScope)
		checkLibrary(t, loginShell("tester"), movesToScope)
	})
	t.Run("service", func(t *testing.T) { checkWorks(t, userService(), userScope) })
	t.Run("service with Delegate", func(t *testing.T) {
		checkLibrary(t, userService("-p", "Delegate=yes"), movesToChildAndBack)
	})
	t.Run("no session bus", func(t *testing.T) {
		const bus = "/run/user/" + user + "/bus"
		harness.NoError(t, os.Rename(bus, bus+".away"))
		t.Cleanup(func() { harness.NoError(t, os.Rename(bus+".away", bus)) })
		checkLimits(t, host{via: asUser})
	})
	t.Run("cpuset", func(t *testing.T) {
		s := host{via: []string{"su", "-l", "tester", "-c"}, login: true}.shell(t)
		if o := s.jail(t, "run", "--cpuset", "0", "true"); o.Exit != 125 || !strings.Contains(o.Stderr, "cpuset controller") {
			t.Fatalf("want a refusal; got %+v", o)
		}
		check := checkNamed(t, runDoctor(t, s), "cpuset")
		if check.Status != "warn" {
			t.Fatalf("want a warning; got %+v", check)
		}
		s.paste(t, check.Fix)
		checkRuns(t, s, "--cpuset", "0")
	})
}
