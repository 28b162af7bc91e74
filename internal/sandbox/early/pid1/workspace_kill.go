package pid1

// Each command has a cgroup namespace of its own, which its descendants inherit and cannot
// leave. That tells whose a process is, after any setsid and any number of forks.

import (
	"errors"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/sandbox/early/rawfs"
)

// namespaceOf returns the name of a process's cgroup namespace, or "" if it has ended.
func (w *workspace) namespaceOf(pid int) string {
	dir := strconv.Itoa(pid)
	if name, err := rawfs.Readlink(w.unhiddenProc, dir+"/ns/cgroup"); err == nil {
		return name
	}
	// Its main thread may have ended before the others.
	threads, _ := rawfs.List(w.unhiddenProc, dir+"/task")
	for _, thread := range threads {
		if name, err := rawfs.Readlink(w.unhiddenProc, dir+"/task/"+thread+"/ns/cgroup"); err == nil {
			return name
		}
	}
	return ""
}

// namespaceName returns what namespaceOf gives for the command's processes. The
// namespace is open, so the kernel gives that name to no other.
func (w *workspace) namespaceName(c *command) string {
	name, _ := rawfs.Readlink(w.unhiddenProc, "1/fd/"+strconv.Itoa(c.namespace))
	return name
}

// kill ends a command and all that it started.
func (w *workspace) kill(c *command) {
	c.stopAwaitingOutput()
	// Its process group goes first and at one stroke, so that it sees none of the others die.
	// Some time after its process was reaped, that number may be another's.
	if !c.reaped {
		_ = unix.Kill(-int(c.report.PID), unix.SIGKILL) // ESRCH: the group is empty
	}
	w.killNamespace(w.namespaceName(c))
}

// killNamespace goes through the processes until no new one is in the namespace, or may have
// been. One that has ended before it was looked at may have forked first.
func (w *workspace) killNamespace(namespace string) {
	const mostPasses = 100
	seen := map[int]bool{1: true}
	for pass, again := 0, namespace != ""; again && pass < mostPasses; pass++ {
		again = false
		names, _ := rawfs.List(w.unhiddenProc, ".")
		for _, name := range names {
			pid, err := strconv.Atoi(name)
			if err != nil || seen[pid] {
				continue
			}
			seen[pid] = true
			switch w.namespaceOf(pid) {
			case namespace:
				_ = unix.Kill(pid, unix.SIGKILL) // ESRCH: it has just ended
				again = true
			case "":
				again = true
			}
		}
		if again {
			w.killNewest(namespace)
		}
	}
}

// killNewest catches a process that forks and exits faster than all processes can be listed.
func (w *workspace) killNewest(namespace string) {
	load, _ := rawfs.ReadFile(w.unhiddenProc, "loadavg") // It ends with the pid that was given out last.
	pid, err := strconv.Atoi(strings.TrimSpace(load[strings.LastIndexByte(load, ' ')+1:]))
	if err == nil && w.namespaceOf(pid) == namespace {
		_ = unix.Kill(pid, unix.SIGKILL) // ESRCH: it has just ended
	}
}

// killForForbiddenCall kills the command that a held call came from, or what is left of
// it. The call gets no answer, so it never runs.
func (w *workspace) killForForbiddenCall() error {
	var call struct { // struct seccomp_notif
		_                    uint64
		tid, _, number, arch uint32
		_                    [7]uint64
	}
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(w.spawner.listener), unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&call)))
	if errno == unix.ENOENT || errno == unix.EINTR { // a signal has withdrawn it
		return nil
	} else if errno != 0 {
		return errno
	} else if call.tid <= 1 {
		return errors.New("a forbidden call came from no program")
	}
	namespace := w.namespaceOf(int(call.tid))
	for _, c := range w.commands {
		if w.namespaceName(c) == namespace {
			if !c.report.Forbidden {
				c.report.Forbidden, c.report.Arch, c.report.Call = true, call.arch, call.number
			}
			w.kill(c)
			return nil
		}
	}
	w.killNamespace(namespace)
	return nil
}
