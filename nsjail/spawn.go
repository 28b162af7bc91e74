package nsjail

import (
	"errors"
	"fmt"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/pid1"
	"github.com/jail/jail/internal/script"
	"github.com/jail/jail/internal/wire"
)

// answerTimeout bounds the wait for an init that has no program running.
const answerTimeout = time.Minute

// initCapabilities are those that the init keeps, in its own user namespace.
var initCapabilities = []uintptr{
	unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_SYS_RESOURCE, unix.CAP_SETPCAP,
	unix.CAP_SETUID, unix.CAP_SETGID, unix.CAP_KILL, unix.CAP_DAC_OVERRIDE,
}

// An initProcess is a started init and the socket to it.
type initProcess struct {
	pid, pidfd int
	conn       *wire.Conn
}

// spawnInit starts this binary again in new namespaces. The init adds the
// network namespace, and each program gets IPC and cgroup namespaces of its own.
//
// os/exec would copy the caller's page tables, as it must write the id maps
// before execve. Ambient capabilities carry the init across execve unmapped, so
// this can be a vfork.
func spawnInit(labels []string) (*initProcess, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("create the init's socket: %w", err)
	}
	defer unix.Close(pair[1])
	p := &initProcess{conn: wire.NewConn(pair[0])}
	timeout := unix.NsecToTimeval(int64(answerTimeout))
	if err := unix.SetsockoptTimeval(pair[0], unix.SOL_SOCKET, unix.SO_RCVTIMEO, &timeout); err != nil {
		unix.Close(pair[0])
		return nil, err
	}

	steps := initScript(pair[1], labels)
	const namespaces = unix.CLONE_NEWUSER | unix.CLONE_NEWPID | unix.CLONE_NEWNS | unix.CLONE_NEWUTS
	syscall.ForkLock.Lock()
	p.pid, p.pidfd, err = script.Clone(namespaces|unix.CLONE_VFORK|unix.CLONE_PIDFD|uintptr(unix.SIGCHLD), steps.First())
	syscall.ForkLock.Unlock()
	runtime.KeepAlive(steps)
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		unix.Close(pair[0])
		return nil, &HostError{Guard: "namespaces", Err: fmt.Errorf("create the namespaces: %w", err), Fix: namespaceFix(errno)}
	}
	if step, errno := steps.Failed(); errno != 0 {
		p.close()
		return nil, &HostError{Guard: "namespaces", Err: fmt.Errorf("%s: %w", step, errno), Fix: namespaceFix(errno)}
	}
	return p, nil
}

func initScript(socket int, labels []string) *script.Script {
	s := &script.Script{OnError: script.Exit(0, 127)}
	s.Add("leave the caller's session", unix.SYS_SETSID)
	if socket == wire.InitFD {
		s.Add("keep the socket", unix.SYS_FCNTL, wire.InitFD, unix.F_SETFD, 0)
	} else {
		s.Add("place the socket", unix.SYS_DUP3, uintptr(socket), wire.InitFD)
	}
	// Stderr stays, in case the runtime has last words.
	s.Add("close the caller's streams", unix.SYS_CLOSE_RANGE, 0, 1)
	s.Add("close the caller's descriptors", unix.SYS_CLOSE_RANGE, wire.InitFD+1, uintptr(^uint32(0)))

	var mask uint32
	for _, capability := range initCapabilities {
		mask |= 1 << capability
	}
	// The permitted set keeps the rest, or the kernel would see execve as a gain.
	sets := &[2]unix.CapUserData{{Effective: mask, Permitted: ^uint32(0), Inheritable: mask}, {Permitted: ^uint32(0)}}
	s.Add("keep capabilities", unix.SYS_CAPSET, script.Pin(s, &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}), script.Pin(s, sets))
	for _, capability := range initCapabilities {
		s.Add("keep capabilities", unix.SYS_PRCTL, unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_RAISE, capability)
	}
	s.Add("execute this binary again", unix.SYS_EXECVE, s.String("/proc/self/exe"),
		s.Strings(append([]string{wire.InitName}, labels...)), s.Strings(pid1.Env)).Then(s.OnError)
	return s
}

// liftLimits frees the init of the caller's hard resource limits, as far as the
// caller may, and returns the two that a command can set.
func (p *initProcess) liftLimits() (stack, openFiles uint64, err error) {
	lift := func(resource int, to uint64) uint64 {
		var limit unix.Rlimit
		if failed := unix.Getrlimit(resource, &limit); failed != nil {
			err = failed
		}
		if limit.Max < to && unix.Prlimit(p.pid, resource, &unix.Rlimit{Cur: limit.Cur, Max: to}, nil) == nil {
			return to
		}
		return limit.Max
	}
	for _, resource := range []int{unix.RLIMIT_AS, unix.RLIMIT_DATA, unix.RLIMIT_FSIZE, unix.RLIMIT_CPU} {
		lift(resource, unix.RLIM_INFINITY)
	}
	stack, openFiles = lift(unix.RLIMIT_STACK, unix.RLIM_INFINITY), lift(unix.RLIMIT_NOFILE, 64<<10)
	return stack, openFiles, err
}

// kill ends the init, and with it every process of the sandbox.
func (p *initProcess) kill() {
	_ = unix.PidfdSendSignal(p.pidfd, unix.SIGKILL, nil, 0) // ESRCH: it is gone already
}

// close returns once nothing of the sandbox runs.
func (p *initProcess) close() {
	p.kill()
	reap(unix.P_PIDFD, p.pidfd)
	unix.Close(p.pidfd)
	unix.Close(p.conn.FD)
}

// reap waits for a child. It is no error if the host program has collected it.
func reap(idType, id int) {
	for errors.Is(unix.Waitid(idType, id, nil, unix.WEXITED|unix.WALL, nil), unix.EINTR) {
	}
}
