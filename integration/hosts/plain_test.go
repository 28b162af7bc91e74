package hosts_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/jail/jail/integration/harness"
)

func withParent(dir string, via ...string) []string {
	return append([]string{"env", "JAIL_CGROUP_PARENT=" + dir}, via...)
}

// userHost is the ordinary user, alone in a delegated cgroup.
func userHost(t *testing.T) host {
	t.Helper()
	return host{cgroup: delegate(t, newCgroup(t, allControllers)), via: asUser}
}

func TestRootWithoutSystemd(t *testing.T) {
	needVM(t, false)
	t.Run("in the root cgroup", func(t *testing.T) {
		admin(t, "echo -cpu -cpuset -memory -pids > "+cgroupRoot+"/cgroup.subtree_control") // as after boot
		checkWorks(t, host{}, cgroupRoot)
		checkLibrary(t, host{}, stays)
	})
	t.Run("alone in a child", func(t *testing.T) {
		h := host{cgroup: newCgroup(t, allControllers)}
		checkWorks(t, h, h.cgroup)
		checkLibrary(t, h, movesToChildAndBack)
		checkLibrary(t, h, movesToChildAndBack, "embed-with-child", "open")
		if enabled := read(h.cgroup + "/cgroup.subtree_control"); enabled != "" {
			t.Errorf("the cgroup still hands down %q, so no process can enter it", enabled)
		}
	})
	t.Run("sharing a child, with a named parent", func(t *testing.T) {
		parent := newCgroup(t, allControllers)
		h := host{cgroup: newCgroup(t, allControllers), via: withParent(parent)}
		addBystander(t, h.cgroup)
		checkWorks(t, h, parent)
	})
}

func TestFlagWinsOverEnvironment(t *testing.T) {
	needVM(t, false)
	h := host{via: withParent("/missing")}
	refusal(t, h, "/missing")
	checkRuns(t, h, "--cgroup-parent", newCgroup(t, allControllers))
}

func TestUserInDelegatedSubtree(t *testing.T) {
	needVM(t, false)
	t.Run("alone", func(t *testing.T) {
		h := userHost(t)
		checkWorks(t, h, h.cgroup)
		checkLibrary(t, h, movesToChildAndBack)
	})
	t.Run("from a shared child", func(t *testing.T) {
		parent := userHost(t).cgroup
		h := host{cgroup: parent + "/shell", via: withParent(parent, asUser...)}
		harness.NoError(t, os.Mkdir(h.cgroup, 0o755))
		addBystander(t, h.cgroup)
		checkWorks(t, h, parent)
		// The bystander is root's, so some kernels refuse the user this one controller.
		s := h.shell(t)
		if _, fix, refused := strings.Cut(s.jail(t, "run", "--cpuset", "0", "true").Stderr, "to fix it: "); refused {
			s.paste(t, fix)
		}
		checkRuns(t, s, "--cpuset", "0")
	})
}

// A user namespace may not clear the flags of a mount that it inherits, nor
// change how it records access times.
func TestBindsWithLockedFlags(t *testing.T) {
	needVM(t, false)
	h, dir := userHost(t), publicDir(t)
	var grants []string
	var script, want string
	for _, flags := range []string{"nosuid", "nodev", "noexec", "noatime", "strictatime,nodiratime", "nosuid,nodev,noatime"} {
		source, inside := dir+"/"+flags, "/"+flags
		h.setUp += fmt.Sprintf("mkdir -p %[1]s; mount -t tmpfs -o %[2]s,uid=%[3]s tmpfs %[1]s; echo %[2]s > %[1]s/file\n", source, flags, user)
		grants = append(grants, "--ro", source+":/ro"+inside, "--rw", source+":/rw"+inside)
		script += fmt.Sprintf("read a < /ro%[1]s/file; echo $a > /rw%[1]s/new; read b < /ro%[1]s/new; read c < /all%[1]s/new; echo $b $c\n"+
			"[ ! -w /ro%[1]s ]; [ ! -w /all%[1]s ]\n", inside)
		want += flags + " " + flags + "\n"
	}
	h.setUp += "mount -o remount,bind,noatime /proc; mount -o remount,bind,nosuid,nodev,noatime /"
	o := h.jail(t, slices.Concat([]string{"run", "--ro", dir + ":/all"}, grants, []string{"sh", "-ec", script})...)
	if o != (harness.Outcome{Stdout: want}) {
		t.Errorf("got %+v, want %q", o, want)
	}
	// The control: the flags are locked, and a remount that adds one is what works.
	o = h.run(t, "unshare", "-Urm", "sh", "-c",
		`mount -o remount,bind,ro,nosuid "$0" && echo added; mount --options-mode ignore -o remount,bind,ro,suid "$0" && echo cleared`, dir+"/nosuid")
	if strings.TrimSpace(o.Stdout) != "added" {
		t.Errorf("the flags are not locked: %+v", o)
	}
}
