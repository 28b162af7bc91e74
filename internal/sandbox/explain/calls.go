package explain

import "golang.org/x/sys/unix"

// A use is what a call does with its path or its address.
type use uint8

const (
	looks   use = iota // at a file, or reads it
	opens              // as the flags after the path say
	runs               // a program
	creates            // a name in a directory
	removes            // a name from a directory
	changes            // a file that is there
	connects
	binds
	sends     // one buffer
	sendsMany // the buffers of a struct msghdr
)

// A watchedCall says where a call has its path or its address.
type watchedCall struct {
	nr  uint32
	use use
	arg int
	at  bool // the argument before is the directory where a relative path starts
}

// watchedCalls lists all but mmap, which is watched only for PROT_EXEC.
func watchedCalls() []watchedCall {
	return append(olderCalls(), []watchedCall{
		{unix.SYS_OPENAT, opens, 1, true},
		{unix.SYS_NEWFSTATAT, looks, 1, true},
		{unix.SYS_STATX, looks, 1, true},
		{unix.SYS_FACCESSAT, looks, 1, true},
		{unix.SYS_FACCESSAT2, looks, 1, true},
		{unix.SYS_READLINKAT, looks, 1, true},
		{unix.SYS_CHDIR, looks, 0, false},
		{unix.SYS_EXECVE, runs, 0, false},
		{unix.SYS_EXECVEAT, runs, 1, true},
		{unix.SYS_MKDIRAT, creates, 1, true},
		{unix.SYS_MKNODAT, creates, 1, true},
		{unix.SYS_SYMLINKAT, creates, 2, true},
		{unix.SYS_LINKAT, creates, 3, true},
		{unix.SYS_RENAMEAT, creates, 3, true},
		{unix.SYS_RENAMEAT2, creates, 3, true},
		{unix.SYS_UNLINKAT, removes, 1, true},
		{unix.SYS_TRUNCATE, changes, 0, false},
		{unix.SYS_FCHMODAT, changes, 1, true},
		{unix.SYS_CONNECT, connects, 1, false},
		{unix.SYS_BIND, binds, 1, false},
		{unix.SYS_SENDTO, sends, 1, false},
		{unix.SYS_SENDMMSG, sendsMany, 1, false},
	}...)
}
