package pid1

import (
	"cmp"
	"errors"
	"sync/atomic"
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

	threadFlags = unix.CLONE_THREAD | unix.CLONE_SIGHAND | unix.CLONE_FILES | unix.CLONE_FS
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
	recent     [2]*cloneRequest // kept in memory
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

	if s.task, err = rawtask.Clone(threadFlags, load); err != nil {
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
	return s.enterLeaf(leaf, m.Unified, func(join []int, into int) (*child, error) { return s.cloneWaiting(join, into, m.Vfork) })
}

// A cloneFunc makes a child that is born in the cgroup into, unless that is -1, and
// that writes itself into each of the files join.
type cloneFunc func(join []int, into int) (*child, error)

// enterLeaf calls clone with the best way into the leaf that this host has.
func (s *spawner) enterLeaf(leaf []int, unified bool, clone cloneFunc) (*child, error) {
	if !unified {
		return clone(leaf, -1)
	}
	if !s.noClone3 {
		c, err := clone(nil, leaf[0])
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
	return clone([]int{procs}, -1)
}

func (s *spawner) cloneWaiting(join []int, into int, vfork bool) (_ *child, err error) {
	c := &child{setUp: rawtask.Sequence{Key: s.key, OnError: s.abort.First()}}
	// Each child has its own eventfd. On a shared one, a signal meant for a child
	// that has died would release the next.
	if c.release, err = newEventFD(); err != nil {
		return nil, err
	}
	pid := addJoinSteps(&c.setUp, join)
	s.addDropSteps(&c.setUp)
	s.done.addSignal(&c.setUp)
	c.setUp.OnError = s.exit
	c.release.addWait(&c.setUp)

	flags := uintptr(unix.CLONE_VM | unix.CLONE_FILES | unix.CLONE_NEWIPC)
	if vfork {
		flags |= unix.CLONE_VFORK
	}
	request := s.newRequest(c, flags, into)
	if err = s.submit(request, s.idle); err == nil {
		err = s.awaitSetUp(c, request)
	}
	if err = cmp.Or(s.setUpError(c, request), err); err != nil {
		unix.Close(int(c.release))
		return nil, err
	}
	c.pid, c.pidfd = pid.Result(), int(request.pidfd.Load())
	return c, nil
}

// A cloneRequest is the spawner's steps for one child. The first is the clone.
type cloneRequest struct {
	rawtask.Sequence
	pidfd atomic.Int32 // -1 until the kernel has written it
	fault wire.Fault   // whose fault it is if the clone fails
}

func (s *spawner) newRequest(c *child, flags uintptr, into int) *cloneRequest {
	first := c.setUp.First()
	if !s.ownUID {
		s.signals.Last().Then(first)
		first = s.signals.First()
	}
	r := &cloneRequest{Sequence: rawtask.Sequence{Key: s.key, OnError: s.report}, fault: wire.Namespaces}
	r.pidfd.Store(-1)
	flags |= unix.CLONE_PIDFD | unix.CLONE_CHILD_CLEARTID
	pidfdAt, childTIDAt := rawtask.Pin(&r.Sequence, &r.pidfd), c.childTID.Address(&r.Sequence)
	if into >= 0 {
		r.fault = wire.Cgroup
		args := &cloneArgs{flags: uint64(flags) | unix.CLONE_INTO_CGROUP, exitSignal: uint64(unix.SIGCHLD),
			pidfd: uint64(pidfdAt), childTID: uint64(childTIDAt), cgroup: uint64(into)}
		r.Add("start a process in the leaf", unix.SYS_CLONE3, rawtask.Pin(&r.Sequence, args), unsafe.Sizeof(*args))
	} else {
		name := "start a process"
		if flags&unix.CLONE_NEWIPC != 0 {
			name += " in a new IPC namespace"
		}
		// amd64 and arm64 disagree on which of the last two is the TLS, unused here.
		r.Add(name, unix.SYS_CLONE, flags|uintptr(unix.SIGCHLD), 0, pidfdAt, childTIDAt, childTIDAt)
	}
	r.First().Fork(first)
	return r
}

// submit has the spawner run r and go on with then. If a step of r fails, it signals done.
func (s *spawner) submit(r *cloneRequest, then *rawtask.Step) error {
	r.Last().Then(then)
	s.idle.Then(r.First())
	// The thread may still be returning from the last request, and writes to its steps.
	s.recent = [2]*cloneRequest{r, s.recent[0]}
	return s.work.signal()
}

// setUpError describes the first step that failed, if any did.
func (s *spawner) setUpError(c *child, r *cloneRequest) error {
	if step, errno := r.Failed(); errno != 0 {
		return wire.Fail(r.fault, step, errno)
	} else if step, errno := s.signals.Failed(); errno != 0 {
		return wire.Fail(wire.Internal, step, errno)
	} else if step, errno := c.setUp.Failed(); step == joinLeaf {
		return wire.Fail(wire.Cgroup, step, errno)
	} else if errno != 0 {
		return wire.Fail(wire.Namespaces, step, errno)
	}
	return nil
}

// awaitSetUp waits until the child is ready, or it or the spawner has failed or died.
func (s *spawner) awaitSetUp(c *child, r *cloneRequest) error {
	signaled, err := s.done.wait(&c.childTID, &s.task.ChildTID)
	if signaled || err != nil {
		return err
	}
	if !c.childTID.Cleared() {
		return errors.New("the thread that starts programs was killed")
	}
	death, err := rawtask.AwaitDeath(unix.P_PIDFD, int(r.pidfd.Load()), 0)
	if err != nil {
		return err
	}
	return errors.New("the process for the program " + death.String() + " while it was being set up")
}

const joinLeaf = "join the leaf"

// addJoinSteps adds a child's first steps. It returns the one that yields its pid.
func addJoinSteps(steps *rawtask.Sequence, join []int) (pid *rawtask.Step) {
	pid = steps.Add("getpid", unix.SYS_GETPID)
	steps.Add("start a session", unix.SYS_SETSID)
	// The child joins as late as it can, so that little of its set-up is charged to
	// the program. Writing "0" to a v1 tasks file also avoids a global kernel lock.
	self := steps.String("0")
	for _, fd := range join {
		steps.Add(joinLeaf, unix.SYS_WRITE, uintptr(fd), self, 1)
	}
	steps.Add("create a cgroup namespace", unix.SYS_UNSHARE, unix.CLONE_NEWCGROUP)
	return pid
}

// addDropSteps adds the steps by which a child gives up its privileges.
func (s *spawner) addDropSteps(steps *rawtask.Sequence) {
	if s.ownUID {
		// No program can trace a process that has capabilities, so they stay until the last step.
		steps.Add("keep capabilities", unix.SYS_PRCTL, unix.PR_SET_KEEPCAPS, 1)
		steps.Add("drop groups", unix.SYS_SETGROUPS, 0, 0)
		steps.Add("change group", unix.SYS_SETRESGID, mount.UID, mount.UID, mount.UID)
		steps.Add("change user", unix.SYS_SETRESUID, mount.UID, mount.UID, mount.UID)
		// Changing ids has reset the dumpable flag to the host's fs.suid_dumpable, and
		// the child shares that flag with the init.
		steps.Add("keep the init untraceable", unix.SYS_PRCTL, unix.PR_SET_DUMPABLE, 0)
	}
	// This empties the ambient set too.
	steps.Add("drop capabilities", unix.SYS_CAPSET,
		rawtask.Pin(steps, &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}), rawtask.Pin(steps, new([2]unix.CapUserData)))
}
