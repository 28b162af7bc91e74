package hosts_test

import (
	"os"
	"testing"

	"github.com/jail/jail/integration/harness"
)

// Each command that jail suggests is pasted into the shell that it was printed to.
func TestFix(t *testing.T) {
	needVM(t, false)
	userSubtree := func(t *testing.T) {
		t.Cleanup(func() { removeCgroup(t, cgroupRoot+"/sandboxes-"+user) })
	}
	t.Run("root shares a child", func(t *testing.T) {
		h := host{cgroup: newCgroup(t, allControllers)}
		addBystander(t, h.cgroup)
		checkFix(t, h.shell(t), "cgroup", "other processes share")
	})
	t.Run("user shares a delegated cgroup", func(t *testing.T) {
		checkFix(t, userHost(t).shell(t), "cgroup", "other processes share")
	})
	t.Run("user has no subtree", func(t *testing.T) {
		userSubtree(t)
		checkFix(t, host{via: asUser}.shell(t), "cgroup", "permission denied")
	})
	t.Run("user has no subtree in a container", func(t *testing.T) {
		checkFix(t, container(t, "", asUser...).shell(t), "cgroup", "permission denied")
	})
	t.Run("user is outside the subtree", func(t *testing.T) {
		checkFix(t, host{via: withParent(userHost(t).cgroup, asUser...)}.shell(t), "cgroup", "outside the subtree")
	})
	t.Run("parent is missing", func(t *testing.T) {
		checkFix(t, host{via: withParent(newCgroup(t, "") + "/new")}.shell(t), "cgroup", "no such file")
	})
	t.Run("controllers are not offered", func(t *testing.T) {
		above := newCgroup(t, "")
		addBystander(t, above)
		harness.NoError(t, os.Mkdir(above+"/parent", 0o755))
		checkFix(t, host{via: withParent(above + "/parent")}.shell(t), "memory", "not offered the memory controller")
	})
	t.Run("no cgroup mount", func(t *testing.T) {
		checkFix(t, host{setUp: "umount " + cgroupRoot}.shell(t), "cgroup", "no mounted cgroup")
	})
	t.Run("mount is from another cgroup namespace", func(t *testing.T) {
		s := host{cgroup: newCgroup(t, allControllers), via: []string{"unshare", "--cgroup", "--mount"}}.shell(t)
		s.paste(t, refusal(t, s, "no mounted cgroup"))
		s.paste(t, refusal(t, s, "other processes share"))
		checkRuns(t, s)
	})
	t.Run("read-only mount", func(t *testing.T) {
		checkFix(t, host{setUp: readOnlyCgroups}.shell(t), "cgroup", "read-only")
	})
	for _, c := range []struct {
		setting string
		user    bool
	}{{"user/max_user_namespaces", false}, {"user/max_net_namespaces", true}, {"kernel/unprivileged_userns_clone", true}} {
		t.Run(c.setting, func(t *testing.T) {
			file := "/proc/sys/" + c.setting
			was := read(file)
			if was == "" {
				t.Skip("the guest's kernel has no " + file)
			}
			s := host{}.shell(t)
			if c.user {
				s = userHost(t).shell(t)
				s.paste(t, refusal(t, s, "other processes share"))
			}
			t.Cleanup(func() { harness.NoError(t, os.WriteFile(file, []byte(was), 0)) })
			harness.NoError(t, os.WriteFile(file, []byte("0"), 0))
			checkFix(t, s, "user namespaces", c.setting)
		})
	}
}
