package ruleset

import (
	"math"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// probed are the calls that libraries try and can do without. A filter cannot see what
// they ask for: clone3 and openat2 take it by pointer, and io_uring through shared memory.
const probed = "clone3 openat2 io_uring_setup io_uring_enter io_uring_register"

// guard returns what jail's guarantees need under any policy. It sees only the calls that
// the policy allows. The constants used here are the same on every supported architecture.
func guard() Policy {
	// O_TMPFILE includes O_DIRECTORY, which differs between architectures.
	const tmpfile = unix.O_TMPFILE &^ unix.O_DIRECTORY
	eperm := Errno(unix.EPERM)

	return Policy{Default: Allow, Rules: slices.Concat(
		rules(Errno(unix.ENOSYS), probed),

		// A new user namespace would give back every capability.
		anyBit(Forbid, "clone", 0, unix.CLONE_NEWNS|unix.CLONE_NEWCGROUP|unix.CLONE_NEWUTS|
			unix.CLONE_NEWIPC|unix.CLONE_NEWUSER|unix.CLONE_NEWPID|unix.CLONE_NEWNET),
		// No harmless flag of unshare lies above CLONE_SYSVSEM.
		anyBit(Forbid, "unshare", 0, unix.CLONE_NEWNS|unix.CLONE_NEWTIME),
		rules(Forbid, "unshare", Condition{Arg: 0, Op: GreaterOrEqual, Value: unix.CLONE_SYSVSEM << 1}),
		rules(Forbid, "setns"),

		rules(Forbid, `mount umount2 pivot_root chroot mount_setattr move_mount open_tree open_tree_attr
			fsopen fsconfig fsmount fspick`),
		// A file handle reaches past the root.
		rules(Forbid, "open_by_handle_at"),
		// Keyrings belong to a user, not to a namespace.
		rules(Forbid, "add_key request_key keyctl"),
		// These need no privilege on many hosts, and are the usual tools of a kernel exploit.
		rules(Forbid, "bpf perf_event_open userfaultfd"),
		rules(Forbid, `init_module finit_module delete_module kexec_load kexec_file_load reboot
			swapon swapoff acct iopl ioperm`),

		// Both type into a terminal.
		rules(Forbid, "ioctl", int32Is(1, unix.TIOCSTI)),
		rules(Forbid, "ioctl", int32Is(1, unix.TIOCLINUX)),
		// Choosing a terminal's line discipline loads a kernel module.
		rules(eperm, "ioctl", int32Is(1, unix.TIOCSETD)),

		// vsock reaches the hypervisor from any network namespace.
		rules(Forbid, "socket socketpair", int32Is(0, unix.AF_VSOCK)),
		otherFamilies(),

		// The newest listener decides. The kernel refuses a second one only while jail's is
		// open, so a program that outlived the supervisor could approve its own calls.
		anyBit(Errno(unix.EBUSY), "seccomp", 1, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER),

		// The program may share a uid with the init, whose limits it could then lower.
		rules(eperm, "prlimit64", Condition{Arg: 0, Op: NotEqual}, Condition{Arg: 2, Op: NotEqual}),

		// What is written to a granted directory belongs to the caller, who may be root.
		setID("chmod fchmod creat mknod", 1),
		setID("fchmodat fchmodat2 mknodat", 2),
		setID("open", 2, hasBits(1, unix.O_CREAT)),
		setID("open", 2, hasBits(1, tmpfile)),
		setID("openat", 3, hasBits(2, unix.O_CREAT)),
		setID("openat", 3, hasBits(2, tmpfile)),
		// A whiteout is a character device that needs no capability.
		rules(eperm, "mknod", isDevice(1)),
		rules(eperm, "mknodat", isDevice(2)),
		anyBit(eperm, "renameat2", 4, unix.RENAME_WHITEOUT),

		quotaRules(),
	)}
}

// otherFamilies refuses every socket family but UNIX (1), INET (2), INET6 (10), NETLINK (16)
// and VSOCK (40), which has its own rule. Asking for a rare one loads its kernel module.
func otherFamilies() []Rule {
	action := Errno(unix.EAFNOSUPPORT)
	var all []Rule
	// Aligned blocks, because a rule cannot test an argument against two bounds.
	for _, block := range []struct{ first, size uint64 }{
		{3, 1}, {4, 4}, {8, 2}, {11, 1}, {12, 4}, {17, 1}, {18, 2}, {20, 4}, {24, 8}, {32, 8},
	} {
		in := Condition{Arg: 0, Op: MaskedEqual, Mask: math.MaxUint32 &^ (block.size - 1), Value: block.first}
		all = append(all, rules(action, "socket socketpair", in)...)
	}
	// This overlaps the rule for VSOCK when the high half is set. Both refuse, and compiling
	// checks that the earlier one wins; a rule for each remaining bit would be far longer.
	return append(all, rules(action, "socket socketpair", Condition{Arg: 0, Op: Greater, Value: unix.AF_VSOCK})...)
}

// setID refuses a setuid or setgid bit in the mode argument.
func setID(calls string, mode uint, when ...Condition) []Rule {
	return anyBit(Errno(unix.EPERM), calls, mode, unix.S_ISUID|unix.S_ISGID, when...)
}

// isDevice holds for S_IFCHR and S_IFBLK, which differ in one bit.
func isDevice(mode uint) Condition {
	return Condition{Arg: mode, Op: MaskedEqual, Mask: unix.S_IFMT &^ (unix.S_IFCHR ^ unix.S_IFBLK), Value: unix.S_IFCHR}
}

// int32Is compares an argument of which the kernel reads only the low half.
func int32Is(arg uint, value uint64) Condition {
	return Condition{Arg: arg, Op: MaskedEqual, Mask: math.MaxUint32, Value: value}
}

func hasBits(arg uint, bits uint64) Condition {
	return Condition{Arg: arg, Op: MaskedEqual, Mask: bits, Value: bits}
}

// anyBit makes a rule for each of bits, since libseccomp can test only for all of them.
func anyBit(action Action, calls string, arg uint, bits uint64, when ...Condition) []Rule {
	var all []Rule
	for ; bits != 0; bits &= bits - 1 {
		all = append(all, rules(action, calls, append(slices.Clone(when), hasBits(arg, bits&-bits))...)...)
	}
	return all
}

// rules makes the same rule for each of the space-separated calls.
func rules(action Action, calls string, when ...Condition) []Rule {
	var all []Rule
	for call := range strings.FieldsSeq(calls) {
		all = append(all, Rule{Call: call, When: when, Action: action})
	}
	return all
}
