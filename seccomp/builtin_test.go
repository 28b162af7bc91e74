package seccomp

import (
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/seccomp/internal/ruleset"
)

func TestGeneratedFiltersAreFresh(t *testing.T) {
	if digest, err := os.ReadFile("bpf/tables.sha256"); err != nil || string(digest) != ruleset.Digest() {
		t.Fatalf("the tables have changed: run go generate ./seccomp (read error: %v)", err)
	}
	for _, name := range []string{"default", "strict", "debug"} {
		eachABI(t, name, func(m machine) {
			tables := ruleset.Builtins(m.abi)
			list, guard := tables[name], tables["guard"]
			for _, call := range m.abi.Names {
				if call == "" {
					continue
				}
				probes, err := ruleset.Policy{Rules: slices.Concat(list.Rules, guard.Rules)}.Probes(call)
				if err != nil {
					m.Fatal(err)
				}
				for _, a := range probes {
					want := list.Decide(call, a)
					if want == ruleset.Allow {
						want = guard.Decide(call, a)
					}
					m.want(outcome(uint32(want)), call, a[:]...)
				}
			}
		})
	}
}

func TestGuardHoldsUnderAnyPolicy(t *testing.T) {
	const high = 1 << 32 // the kernel ignores it in an int
	eperm := errno(unix.EPERM)
	for _, name := range []string{"open", "default", "debug"} {
		eachABI(t, name, func(m machine) {
			for call := range strings.FieldsSeq(`setns mount umount2 pivot_root chroot open_tree open_tree_attr move_mount
				fsopen fsconfig fsmount fspick mount_setattr add_key request_key keyctl bpf perf_event_open userfaultfd
				open_by_handle_at init_module finit_module delete_module kexec_load kexec_file_load reboot swapon swapoff`) {
				m.want(forbid, call)
			}
			for call := range strings.FieldsSeq("clone3 openat2 io_uring_setup io_uring_enter io_uring_register") {
				m.want(noSuchSys, call)
			}
			for _, flag := range []uint64{
				unix.CLONE_NEWNS, unix.CLONE_NEWCGROUP, unix.CLONE_NEWUTS, unix.CLONE_NEWIPC,
				unix.CLONE_NEWUSER, unix.CLONE_NEWPID, unix.CLONE_NEWNET,
			} {
				m.want(forbid, "clone", flag|uint64(unix.SIGCHLD))
				m.want(forbid, "clone", flag|high)
				m.want(forbid, "unshare", flag|unix.CLONE_FS)
			}
			m.want(forbid, "unshare", unix.CLONE_NEWTIME)
			m.want(allow, "unshare", unix.CLONE_FS|unix.CLONE_FILES|unix.CLONE_SYSVSEM)
			m.want(allow, "clone", unix.CLONE_VM|unix.CLONE_VFORK|unix.CLONE_PIDFD|uint64(unix.SIGCHLD))

			m.want(forbid, "ioctl", 0, unix.TIOCSTI)
			m.want(forbid, "ioctl", 0, unix.TIOCSTI|high)
			m.want(forbid, "ioctl", 0, unix.TIOCLINUX|high)
			m.want(eperm, "ioctl", 0, unix.TIOCSETD|high)
			m.want(allow, "ioctl", 0, unix.TIOCGWINSZ)

			for _, call := range []string{"socket", "socketpair"} {
				for family := uint64(1); family < 300; family++ {
					switch family {
					case unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK:
						m.want(allow, call, family)
					case unix.AF_VSOCK:
						m.want(forbid, call, family)
						m.want(forbid, call, family|high)
					default:
						m.want(errno(unix.EAFNOSUPPORT), call, family)
						m.want(errno(unix.EAFNOSUPPORT), call, family|high)
					}
				}
			}

			m.want(errno(unix.EBUSY), "seccomp", unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)
			m.want(allow, "seccomp", unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC)
			m.want(eperm, "prlimit64", 1, 0, 0x1000)
			m.want(eperm, "prlimit64", 1, 0, high)
			m.want(allow, "prlimit64", 1, 0, 0, 0x1000)
			m.want(allow, "prlimit64", 0, 0, 0x1000)

			for mode, want := range map[uint64]uint32{0o4755: eperm, 0o2755: eperm, 0o6000 | high: eperm, 0o1777: allow} {
				for _, call := range []string{"chmod", "fchmod", "creat", "mknod"} {
					m.want(want, call, 0, mode)
				}
				for _, call := range []string{"fchmodat", "fchmodat2", "mknodat"} {
					m.want(want, call, 0, 0, mode)
				}
				for _, flags := range []uint64{unix.O_CREAT, unix.O_TMPFILE} {
					m.want(want, "open", 0, flags|unix.O_RDWR, mode)
					m.want(want, "openat", 0, 0, flags|unix.O_RDWR, mode)
				}
				// Without O_CREAT the mode is whatever was in the register.
				m.want(allow, "open", 0, unix.O_DIRECTORY, mode)
				m.want(allow, "openat", 0, 0, unix.O_DIRECTORY, mode)
			}
			for kind, want := range map[uint64]uint32{
				unix.S_IFCHR: eperm, unix.S_IFBLK: eperm, unix.S_IFIFO: allow, unix.S_IFREG: allow, unix.S_IFSOCK: allow,
			} {
				m.want(want, "mknod", 0, kind|0o600)
				m.want(want, "mknodat", 0, 0, kind|0o600)
			}
			m.want(eperm, "renameat2", 0, 0, 0, 0, unix.RENAME_WHITEOUT|unix.RENAME_NOREPLACE)
			m.want(allow, "renameat2", 0, 0, 0, 0, unix.RENAME_NOREPLACE)
		})
	}
}

func TestGuardKeepsSharedQuotas(t *testing.T) {
	const high = 1 << 32
	eachABI(t, "open", func(m machine) {
		m.want(noSuchSys, "io_setup")
		m.want(errno(unix.ENOMEM), "mmap", 0, 0, 0, unix.MAP_PRIVATE|unix.MAP_HUGETLB)
		m.want(allow, "mmap", 0, 0, 0, unix.MAP_PRIVATE|unix.MAP_STACK)
		m.want(errno(unix.ENOMEM), "shmget", 0, 0, 0o4600)
		m.want(allow, "shmget", 0, 0, unix.IPC_CREAT|unix.IPC_EXCL|0o600)
		m.want(errno(unix.EINVAL), "memfd_create", 0, unix.MFD_HUGETLB)
		m.want(errno(unix.EPERM), "fcntl", 0, unix.F_SETPIPE_SZ|high, 64<<10+1)
		m.want(allow, "fcntl", 0, unix.F_SETPIPE_SZ, 64<<10)
		m.want(allow, "fcntl", 0, unix.F_SETLK, high)
		for _, option := range []uint64{unix.SO_ZEROCOPY, unix.SO_ATTACH_FILTER, unix.SO_ATTACH_REUSEPORT_CBPF} {
			m.want(errno(unix.ENOPROTOOPT), "setsockopt", 0, unix.SOL_SOCKET|high, option|high)
			m.want(allow, "setsockopt", 0, unix.SOL_IPV6, option)
		}
		for _, family := range []uint64{unix.AF_INET, unix.AF_INET6} {
			m.want(errno(unix.EPROTONOSUPPORT), "socket", family, unix.SOCK_STREAM, unix.IPPROTO_MPTCP)
			m.want(errno(unix.EPROTONOSUPPORT), "socket", family, unix.SOCK_SEQPACKET)
			m.want(allow, "socket", family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.IPPROTO_TCP)
			m.want(allow, "socket", family, unix.SOCK_DGRAM, unix.IPPROTO_ICMPV6)
		}
		m.want(allow, "socket", unix.AF_UNIX, unix.SOCK_SEQPACKET)
		m.want(errno(unix.ENOSPC), "fsetxattr", 0, 0, 0, 4097)
		m.want(allow, "fsetxattr", 0, 0, 0, 4096)
	})
}

func TestUnknownNumbersAndForeignABIs(t *testing.T) {
	for _, name := range []string{"open", "default", "strict"} {
		eachABI(t, name, func(m machine) {
			check := func(want, arch, nr uint32) {
				if got := m.raw(arch, nr, args{}); got != want {
					m.Errorf("arch %#x, number %#x = %#x, want %#x", arch, nr, got, want)
				}
			}
			for nr := range uint32(1024) {
				if m.abi.Name(nr) == "" {
					check(noSuchSys, m.abi.Audit, nr)
				}
				check(forbid, m.abi.Audit, x32First+nr)
				check(forbid, unix.AUDIT_ARCH_I386, nr)
				check(forbid, unix.AUDIT_ARCH_ARM, nr)
			}
			check(noSuchSys, m.abi.Audit, math.MaxUint32)
		})
	}
}

func TestLists(t *testing.T) {
	for name, fork := range map[string]uint32{"default": allow, "strict": forbid} {
		eachABI(t, name, func(m machine) {
			for call := range strings.FieldsSeq("read execve tgkill setuid chown mlock mseal getsockname") {
				m.want(allow, call)
			}
			for call := range strings.FieldsSeq("ptrace process_vm_readv process_vm_writev modify_ldt") {
				m.want(forbid, call)
			}
			m.want(errno(unix.EPERM), "sethostname")
			m.want(fork, "fork")
			m.want(fork, "vfork")
			m.want(fork, "clone", uint64(unix.SIGCHLD))
			m.want(fork, "socket", unix.AF_INET)
			m.want(allow, "clone", unix.CLONE_VM|unix.CLONE_SIGHAND|unix.CLONE_THREAD)
			m.want(forbid, "clone", unix.CLONE_THREAD|unix.CLONE_NEWNET)
		})
	}
	eachABI(t, "strict", func(m machine) {
		m.want(errno(unix.EACCES), "socket", unix.AF_UNIX)
		m.want(errno(unix.EACCES), "socketpair", unix.AF_UNIX)
	})
}
