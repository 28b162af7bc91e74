package pid1

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/wire"
)

func currentCPU() int {
	var cpu uint32
	_, _, _ = unix.RawSyscall(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&cpu)), 0, 0) // cannot fail
	return int(cpu)
}

// leaveCPU moves the calling thread off a CPU, if it is there and may go
// elsewhere. A new thread often starts beside its parent, and set-up is over
// before the scheduler would part them.
func leaveCPU(busy int) error {
	var allowed unix.CPUSet
	if currentCPU() != busy || unix.SchedGetaffinity(0, &allowed) != nil {
		return nil
	}
	others := allowed
	if others.Clear(busy); unix.SchedSetaffinity(0, &others) != nil {
		return nil
	}
	if err := unix.SchedSetaffinity(0, &allowed); err != nil {
		return wire.Fail(wire.Internal, "restore the CPU affinity", err)
	}
	return nil
}
