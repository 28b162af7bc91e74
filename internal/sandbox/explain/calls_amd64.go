package explain

import "golang.org/x/sys/unix"

// olderCalls lists those that newer architectures have only in their "at" form.
func olderCalls() []watchedCall {
	return []watchedCall{
		{unix.SYS_OPEN, opens, 0, false},
		{unix.SYS_STAT, looks, 0, false},
		{unix.SYS_LSTAT, looks, 0, false},
		{unix.SYS_ACCESS, looks, 0, false},
		{unix.SYS_READLINK, looks, 0, false},
		{unix.SYS_CREAT, creates, 0, false},
		{unix.SYS_MKDIR, creates, 0, false},
		{unix.SYS_SYMLINK, creates, 1, false},
		{unix.SYS_LINK, creates, 1, false},
		{unix.SYS_RENAME, creates, 1, false},
		{unix.SYS_UNLINK, removes, 0, false},
		{unix.SYS_RMDIR, removes, 0, false},
		{unix.SYS_CHMOD, changes, 0, false},
	}
}
