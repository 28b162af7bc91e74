package hosts_test

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

const (
	// As container engines do it.
	maskProc        = "mount --bind /dev/null /proc/kcore; mount --bind /dev/null /proc/keys; mount -t tmpfs -o ro tmpfs /proc/acpi; mount --bind -o ro /proc/sys /proc/sys"
	readOnlyCgroups = "mount -o remount,bind,ro " + cgroupRoot
)

func container(t *testing.T, setUp string, via ...string) host {
	t.Helper()
	return host{cgroup: newCgroup(t, allControllers), container: true, setUp: setUp, via: via}
}

// keeping is the prefix of a command that root runs with no other capabilities.
func keeping(capabilities string) []string {
	return []string{"setpriv", "--inh-caps", "-all", "--bounding-set", "-all" + capabilities}
}

func TestContainer(t *testing.T) {
	needVM(t, false)
	t.Run("first process", func(t *testing.T) {
		h := container(t, "")
		if o := h.run(t, "sh", "-c", "echo $$; cat /proc/self/cgroup"); o.Stdout != "1\n0::/\n" {
			t.Fatalf("this is no container: %+v", o)
		}
		checkWorks(t, h, h.cgroup)
		checkLibrary(t, h, movesToChildAndBack)
	})
	t.Run("no clone3", func(t *testing.T) {
		h := container(t, "", refusing(unix.SYS_CLONE3, unix.ENOSYS)...)
		checkWorks(t, h, h.cgroup)
	})
	t.Run("masked proc with CAP_SYS_ADMIN", func(t *testing.T) {
		h := container(t, maskProc)
		checkWorks(t, h, h.cgroup)
		checkLibrary(t, h, movesToChildAndBack)
	})
	t.Run("masked proc stays masked for the container", func(t *testing.T) {
		s := container(t, maskProc+"; mount --make-rshared /").shell(t)
		s.paste(t, refusal(t, s, "other processes share"))
		before := s.enter(t, "cat /proc/self/mountinfo")
		checkRuns(t, s)
		if after := s.enter(t, "cat /proc/self/mountinfo"); after != before {
			t.Errorf("the mounts changed from\n%s\nto\n%s", before.Stdout, after.Stdout)
		}
	})
	t.Run("root without CAP_SYS_ADMIN", func(t *testing.T) {
		h := container(t, "", keeping(",+setuid,+setgid,+setfcap")...)
		checkWorks(t, h, h.cgroup)
	})
	t.Run("ordinary user", func(t *testing.T) {
		h := container(t, "", asUser...)
		checkWorks(t, h, delegate(t, h.cgroup))
	})
}

func TestContainerNamesWhatIsMissing(t *testing.T) {
	needVM(t, false)
	for _, c := range []struct {
		name, setUp  string
		via          []string
		check, names string
	}{
		{"masked proc", maskProc, keeping(",+setuid,+setgid,+setfcap"), "mounts", "systempaths=unconfined"},
		{"read-only cgroups", readOnlyCgroups, keeping(",+setuid,+setgid,+setfcap"), "cgroup", "writable-cgroups=true"},
		{"no capabilities", "", keeping(""), "user namespaces", "CAP_SETUID"},
		{"no new namespaces", "", refusing(unix.SYS_UNSHARE, unix.EPERM), "user namespaces", "seccomp=unconfined"},
		{"no pivot_root", "", refusing(unix.SYS_PIVOT_ROOT, unix.EPERM), "mounts", "seccomp=unconfined"},
		{"no seccomp", "", refusing(unix.SYS_SECCOMP, unix.EPERM), "seccomp", "seccomp=unconfined"},
	} {
		t.Run(c.name, func(t *testing.T) {
			h := container(t, c.setUp, c.via...)
			checkRefuses(t, h, c.check, c.names)
			if c.check != "cgroup" {
				if o := h.jail(t, "run", "--best-effort", "echo", "it ran"); o.Exit != 125 || strings.Contains(o.Stdout, "it ran") {
					t.Errorf("--best-effort gave up isolation: %+v", o)
				}
			}
			checkNothingLeft(t)
		})
	}
}
