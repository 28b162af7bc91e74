package nsjail

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/cgroup"
	"github.com/jail/jail/internal/sandbox/early/wire"
	"github.com/jail/jail/internal/sandbox/grants"
)

var (
	// ErrNotFound means that the program does not exist in the sandbox.
	ErrNotFound = errors.New("program not found")
	// ErrNotExecutable means that it exists and cannot be run: it lacks the
	// permission, its interpreter or its loader.
	ErrNotExecutable = errors.New("cannot execute")
	// ErrSensitive means that a grant needs [Config.AllowSensitive].
	ErrSensitive = grants.ErrSensitive
	// ErrClosed means that the Sandbox or Pool has been closed.
	ErrClosed = errors.New("the sandbox is closed")
)

// A HostError says that this host cannot apply one of the sandbox's guards.
type HostError struct {
	// Guard is "namespaces", "mounts", "seccomp" or "cgroup", and never empty.
	Guard string
	// Err is the cause, and is never nil.
	Err error
	// Fix is a command or a sentence that removes the cause. It is empty if none is known.
	Fix string
}

func (e *HostError) Error() string {
	if e.Fix == "" {
		return e.Guard + ": " + e.Err.Error()
	}
	return e.Guard + ": " + e.Err.Error() + "; to fix it: " + e.Fix
}

func (e *HostError) Unwrap() error { return e.Err }

// A notExecutableError is an [ErrNotExecutable] that knows which file is at fault.
type notExecutableError struct{ cause *wire.Failure }

func (e notExecutableError) Error() string   { return ErrNotExecutable.Error() + ": " + e.cause.Text }
func (e notExecutableError) Unwrap() []error { return []error{ErrNotExecutable, e.cause} }

// NotExecutableFile lets jaild tell a client's broken program from a broken toolchain.
func (e notExecutableError) NotExecutableFile() string { return e.cause.File }

func cgroupError(err error) error {
	if unusable, ok := errors.AsType[*cgroup.UnusableError](err); ok {
		return &HostError{Guard: "cgroup", Err: err, Fix: unusable.Fix}
	}
	return &HostError{Guard: "cgroup", Err: err}
}

// initError turns what the init reported into the error that callers know.
func initError(f *wire.Failure) error {
	errno := unix.Errno(f.Errno)
	switch f.Fault {
	case wire.NotFound:
		return fmt.Errorf("%w: %w", ErrNotFound, f)
	case wire.NotExecutable:
		return notExecutableError{f}
	case wire.Namespaces:
		return &HostError{Guard: "namespaces", Err: f, Fix: namespaceFix(errno)}
	case wire.Mounts:
		return &HostError{Guard: "mounts", Err: f, Fix: mountFix(f)}
	case wire.Seccomp:
		return &HostError{Guard: "seccomp", Err: f, Fix: seccompFix(errno)}
	case wire.Cgroup:
		return &HostError{Guard: "cgroup", Err: f, Fix: "start jail from a cgroup inside the subtree that holds the parent"}
	}
	return f
}

const (
	containerFix = "a seccomp filter around jail refuses this; in a container, use --security-opt seccomp=unconfined"
	kernelFix    = "use Linux 5.15 or newer"
)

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
		return "AppArmor restricts user namespaces: install the profile that `jail doctor` prints"
	case errno == unix.EACCES && apparmorConfines():
		return "an AppArmor profile around jail refuses this; in a container, use --security-opt apparmor=unconfined"
	case filtered():
		return containerFix
	}
	return "run jail outside any chroot, and allow user namespaces in the host's security module"
}

func mountFix(f *wire.Failure) string {
	switch errno := unix.Errno(f.Errno); {
	case errno == unix.EPERM && strings.Contains(f.Text, "/proc") && !apparmorRestricts() && procMasked():
		return "parts of /proc are masked; in a container, use --security-opt systempaths=unconfined or procMount: Unmasked"
	case errno == unix.EPERM:
		return namespaceFix(errno)
	case errno == unix.EACCES && !strings.HasPrefix(f.Text, "open"): // not a grant that the caller may not read
		return namespaceFix(errno)
	case errno == unix.ENOSYS && filtered():
		return containerFix
	case errno == unix.ENOSYS:
		return kernelFix
	}
	return ""
}

func seccompFix(errno unix.Errno) string {
	switch {
	case errno == unix.EBUSY:
		return "a filter around jail already has a listener, and the kernel allows only one: run jail outside it"
	case filtered():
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

// apparmorRestricts is true on Ubuntu since 24.04, where a program that has no
// profile can create a user namespace and cannot use it.
func apparmorRestricts() bool {
	return os.Geteuid() != 0 && sysctl("kernel/apparmor_restrict_unprivileged_userns") == "1" && !strings.HasSuffix(apparmorLabel(), ")")
}

func filtered() bool {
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
