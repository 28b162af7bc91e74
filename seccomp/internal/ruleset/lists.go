package ruleset

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/seccomp/internal/syscalls"
)

// allowed is the allowlist. The guard still checks the arguments of some of these calls.
var allowed = []string{
	// Descriptors.
	`read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek close close_range
	dup dup2 dup3 fcntl flock ioctl pipe pipe2 sendfile splice tee vmsplice copy_file_range`,
	// Files.
	`open openat creat stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2
	getdents getdents64 getcwd chdir fchdir mkdir mkdirat rmdir mknod mknodat rename renameat renameat2
	link linkat symlink symlinkat readlink readlinkat unlink unlinkat truncate ftruncate fallocate
	chmod fchmod fchmodat fchmodat2 umask utime utimes futimesat utimensat
	fsync fdatasync sync syncfs sync_file_range fadvise64 readahead cachestat`,
	`getxattr lgetxattr fgetxattr getxattrat listxattr llistxattr flistxattr listxattrat
	setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr removexattrat
	file_getattr file_setattr`,
	// Waiting and events.
	`poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2
	eventfd eventfd2 inotify_init inotify_init1 inotify_add_watch inotify_rm_watch
	io_destroy io_submit io_cancel io_getevents io_pgetevents`,
	// Memory.
	`brk mmap munmap mremap mprotect madvise msync mincore remap_file_pages memfd_create membarrier
	mlock mlock2 mlockall munlock munlockall pkey_alloc pkey_free pkey_mprotect map_shadow_stack mseal`,
	// The JVM, OpenBLAS and ffmpeg place their own memory on NUMA nodes.
	`get_mempolicy set_mempolicy set_mempolicy_home_node mbind`,
	// Processes and threads.
	`clone fork vfork execve execveat exit exit_group wait4 waitid unshare prctl arch_prctl
	getpid getppid gettid getpgid getpgrp setpgid getsid setsid pidfd_open
	set_tid_address set_robust_list get_robust_list set_thread_area get_thread_area rseq rseq_slice_yield
	futex futex_wait futex_waitv futex_wake futex_requeue getrlimit setrlimit prlimit64 getrusage`,
	// gcc and the sanitizers turn address randomisation off for themselves.
	`personality`,
	// Scheduling.
	`sched_yield sched_getaffinity sched_setaffinity sched_getparam sched_setparam sched_getattr
	sched_setattr sched_getscheduler sched_setscheduler sched_get_priority_max sched_get_priority_min
	sched_rr_get_interval getpriority setpriority ioprio_get ioprio_set getcpu`,
	// Signals.
	`rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend rt_sigtimedwait
	rt_sigqueueinfo rt_tgsigqueueinfo sigaltstack signalfd signalfd4 kill tkill tgkill
	pidfd_send_signal pause restart_syscall`,
	// Time. Without a capability, adjtimex and clock_adjtime only read.
	`time times gettimeofday clock_gettime clock_getres clock_nanosleep nanosleep alarm getitimer setitimer
	timer_create timer_settime timer_gettime timer_getoverrun timer_delete
	timerfd_create timerfd_settime timerfd_gettime adjtimex clock_adjtime`,
	// Identity. Without a capability the setters change nothing, and shells, make and tar call them.
	`getuid geteuid getresuid getgid getegid getresgid getgroups capget capset setgroups
	setuid setreuid setresuid setfsuid setgid setregid setresgid setfsgid chown fchown lchown fchownat`,
	// Sockets.
	`socket socketpair bind listen accept accept4 connect shutdown getsockname getpeername
	getsockopt setsockopt sendto sendmsg sendmmsg recvfrom recvmsg recvmmsg`,
	// System V and POSIX IPC, within the sandbox's own namespace.
	`shmget shmat shmdt shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl
	mq_open mq_unlink mq_timedsend mq_timedreceive mq_notify mq_getsetattr`,
	`uname sysinfo getrandom`,
	// A program may confine itself further.
	`seccomp landlock_create_ruleset landlock_add_rule landlock_restrict_self`,
	// The kernel makes a program call these while the host traces it.
	`uprobe uretprobe`,
}

// refused are the calls that fail without ending the run, because programs try them and carry on.
func refused() []Rule {
	return slices.Concat(
		// What an unprivileged process is told on most hosts: dmesg, hostname, date, df.
		rules(Errno(unix.EPERM), `syslog sethostname setdomainname settimeofday clock_settime vhangup
			quotactl quotactl_fd fanotify_init fanotify_mark`),
		// These can act on another process, and libnuma and Mesa try them on their own.
		rules(Errno(unix.EPERM), "kcmp pidfd_getfd process_madvise process_mrelease move_pages migrate_pages"),
		// Their callers fall back on /proc or on ordinary memory.
		rules(Errno(unix.ENOSYS), `name_to_handle_at statmount listmount listns memfd_secret
			lsm_get_self_attr lsm_set_self_attr lsm_list_modules`),
		// Obsolete, and absent from many kernels; configure scripts still look for them.
		rules(Errno(unix.ENOSYS), "ustat sysfs _sysctl"),
	)
}

// notInStrict takes new processes and sockets away from the allowlist.
func notInStrict() []Rule {
	return slices.Concat(
		rules(Forbid, "fork vfork"),
		rules(Forbid, "clone", Condition{Arg: 0, Op: MaskedEqual, Mask: unix.CLONE_THREAD}),
		// getpwuid tries to reach nscd first, and Python and the JVM call it as they start.
		rules(Errno(unix.EACCES), "socket socketpair", Condition{Arg: 0, Op: Equal, Value: unix.AF_UNIX}),
		rules(Forbid, "socket socketpair", Condition{Arg: 0, Op: NotEqual, Value: unix.AF_UNIX}),
	)
}

// onlyInDebug adds what debuggers and LeakSanitizer need. The kernel lets these calls reach
// only the program's own processes: the init is not dumpable, and has more capabilities.
func onlyInDebug() []Rule { return rules(Allow, "ptrace process_vm_readv process_vm_writev") }

// Builtins returns the policies that package seccomp embeds, by name.
func Builtins(abi *syscalls.ABI) map[string]Policy {
	return map[string]Policy{
		"guard":   guard(),
		"default": complement(abi, refused()),
		"strict":  complement(abi, append(refused(), notInStrict()...)),
		"debug":   complement(abi, refused(), onlyInDebug()...),
	}
}

// complement states the allowlist by what it leaves out, which compiles to a filter a fraction
// of the size. The two are the same once linked: a number that abi does not name never reaches
// the policy, and a call that the guard always refuses needs no second rule.
func complement(abi *syscalls.ABI, exceptions []Rule, alsoAllowed ...Rule) Policy {
	settled := map[string]bool{"": true}
	for _, r := range slices.Concat(rules(Allow, strings.Join(allowed, " ")), alsoAllowed, exceptions, guard().Rules) {
		settled[r.Call] = settled[r.Call] || len(r.When) == 0
	}
	p := Policy{Default: Allow, Rules: exceptions}
	for _, call := range abi.Names {
		if !settled[call] {
			p.Rules = append(p.Rules, Rule{Call: call, Action: Forbid})
		}
	}
	return p
}

// Digest identifies the tables from which the built-in filters are compiled. Unlike the
// filters' bytes, it is the same under every version of libseccomp.
func Digest() string {
	var tables []byte
	for _, abi := range syscalls.All() {
		tables = fmt.Appendln(tables, *abi, Builtins(abi))
	}
	return fmt.Sprintf("%x\n", sha256.Sum256(tables))
}
