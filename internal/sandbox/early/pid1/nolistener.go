package pid1

// The kernel allows one seccomp listener among all the filters of a process, and on some
// hosts every process inherits one. The filter then kills the process that makes a
// forbidden call, and the init learns of it when it reaps that process.

import (
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/sandbox/early/rawfs"
	"github.com/jail/jail/internal/sandbox/early/rawtask"
)

// killInsteadOfNotifying changes what a filter does with a forbidden call. No answer of
// another filter outranks this one, so the other listener cannot let the call through.
func killInsteadOfNotifying(filter []unix.SockFilter) {
	for i, instruction := range filter {
		if instruction.Code == unix.BPF_RET|unix.BPF_K && instruction.K == unix.SECCOMP_RET_USER_NOTIF {
			filter[i].K = unix.SECCOMP_RET_KILL_PROCESS
		}
	}
}

// nextToReap returns the pid to give to wait4, and whether the filter has killed that
// process. With a listener there is nothing to find out, and any child will do.
func (s *server) nextToReap(options int) (pid int, forbidden bool) {
	const anyChild = -1
	if s.spawner.listener >= 0 {
		return anyChild, false
	}
	death, err := rawtask.AwaitDeath(unix.P_ALL, 0, options)
	if err != nil || death.PID == 0 {
		return anyChild, false
	}
	return death.PID, death.Signal == unix.SIGSYS && killedByFilter(s.unhiddenProc, strconv.Itoa(death.PID))
}

// killedByFilter tells a filter's SIGSYS from one that was sent, in a zombie. Only its main
// thread is left to examine. If another thread took the signal, the filter is by far the
// likelier cause, since the kernel gives a signal for the process to the main thread.
func killedByFilter(proc int, pid string) bool {
	const (
		modeDead   = "\nSeccomp:\t3\n" // SECCOMP_MODE_DEAD: a filter has killed this thread
		tookSignal = 0x200             // PF_DUMPCORE: this thread has acted on the fatal signal
	)
	status, _ := rawfs.ReadFile(proc, pid+"/status") // Without it, stat decides.
	stat, err := rawfs.ReadProcStat(proc, pid)
	return strings.Contains(status, modeDead) || err == nil && stat.Number(rawfs.StatFlags)&tookSignal == 0
}
