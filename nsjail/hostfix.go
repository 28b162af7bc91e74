package nsjail

// This file finds the Fix of a HostError, from the errno and the state of the host.

import (
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/sandbox/early/wire"
)

const (
	containerFix = "a seccomp filter around jail refuses this; in a container, use --security-opt seccomp=unconfined"
	kernelFix    = "use Linux 5.15 or newer"
	apparmorFix  = "AppArmor restricts user namespaces: install the profile that `jail doctor` prints; " +
		"for a container, install it on the host and use --security-opt apparmor=jail"
)

// An apparmorError is a refusal by AppArmor's restriction of user namespaces.
type apparmorError struct{ error }

func (e apparmorError) Unwrap() error { return e.error }

// NeedsAppArmorProfile lets `jail doctor` print the profile in place of the Fix.
func (apparmorError) NeedsAppArmorProfile() {}

// namespaceError returns the HostError for a step that needs the user namespace.
func namespaceError(guard string, cause error, fix string) error {
	if fix == apparmorFix {
		cause = apparmorError{cause}
	}
	return &HostError{Guard: guard, Err: cause, Fix: fix}
}

func namespaceFix(errno unix.Errno) string {
	switch {
	case errno == unix.ENOSPC:
		for _, kind := range []string{"user", "mnt", "pid", "net", "ipc", "uts", "cgroup"} {
			if name := "max_" + kind + "_namespaces"; sysctl("user/"+name) == "0" {
				return setSysctl("user/"+name, "15000")
			}
		}
		return "raise the user.max_*_namespaces sysctls"
	case errno == unix.EINVAL:
		return "use a kernel that has user, pid, network, IPC, UTS and cgroup namespaces"
	case errno != unix.EPERM && errno != unix.EACCES && errno != unix.ENOSYS:
		return ""
	case os.Geteuid() != 0 && sysctl("kernel/unprivileged_userns_clone") == "0":
		return setSysctl("kernel/unprivileged_userns_clone", "1")
	case apparmorRestricts():
		return apparmorFix
	case errno == unix.EACCES && apparmorConfines():
		return "an AppArmor profile around jail refuses this; in a container, use --security-opt apparmor=unconfined"
	case underSeccomp():
		return containerFix
	}
	return "run jail outside any chroot, and allow user namespaces in the host's security module"
}

func mountFix(f *wire.Failure) string {
	switch errno := unix.Errno(f.Errno); {
	case errno == unix.EPERM && f.Fault == wire.ProcMount && !apparmorRestricts() && procMasked():
		return "parts of /proc are masked; in a container, use --security-opt systempaths=unconfined or procMount: Unmasked"
	case errno == unix.EPERM:
		return namespaceFix(errno)
	case errno == unix.EACCES && f.Fault != wire.GrantSource:
		return namespaceFix(errno)
	case errno == unix.ENOSYS && underSeccomp():
		return containerFix
	case errno == unix.ENOSYS:
		return kernelFix
	}
	return ""
}

func seccompFix() string {
	if underSeccomp() {
		return containerFix
	}
	return kernelFix + ", built with CONFIG_SECCOMP_FILTER"
}

func sysctl(name string) string {
	value, _ := os.ReadFile("/proc/sys/" + name) // one that is absent restricts nothing
	return strings.TrimSpace(string(value))
}

// setSysctl needs neither the sysctl program nor, for root, sudo: small images
// have none.
func setSysctl(name, value string) string {
	if os.Geteuid() == 0 {
		return "echo " + value + " > /proc/sys/" + name
	}
	return "echo " + value + " | sudo tee /proc/sys/" + name
}

// apparmorLabel is "unconfined", or a profile's name and then its mode in brackets.
func apparmorLabel() string {
	label, _ := os.ReadFile("/proc/self/attr/apparmor/current") // absent without AppArmor
	return strings.TrimSpace(string(label))
}

func apparmorConfines() bool { return strings.HasSuffix(apparmorLabel(), "(enforce)") }

// apparmorRestricts is true on Ubuntu since 24.04, where a program that has neither a
// profile nor CAP_SYS_ADMIN can create a user namespace and cannot use it.
func apparmorRestricts() bool {
	return sysctl("kernel/apparmor_restrict_unprivileged_userns") == "1" && !strings.HasSuffix(apparmorLabel(), ")") && !hasSysAdmin()
}

func hasSysAdmin() bool {
	var sets [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return err == nil && sets[0].Effective&(1<<unix.CAP_SYS_ADMIN) != 0
}

func underSeccomp() bool {
	mode, err := unix.PrctlRetInt(unix.PR_GET_SECCOMP, 0, 0, 0, 0)
	return err == nil && mode == unix.SECCOMP_MODE_FILTER
}

// procMasked reports whether something covers a part of /proc, in which case the
// kernel lets no user namespace mount another.
func procMasked() bool {
	mounts, _ := os.ReadFile("/proc/self/mounts")
	for line := range strings.Lines(string(mounts)) {
		if fields := strings.Fields(line); len(fields) > 1 && strings.HasPrefix(fields[1], "/proc/") &&
			fields[1] != "/proc/sys/fs/binfmt_misc" && fields[1] != "/proc/fs/nfsd" {
			return true
		}
	}
	return false
}
