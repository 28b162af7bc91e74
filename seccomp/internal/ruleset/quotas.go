package ruleset

import (
	"math"
	"slices"

	"golang.org/x/sys/unix"
)

// Constants that package unix lacks.
const (
	shmLock          = 11
	shmHugeTLB       = 0o4000
	ipv6FlowLabelMgr = 32
)

const (
	defaultPipeSize = 64 << 10
	maxAttribute    = 4 << 10 // about what ext4 takes
)

// quotaRules refuses what no limit of a run covers: memory that the kernel charges to no
// cgroup, and quotas that all users or all of one user's processes share. Each errno is
// one that some ordinary host gives, so programs are ready for it.
func quotaRules() []Rule {
	noOption := Errno(unix.ENOPROTOOPT)
	return slices.Concat(
		// One call can take all of the host's fs.aio-max-nr.
		rules(Errno(unix.ENOSYS), "io_setup"),

		// Huge pages come from a pool of the host's, outside the memory limit.
		anyBit(Errno(unix.ENOMEM), "mmap", 3, unix.MAP_HUGETLB),
		anyBit(Errno(unix.ENOMEM), "shmget", 2, shmHugeTLB),
		anyBit(Errno(unix.EINVAL), "memfd_create", 1, unix.MFD_HUGETLB),

		// Unlike mlock, these count against the locked memory of all the user's processes.
		rules(Errno(unix.EPERM), "shmctl", int32Is(1, shmLock)),
		socketOption(noOption, unix.SOL_SOCKET, unix.SO_ZEROCOPY),

		// 64 of the largest pipes would shrink every new pipe of the same user.
		rules(Errno(unix.EPERM), "fcntl", int32Is(1, unix.F_SETPIPE_SZ), Condition{Arg: 2, Op: Greater, Value: defaultPipeSize}),

		// A socket's filter takes from net.core.bpf_jit_limit, which seccomp filters need too.
		socketOption(noOption, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER),
		socketOption(noOption, unix.SOL_SOCKET, unix.SO_ATTACH_REUSEPORT_CBPF),
		// The host has 4,096 flow labels for all network namespaces.
		socketOption(noOption, unix.SOL_IPV6, ipv6FlowLabelMgr),

		// The supervisor counts the queues of TCP and UDP, not those of SCTP, DCCP, MPTCP and the like.
		rules(Errno(unix.EPROTONOSUPPORT), "socket", isInternet(), Condition{Arg: 2, Op: Greater, Value: unix.IPPROTO_ICMPV6}),
		rules(Errno(unix.EPROTONOSUPPORT), "socket", isInternet(), isRareType()),

		// An access control list is charged to nobody. A filter cannot see the size in setxattrat.
		rules(Errno(unix.ENOSPC), "setxattr lsetxattr fsetxattr", Condition{Arg: 3, Op: Greater, Value: maxAttribute}),
		rules(Errno(unix.ENOSYS), "setxattrat"),
	)
}

func socketOption(action Action, level, option uint64) []Rule {
	return rules(action, "setsockopt", int32Is(1, level), int32Is(2, option))
}

// isInternet holds for the families INET and INET6, which differ in one bit. With
// the high half set, otherFamilies refuses them.
func isInternet() Condition {
	return Condition{Arg: 0, Op: MaskedEqual, Mask: math.MaxUint64 &^ (unix.AF_INET ^ unix.AF_INET6), Value: unix.AF_INET}
}

// isRareType holds for the socket types from 4 to 7, which include SEQPACKET and DCCP.
func isRareType() Condition {
	return Condition{Arg: 1, Op: MaskedEqual, Mask: math.MaxUint32 &^ (unix.SOCK_CLOEXEC | unix.SOCK_NONBLOCK | 3), Value: 4}
}
