package pid1

import (
	"bytes"
	"errors"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/sandbox/early/wire"
)

// harden puts the init out of the program's reach, and undoes what the caller's
// own state would pass on.
func (s *server) harden(proc int, ownUID bool) error {
	for _, setting := range [][2]string{
		{"sys/user/max_user_namespaces", "0"},
		// These count against the caller too, which must not run out.
		{"sys/user/max_inotify_instances", "16"},
		{"sys/user/max_inotify_watches", strconv.Itoa(watchShare(proc))},
	} {
		if err := writeFile(proc, setting[0], setting[1]); err != nil && !errors.Is(err, unix.ENOENT) {
			return wire.Fail(wire.Namespaces, "write /proc/"+setting[0], err)
		}
	}
	// At -1000 the kernel could not end a program that is out of memory. Only
	// lowering the score can be refused, and a higher one does no harm.
	if err := writeFile(proc, "self/oom_score_adj", "0"); err != nil && !errors.Is(err, unix.EACCES) {
		return wire.Fail(wire.Internal, "reset the OOM score", err)
	}
	s.lastPID, _ = unix.Openat(proc, "sys/kernel/ns_last_pid", unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return wire.Fail(wire.Internal, "make the init untraceable", err)
	}
	// A program with another uid cannot signal us, and its process then has no
	// dispositions to reset.
	handler := uintptr(sigIgnore)
	if ownUID {
		handler = sigDefault
	}
	if err := setSignals(handler); err != nil {
		return err
	}
	return setInheritedLimits()
}

// watchShare returns how many inotify watches the sandbox gets: at most half of the caller's.
func watchShare(proc int) int {
	const most = 8192
	fd, err := unix.Openat(proc, "sys/fs/inotify/max_user_watches", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return most // The kernel has no inotify.
	}
	defer unix.Close(fd)
	quota, err := strconv.Atoi(string(bytes.TrimSpace(readAt(fd, make([]byte, 32), 0))))
	if err != nil {
		return most
	}
	return min(quota/2, most)
}

// resetThread undoes the caller's per-thread settings, which the spawner would inherit.
func resetThread() error {
	// A personality can turn off address randomisation, for one.
	if _, _, errno := unix.RawSyscall(unix.SYS_PERSONALITY, 0, 0, 0); errno != 0 {
		return wire.Fail(wire.Internal, "reset the personality", errno)
	}
	// The CPU rate limit does not apply to a real-time task.
	if policy, _, _ := unix.RawSyscall(unix.SYS_SCHED_GETSCHEDULER, 0, 0, 0); policy == unix.SCHED_FIFO || policy == unix.SCHED_RR {
		if err := unix.SchedSetAttr(0, &unix.SchedAttr{Policy: unix.SCHED_NORMAL}, 0); err != nil {
			return wire.Fail(wire.Internal, "leave real-time scheduling", err)
		}
	}
	return nil
}

// setSignals replaces Go's handlers, since the kernel shields pid 1 only from signals
// that it does not handle. A signal at its default can still kill the init through a
// thread that blocks it, so an init that the program can signal must ignore them.
func setSignals(handler uintptr) error {
	for signal := uintptr(1); signal <= lastSignal; signal++ {
		action := sigaction{handler: handler}
		if signal == uintptr(unix.SIGCHLD) {
			action.handler = sigDefault // ignoring it would discard exit statuses
		}
		if catchable(signal) {
			_, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION, signal, uintptr(unsafe.Pointer(&action)), 0, 8, 0, 0)
			if errno != 0 {
				return wire.Fail(wire.Internal, "ignore signals", errno)
			}
		}
	}
	return nil
}

// setInheritedLimits sets the resource limits that every program gets: the caller's
// soft limits must not affect a result, and nothing dumps core or runs real-time.
//
// The kernel charges timers, queued signals and message queues to the maker of a user
// namespace as well, whatever the program's uid. So a sandbox gets only a share of those.
func setInheritedLimits() error {
	for resource := range unix.RLIMIT_RTTIME + 1 {
		var limit unix.Rlimit
		if err := unix.Prlimit(0, resource, nil, &limit); err != nil {
			return wire.Fail(wire.Internal, "read resource limits", err)
		}
		switch resource {
		case unix.RLIMIT_CORE:
			// At 0 the kernel still feeds the host's crash handler. At 1 it does
			// not, and no file is that small.
			limit.Max = min(limit.Max, 1)
		case unix.RLIMIT_RTPRIO, unix.RLIMIT_NICE:
			limit.Max = 0
		case unix.RLIMIT_SIGPENDING:
			limit.Max = min(limit.Max/16, 1024)
		case unix.RLIMIT_MSGQUEUE:
			// A quarter of the usual quota holds two queues of the default size.
			limit.Max = min(limit.Max/4, 200<<10)
		case unix.RLIMIT_STACK:
			continue
		}
		limit.Cur = limit.Max
		if err := unix.Prlimit(0, resource, &limit, nil); err != nil {
			return wire.Fail(wire.Internal, "set resource limits", err)
		}
	}
	return nil
}
