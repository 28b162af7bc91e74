package pid1

import (
	"errors"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/sandbox/early/rawtask"
	"github.com/jail/jail/internal/sandbox/early/wire"
	"github.com/jail/jail/mount"
)

const (
	lastSignal = 64
	sigDefault = 0
	sigIgnore  = 1
)

// sigaction is the kernel's struct, on amd64 and arm64 alike.
type sigaction struct{ handler, flags, restorer, mask uintptr }

func catchable(signal uintptr) bool {
	return signal != uintptr(unix.SIGKILL) && signal != uintptr(unix.SIGSTOP)
}

// cloneArgs is the kernel's struct clone_args.
type cloneArgs struct {
	flags, pidfd, childTID, _, exitSignal uint64
	_                                     [5]uint64 // the stack, the TLS and chosen ids
	cgroup                                uint64
}

// The spawner is a thread that loads the filter once and then clones children,
// which inherit it at no cost. It is no thread of Go's, whose runtime makes
// calls that a filter may forbid; it runs prepared steps, whose calls carry the key.
type spawner struct {
	listener int // -1 if the kernel allows us none; see nolistener.go
	key      uint64
	ownUID   bool
	noClone3 bool

	task       *rawtask.Task
	work, done eventFD
	exit       *rawtask.Step
	thread     rawtask.Sequence // load the filter, report, wait for work
	report     *rawtask.Step
	idle       *rawtask.Step
	lastClone  *rawtask.Step
	abort      rawtask.Sequence // a child that fails: report and exit
	signals    rawtask.Sequence // where a child starts if the init ignores signals
}

// A child is a process that shares the init's memory and descriptors, and has
// nothing left to do but wait for its program.
type child struct {
	pid, pidfd int
	release    eventFD
	childTID   rawtask.ChildTID
	setUp      rawtask.Sequence
	exec       rawtask.Sequence
}

// newSpawner starts the thread. It takes its network namespace and its
// restrictions from the calling thread, which keeps them.
func newSpawner(m *wire.Setup) (_ *spawner, err error) {
	if err := forbidNewPrivileges(); err != nil {
		return nil, wire.Fail(wire.Namespaces, "give up gaining privileges", err)
	}
	s := &spawner{key: m.Key, ownUID: m.OwnUID, exit: rawtask.Exit(m.Key, 127)}
	if s.work, err = newEventFD(); err != nil {
		return nil, err
	}
	if s.done, err = newEventFD(); err != nil {
		return nil, err
	}

	s.abort = rawtask.Sequence{Key: s.key, OnError: s.exit}
	s.done.addSignal(&s.abort).Then(s.exit)

	s.signals = rawtask.Sequence{Key: s.key, OnError: s.abort.First()}
	reset := rawtask.Pin(&s.signals, &sigaction{handler: sigDefault})
	for signal := uintptr(1); signal <= lastSignal && !s.ownUID; signal++ {
		if catchable(signal) {
			s.signals.Add("reset signals", unix.SYS_RT_SIGACTION, signal, reset, 0, 8)
		}
	}

	// Without SPEC_ALLOW, kernels before 5.16 slow down every filtered program.
	const flags = unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW
	filter := unsafe.Slice((*unix.SockFilter)(unsafe.Pointer(&m.Filter[0])), len(m.Filter)/unix.SizeofSockFilter)
	listen := uintptr(unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)
	if m.Watched {
		// A signal then cannot interrupt a call that the supervisor is looking at.
		listen |= unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	}
	s.listener, err = s.start(filter, flags|listen)
	if m.Watched && hasErrno(err, unix.EINVAL) { // Linux has that flag since 5.19.
		s.task.Await()
		s.listener, err = s.start(filter, flags|unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)
	}
	if hasErrno(err, unix.EBUSY) { // A filter around jail has the only listener.
		s.task.Await()
		s.listener = -1
		killInsteadOfNotifying(filter)
		_, err = s.start(filter, flags)
	}
	return s, err
}

// start starts the thread, and returns what loading the filter has returned there.
func (s *spawner) start(filter []unix.SockFilter, flags uintptr) (result int, err error) {
	s.thread = rawtask.Sequence{Key: s.key, OnError: s.abort.First()}
	program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	load := s.thread.Add("load the seccomp filter", unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, rawtask.Pin(&s.thread, program))
	s.report = s.done.addSignal(&s.thread)
	s.idle = s.work.addWait(&s.thread)

	const thread = unix.CLONE_THREAD | unix.CLONE_SIGHAND | unix.CLONE_FILES | unix.CLONE_FS
	if s.task, err = rawtask.Clone(thread, load); err != nil {
		return -1, wire.Fail(wire.Internal, "start the spawner", err)
	}
	signaled, err := s.done.wait(&s.task.ChildTID)
	if err != nil {
		return -1, err
	}
	if !signaled {
		return -1, &wire.Failure{Fault: wire.Seccomp, Text: "the thread that loads the seccomp filter was killed"}
	}
	if step, errno := s.thread.Failed(); errno != 0 {
		return -1, wire.Fail(wire.Seccomp, step, errno)
	}
	return load.Result(), nil
}

func hasErrno(err error, errno unix.Errno) bool {
	f, ok := errors.AsType[*wire.Failure](err)
	return ok && unix.Errno(f.Errno) == errno
}

// forbidNewPrivileges makes sure that no execve on this thread or its descendants
// grants anything. The thread keeps the capabilities that it has.
func forbidNewPrivileges() error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	for capability := uintptr(0); ; capability++ {
		err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0)
		if errors.Is(err, unix.EINVAL) && capability > 0 {
			return nil // past the last
		} else if err != nil {
			return err
		}
	}
}

// spawn returns a child that waits in the leaf. The pivot must be over: a clone
// that overlaps with it can keep the old root.
func (s *spawner) spawn(leaf []int, m *wire.Prepare) (*child, error) {
	if !m.Unified {
		return s.clone(leaf, -1, m.Vfork)
	}
	if !s.noClone3 {
		c, err := s.clone(nil, leaf[0], m.Vfork)
		if !hasErrno(err, unix.ENOSYS) {
			return c, err
		}
		s.noClone3 = true // Container engines' filters answer clone3 with ENOSYS.
	}
	procs, err := unix.Openat(leaf[0], "cgroup.procs", unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, wire.Fail(wire.Cgroup, "open the leaf's cgroup.procs", err)
	}
	defer unix.Close(procs)
	return s.clone([]int{procs}, -1, m.Vfork)
}

// clone makes a child that is born in the cgroup into, unless that is -1, and
// that writes itself into each of the files join.
func (s *spawner) clone(join []int, into int, vfork bool) (_ *child, err error) {
	c := &child{setUp: rawtask.Sequence{Key: s.key, OnError: s.abort.First()}}
	// Each child has its own eventfd. On a shared one, a signal meant for a child
	// that has died would release the next.
	if c.release, err = newEventFD(); err != nil {
		return nil, err
	}
	pid := s.addConfineSteps(c, join)
	first := c.setUp.First()
	if !s.ownUID {
		s.signals.Last().Then(first)
		first = s.signals.First()
	}

	request := rawtask.Sequence{Key: s.key, OnError: s.report}
	flags := uintptr(unix.CLONE_VM | unix.CLONE_FILES | unix.CLONE_NEWIPC | unix.CLONE_PIDFD | unix.CLONE_CHILD_CLEARTID)
	if vfork {
		flags |= unix.CLONE_VFORK
	}
	pidfd := new(int32)
	pidfdAt, childTIDAt := rawtask.Pin(&request, pidfd), c.childTID.Address(&request)
	fault := wire.Namespaces
	if into >= 0 {
		fault = wire.Cgroup
		args := &cloneArgs{flags: uint64(flags) | unix.CLONE_INTO_CGROUP, exitSignal: uint64(unix.SIGCHLD),
			pidfd: uint64(pidfdAt), childTID: uint64(childTIDAt), cgroup: uint64(into)}
		request.Add("start a process in the leaf", unix.SYS_CLONE3, rawtask.Pin(&request, args), unsafe.Sizeof(*args))
	} else {
		// amd64 and arm64 disagree on which of the last two is the TLS, unused here.
		request.Add("start a process in a new IPC namespace", unix.SYS_CLONE, flags|uintptr(unix.SIGCHLD), 0, pidfdAt, childTIDAt, childTIDAt)
	}
	request.First().Fork(first)
	request.First().Then(s.idle)
	s.idle.Then(request.First())
	// The thread may still be returning from the last clone, and writes to its step.
	defer runtime.KeepAlive(s.lastClone)
	s.lastClone = request.First()

	if err = s.work.signal(); err == nil {
		err = s.awaitSetUp(c, pidfd)
	}
	runtime.KeepAlive(&request)
	if step, errno := request.Failed(); errno != 0 {
		err = wire.Fail(fault, step, errno)
	} else if step, errno := s.signals.Failed(); errno != 0 {
		err = wire.Fail(wire.Internal, step, errno)
	} else if step, errno := c.setUp.Failed(); step == joinLeaf {
		err = wire.Fail(wire.Cgroup, step, errno)
	} else if errno != 0 {
		err = wire.Fail(wire.Namespaces, step, errno)
	}
	if err != nil {
		unix.Close(int(c.release))
		return nil, err
	}
	c.pid, c.pidfd = pid.Result(), int(*pidfd)
	return c, nil
}

// awaitSetUp waits until the child is ready, or it or the spawner has failed or died.
func (s *spawner) awaitSetUp(c *child, pidfd *int32) error {
	signaled, err := s.done.wait(&c.childTID, &s.task.ChildTID)
	if signaled || err != nil {
		return err
	}
	if !c.childTID.Cleared() {
		return errors.New("the thread that starts programs was killed")
	}
	death, err := rawtask.AwaitDeath(unix.P_PIDFD, int(*pidfd), 0)
	if err != nil {
		return err
	}
	return errors.New("the process for the program " + death.String() + " while it was being set up")
}

const joinLeaf = "join the leaf"

// addConfineSteps adds what the child does before it knows its program. It returns
// the step that yields the child's pid.
func (s *spawner) addConfineSteps(c *child, join []int) (pid *rawtask.Step) {
	steps := &c.setUp
	pid = steps.Add("getpid", unix.SYS_GETPID)
	steps.Add("start a session", unix.SYS_SETSID)
	// The child joins as late as it can, so that little of its set-up is charged to
	// the program. Writing "0" to a v1 tasks file also avoids a global kernel lock.
	self := steps.String("0")
	for _, fd := range join {
		steps.Add(joinLeaf, unix.SYS_WRITE, uintptr(fd), self, 1)
	}
	steps.Add("create a cgroup namespace", unix.SYS_UNSHARE, unix.CLONE_NEWCGROUP)
	if s.ownUID {
		steps.Add("drop groups", unix.SYS_SETGROUPS, 0, 0)
		steps.Add("change group", unix.SYS_SETRESGID, mount.UID, mount.UID, mount.UID)
		steps.Add("change user", unix.SYS_SETRESUID, mount.UID, mount.UID, mount.UID)
	}
	// This empties the ambient set too.
	steps.Add("drop capabilities", unix.SYS_CAPSET,
		rawtask.Pin(steps, &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}), rawtask.Pin(steps, new([2]unix.CapUserData)))
	if s.ownUID {
		// Changing ids has reset the dumpable flag to the host's fs.suid_dumpable, and
		// the child shares that flag with the init.
		steps.Add("keep the init untraceable", unix.SYS_PRCTL, unix.PR_SET_DUMPABLE, 0)
	}
	s.done.addSignal(steps)
	steps.OnError = s.exit
	c.release.addWait(steps)
	return pid
}
