// Package seccomp chooses the system calls that a sandboxed program may make.
//
//	filter, err := seccomp.Load("policy.json") // or seccomp.Default(), seccomp.Strict()
//
// Every filter is a policy followed by a guard, which refuses what would break the sandbox
// even where the policy allows it. A filter sees numbers and registers, never memory: it
// cannot tell one path or address from another, nor protect against bugs in allowed calls.
//
// The package needs no cgo. Its filters were compiled by libseccomp and are embedded.
package seccomp

//go:generate go run ./internal/generate

import (
	"cmp"
	"strconv"

	"golang.org/x/sys/unix"
)

// A Filter is a policy for system calls. The zero value acts as [Default].
type Filter struct {
	policy string // valid BPF; empty means defaultPolicy
}

// Default returns the allowlist under which ordinary programs run unchanged.
func Default() Filter { return Filter{policy: defaultPolicy} }

// Strict returns the default allowlist less new processes and sockets. Threads still work.
func Strict() Filter { return Filter{policy: strictPolicy} }

// Debug returns the default allowlist plus what gdb, strace and LeakSanitizer need. The
// program can trace its own processes, and no others.
func Debug() Filter { return Filter{policy: debugPolicy} }

// Program returns the array of struct sock_filter to load, with a listener.
// A forbidden call gives SECCOMP_RET_USER_NOTIF, so that the listener can name it.
//
// A call whose sixth argument is key is always allowed, which lets a filtered thread set up
// a sandbox. The key must be random and kept from the program. With key 0 no call is exempt.
func (f Filter) Program(key uint64) []byte {
	return link(nativeABI, cmp.Or(f.policy, defaultPolicy), guardFilter, key)
}

// SyscallName names the call with the given arch and nr of a struct seccomp_data: "mount",
// "syscall 999" for an unknown number, or "i386:21" for a call through a foreign ABI.
func SyscallName(arch, nr uint32) string {
	decimal := func(n uint32) string { return strconv.FormatUint(uint64(n), 10) }
	switch {
	case arch == unix.AUDIT_ARCH_X86_64 && nr >= x32First && nr <= x32Last:
		return "x32:" + decimal(nr-x32First)
	case arch == nativeABI.Audit:
		return cmp.Or(nativeABI.Name(nr), "syscall "+decimal(nr))
	case arch == unix.AUDIT_ARCH_I386:
		return "i386:" + decimal(nr)
	case arch == unix.AUDIT_ARCH_ARM:
		return "arm:" + decimal(nr)
	}
	return "arch 0x" + strconv.FormatUint(uint64(arch), 16) + ":" + decimal(nr)
}
