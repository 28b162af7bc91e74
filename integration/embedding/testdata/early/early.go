// Package early has an initialiser that runs ahead of jail's: it needs only syscall, and
// its path sorts first. In an init, it does what a file in the working directory asks for.
package early

import "syscall"

// patience, in seconds, bounds an init that nobody notices. It then lets jail take over.
const patience = 15

func init() {
	asked := func(name string) bool { return syscall.Getpid() == 1 && syscall.Access(name, 0) == nil }
	switch {
	case asked("exit"):
		syscall.Exit(7)
	case asked("clearenv"):
		syscall.Clearenv()
	case asked("sleep"):
		_ = syscall.Nanosleep(&syscall.Timespec{Sec: patience}, nil)
	case asked("dawdle"):
		_ = syscall.Nanosleep(&syscall.Timespec{Nsec: 200e6}, nil)
	}
}
