// Package launch starts a sandbox's init: this binary again, in new namespaces.
package launch

import (
	"errors"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	_ "github.com/jail/jail/internal/sandbox/early/pid1" // what takeover calls
	"github.com/jail/jail/internal/sandbox/early/rawtask"
	"github.com/jail/jail/internal/sandbox/early/takeover"
	"github.com/jail/jail/internal/sandbox/early/wire"
)

var (
	// The init's whole environment. Its runtime must do without signals, has
	// little to keep on its heap, and needs a processor for each of its two threads.
	environment = [...]string{takeover.Marker + "=1", "GOMAXPROCS=2", "GODEBUG=asyncpreemptoff=1,updatemaxprocs=0,memprofilerate=0", "GOGC=off", "GOMEMLIMIT=32MiB"}

	// What the init keeps, in its own user namespace.
	capabilities = [...]uintptr{
		unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_SYS_RESOURCE, unix.CAP_SETPCAP,
		unix.CAP_SETUID, unix.CAP_SETGID, unix.CAP_KILL, unix.CAP_DAC_OVERRIDE, unix.CAP_CHOWN, unix.CAP_SYS_NICE,
		unix.CAP_SYS_PTRACE,
	}
)

// An Init is a started init and the socket to it.
type Init struct {
	*rawtask.Task
	Conn  *wire.Conn
	steps *rawtask.Sequence
	ours  bool // it is known to run our code
}

var spare atomic.Pointer[Init]

// CanStartEarly reports whether an init may be started before the cgroup parent is
// found. On cgroup v2, finding one that was not named moves the caller, and an
// init that is left behind would be in the way.
func CanStartEarly(namedParent bool) bool {
	var fs unix.Statfs_t
	return namedParent || unix.Statfs("/sys/fs/cgroup", &fs) == nil && fs.Type != unix.CGROUP2_SUPER_MAGIC
}

// KeepSpare starts an init for the next Start, and does not wait for it. It may
// be called before any package but os has been initialised.
func KeepSpare(namedParent bool) {
	if !CanStartEarly(namedParent) {
		return
	}
	init, err := clone(nil)
	if err != nil {
		return // Start will meet the same error, and report it.
	}
	spare.Store(init)
}

// DropSpare ends a spare init that no Start has taken.
func DropSpare() {
	if init := spare.Swap(nil); init != nil {
		init.Close()
	}
}

// Start starts an init. It adds the network namespace itself, and gives each
// program IPC and cgroup namespaces of its own.
//
// os/exec would copy the caller's page tables, as it must write the id maps
// before execve. Ambient capabilities carry the init across execve unmapped, so
// the child can share our memory.
func Start(labels []string) (init *Init, err error) {
	if len(labels) > 0 {
		DropSpare()
	}
	// Until its execve, the child holds copies of all our descriptors.
	syscall.ForkLock.Lock()
	init = spare.Swap(nil)
	if init == nil {
		init, err = clone(labels)
	}
	if err == nil {
		init.Await()
	}
	syscall.ForkLock.Unlock()
	if err != nil {
		return nil, err
	}
	if step, errno := init.steps.Failed(); errno != 0 {
		init.Close()
		return nil, wire.Fail(wire.Namespaces, step, errno)
	}
	return init, nil
}

func clone(labels []string) (*Init, error) {
	if err := checkExecutable(); err != nil {
		return nil, err
	}
	conn, theirs, err := wire.Pair()
	if err != nil {
		return nil, err
	}
	defer unix.Close(theirs)
	const namespaces = unix.CLONE_NEWUSER | unix.CLONE_NEWPID | unix.CLONE_NEWNS | unix.CLONE_NEWUTS
	init := &Init{Conn: conn, steps: initSteps(theirs, labels)}
	withWholeProc(func() {
		init.Task, err = rawtask.Clone(namespaces|unix.CLONE_PIDFD|uintptr(unix.SIGCHLD), init.steps.First())
	})
	if err != nil {
		unix.Close(conn.FD)
		return nil, wire.Fail(wire.Namespaces, "create the namespaces", err)
	}
	return init, nil
}

func initSteps(socket int, labels []string) *rawtask.Sequence {
	s := &rawtask.Sequence{OnError: rawtask.Exit(0, 127)}
	s.Add("leave the caller's session", unix.SYS_SETSID)
	const usualSlackNS = 50_000
	s.Add("reset the timer slack", unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, usualSlackNS)
	if socket == wire.InitFD {
		s.Add("keep the socket", unix.SYS_FCNTL, wire.InitFD, unix.F_SETFD, 0)
	} else {
		s.Add("place the socket", unix.SYS_DUP3, uintptr(socket), wire.InitFD)
	}
	// Stderr stays, in case the runtime crashes.
	s.Add("close the caller's streams", unix.SYS_CLOSE_RANGE, 0, 1)
	s.Add("close the caller's descriptors", unix.SYS_CLOSE_RANGE, wire.InitFD+1, uintptr(^uint32(0)))

	var mask uint32
	for _, capability := range capabilities {
		mask |= 1 << capability
	}
	// The permitted set keeps the rest, or the kernel would see execve as a gain.
	sets := &[2]unix.CapUserData{{Effective: mask, Permitted: ^uint32(0), Inheritable: mask}, {Permitted: ^uint32(0)}}
	s.Add("keep capabilities", unix.SYS_CAPSET, rawtask.Pin(s, &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}), rawtask.Pin(s, sets))
	for _, capability := range capabilities {
		s.Add("keep capabilities", unix.SYS_PRCTL, unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_RAISE, capability)
	}
	s.Add("execute this binary again", unix.SYS_EXECVE, s.String("/proc/self/exe"),
		s.Strings(append([]string{takeover.Name}, labels...)), s.Strings(environment[:])).Then(s.OnError)
	return s
}

// LiftLimits raises the hard resource limits that the init has inherited, as far as the
// caller may, and returns the two that a command can set.
func (i *Init) LiftLimits() (stack, openFiles uint64, err error) {
	lift := func(resource int, to uint64) uint64 {
		var limit unix.Rlimit
		if failed := unix.Getrlimit(resource, &limit); failed != nil {
			err = failed
		}
		if limit.Max < to && unix.Prlimit(i.PID, resource, &unix.Rlimit{Cur: limit.Cur, Max: to}, nil) == nil {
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

// Kill ends the init, and with it every process of the sandbox.
func (i *Init) Kill() {
	_ = unix.PidfdSendSignal(i.PIDFD, unix.SIGKILL, nil, 0) // ESRCH: it is gone already
}

// Close returns once nothing of the sandbox runs.
func (i *Init) Close() {
	unix.Close(i.Conn.FD)
	i.Kill()
	Reap(unix.P_PIDFD, i.PIDFD)
	unix.Close(i.PIDFD)
}

// Reap waits for a child. It is no error if the host program has collected it.
func Reap(idType, id int) {
	for {
		if !errors.Is(unix.Waitid(idType, id, nil, unix.WEXITED|unix.WALL, nil), unix.EINTR) {
			return
		}
	}
}
