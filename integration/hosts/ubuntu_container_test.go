package hosts_test

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// The restriction is simulated as in TestAppArmorRestriction. Ubuntu's kernel exempts
// a process for having CAP_SYS_ADMIN or a profile, and not for being root.
func TestAppArmorRestrictsRootInAContainer(t *testing.T) {
	needVM(t, false)
	refused := refusing(unix.SYS_SETHOSTNAME, unix.EPERM)
	asInTheRecipe := slices.Concat(refused, keeping(",+setuid,+setgid,+setfcap"))
	ubuntu := func(label string) string {
		return simulateUbuntu(t) + "mount -t tmpfs tmpfs /proc/$$/attr; mkdir /proc/$$/attr/apparmor\n" +
			"echo " + quote(label) + " > /proc/$$/attr/apparmor/current"
	}

	h := container(t, ubuntu("unconfined"), asInTheRecipe...)
	refusal(t, h, "--security-opt apparmor=jail")
	got := checkNamed(t, runDoctor(t, h), "user namespaces")
	if !strings.Contains(got.Detail, "apparmor=jail") || !strings.Contains(got.Fix, "profile jail ") {
		t.Errorf("the doctor gave %+v", got)
	}

	// With either exemption, the filter is to blame.
	refusal(t, container(t, ubuntu("unconfined"), refused...), "seccomp=unconfined")
	refusal(t, container(t, ubuntu("jail (unconfined)"), asInTheRecipe...), "seccomp=unconfined")
}
