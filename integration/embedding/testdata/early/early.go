// Package early has an initialiser that runs ahead of jail's: it needs only syscall, and
// its path sorts first. In an init, it does what a file in the working directory asks for.
package early

import "syscall"

func init() {
	asked := func(name string) bool { return syscall.Getpid() == 1 && syscall.Access(name, 0) == nil }
	switch {
	case asked("exit"):
		syscall.Exit(7)
	case asked("clearenv"):
		syscall.Clearenv()
	case asked("sleep"):
		for {
			_ = syscall.Nanosleep(&syscall.Timespec{Sec: 600}, nil)
		}
	case asked("spin"):
		for asked("spin") {
		}
	case asked("dawdle"):
		_ = syscall.Nanosleep(&syscall.Timespec{Nsec: 200e6}, nil)
	}
}
