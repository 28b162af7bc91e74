package rawtask

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// CurrentCPU returns the CPU that the caller is on.
func CurrentCPU() int {
	var cpu uint32
	_, _, _ = unix.RawSyscall(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&cpu)), 0, 0) // cannot fail
	return int(cpu)
}

// MoveOff moves a task (0 is the caller) off a CPU, if it may go elsewhere, and
// leaves its affinity as it was. A new task often starts beside its parent, and
// a sandbox is set up before the scheduler would part them.
func MoveOff(tid, cpu int) error {
	var allowed unix.CPUSet
	if unix.SchedGetaffinity(tid, &allowed) != nil {
		return nil
	}
	others := allowed
	if others.Clear(cpu); unix.SchedSetaffinity(tid, &others) != nil {
		return nil
	}
	return unix.SchedSetaffinity(tid, &allowed)
}
