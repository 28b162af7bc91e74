package nsjail

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/cgroup"
	"github.com/jail/jail/internal/sandbox/early/rawfs"
	"github.com/jail/jail/internal/sandbox/early/wire"
	"github.com/jail/jail/internal/sandbox/explain"
	"github.com/jail/jail/internal/sandbox/launch"
	"github.com/jail/jail/internal/sandbox/stream"
)

var (
	errInitDied = fmt.Errorf("%w: its init was killed", ErrBroken)
	errTooLarge = errors.New("the arguments, environment or mounts are too many or too long")
)

// An instance is one running sandbox as the supervisor sees it: an init, and the
// child process that waits there for the next program. One goroutine uses it at a time.
type instance struct {
	*factory
	init           *launch.Init
	programUID     int // on the host; -1 if it is the caller's
	maxStack       uint64
	maxOpenFiles   uint64
	listener       int // the seccomp listener; -1 if the kernel allows us none
	fdCache        stream.FDCache
	boxDir         int             // /box
	sockets        *socketSource   // nil without network grants
	stopForwarding []func()        // one for each published port
	overlays       []*overlayGrant // the copy-on-write grants
	rootUpper      int             // the upper layer of a writable root, or -1
	poolWasIdle    bool            // no other command ran when this one took it
	broken         error           // why the init cannot be used again

	// These belong to the next program.
	child  int // a pidfd; -1 if no child waits
	leaf   *cgroup.Leaf
	limits cgroup.Limits

	extraMemory atomic.Int64 // what a workspace's leaf may hold beyond limits, for its files
}

// newInstance starts an instance. Its first leaf gets the limits that the first
// command is expected to have; applyLimits changes them if they differ.
func (f *factory) newInstance(ctx context.Context, limits Limits) (*instance, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	init, err := startInit(f.labels)
	if err != nil {
		return nil, err
	}
	return f.setUpInstance(ctx, init, limits)
}

// setUpInstance takes over an init, whose runtime may still be starting.
func (f *factory) setUpInstance(ctx context.Context, init *launch.Init, limits Limits) (_ *instance, err error) {
	inst := &instance{factory: f, init: init, listener: -1, fdCache: stream.FDCache{Dev: -1}, boxDir: -1, rootUpper: -1, child: -1}
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() { init.Kill(); close(interrupted) })
	if err = inst.setUp(); err == nil {
		err = f.findParent()
	}
	if err == nil {
		inst.limits, _, _ = limits.enforceable(f.parent, f.parentErr)
		inst.limits.SingleOOMKill = f.workspace
		err = inst.prepare(wire.Prepare{})
	}
	if err == nil {
		err = inst.fetchLayers()
	}
	if err == nil {
		err = inst.publish()
	}
	if !stop() {
		<-interrupted
		err = ctx.Err()
	}
	if err != nil {
		err = init.ExplainFailure(err)
		inst.close()
		return nil, err
	}
	return inst, nil
}

func (inst *instance) setUp() (err error) {
	if inst.programUID, err = mapIDs(inst.init.PID); err != nil {
		errno, _ := errors.AsType[unix.Errno](err)
		fix := namespaceFix(errno)
		if unix.Geteuid() == 0 && errno == unix.EPERM {
			fix = "give root CAP_SETUID, CAP_SETGID and CAP_SETFCAP, or run as an ordinary user"
		}
		return namespaceError("namespaces", err, fix)
	}
	if inst.maxStack, inst.maxOpenFiles, err = inst.init.LiftLimits(); err != nil {
		return err
	}
	var key [8]byte
	if _, err := unix.Getrandom(key[:], 0); err != nil { // crypto/rand would slow down every start
		return fmt.Errorf("make the filter's key: %w", err)
	}
	var ns unix.Stat_t
	if err := unix.Stat("/proc/thread-self/ns/mnt", &ns); err != nil {
		return fmt.Errorf("examine the mount namespace: %w", err)
	}
	setup := &wire.Setup{
		Plan: inst.plan, Key: binary.LittleEndian.Uint64(key[:]),
		CallerMntNS: ns.Ino, OwnUID: inst.programUID >= 0, HostNetwork: inst.HostNetwork, Workspace: inst.workspace,
	}
	setup.Filter = inst.Seccomp.Program(setup.Key)
	if inst.Explain {
		setup.Filter, setup.Watched = explain.Filter(setup.Filter, setup.Key), true
	}
	trees, err := inst.openOverlays(setup)
	defer rawfs.CloseAll(trees)
	if err != nil {
		return err
	}
	if inst.programUID >= 0 {
		binds, err := openMounts(setup, inst.RootFS != "", inst.programUID)
		defer rawfs.CloseAll(binds)
		if err != nil {
			return err
		}
		trees = append(trees, binds...)
	}
	setup.Sockets = len(inst.hosts)+len(inst.Publish) > 0 || inst.workspace
	if !setup.Sockets {
		return inst.send(setup, trees...)
	}
	conn, theirs, err := wire.Pair()
	if err != nil {
		return err
	}
	defer unix.Close(theirs)
	inst.sockets = &socketSource{conn: conn}
	return inst.send(setup, append(trees, theirs)...)
}

// prepare gets a child waiting in a new leaf with inst.limits.
func (inst *instance) prepare(request wire.Prepare) (err error) {
	var leaf *cgroup.Leaf
	var entrances []int
	if inst.parent != nil {
		if inst.leaf != nil && inst.leaf.Fits(inst.limits) {
			leaf, err = inst.leaf.Successor(inst.limits)
		} else {
			leaf, err = inst.parent.NewLeaf(inst.limits, inst.labels...)
		}
		if err != nil {
			return cgroupError(err)
		}
		entrances, request.Unified = leaf.Entrances()
	}
	err = inst.send(&request, entrances...)
	// The init kills a child that still waits in the old leaf.
	inst.removeLeaf()
	inst.leaf = leaf
	if err != nil {
		return err
	}
	inst.fdCache.Fill()
	if err := inst.init.AwaitTakeover(); err != nil {
		return err
	}
	_, files, err := receive[*wire.Ready](inst)
	if err != nil {
		return err
	}
	slots := []*int{&inst.child, &inst.boxDir, &inst.fdCache.Dev, &inst.listener}
	if inst.workspace {
		slots = slots[1:]
	}
	for i, fd := range slots[:len(files)] {
		closeFD(fd)
		*fd = files[i]
	}
	return nil
}

// applyLimits leaves a child waiting under the given limits, and returns those that
// BestEffort goes without.
func (inst *instance) applyLimits(limits Limits, command *wire.Exec) (unenforced []string, err error) {
	if err := inst.checkUsable(); err != nil {
		return nil, err
	}
	enforced, unenforced, cause := limits.enforceable(inst.parent, inst.parentErr)
	if cause != nil && !inst.BestEffort {
		return nil, cgroupError(cause)
	}
	last := inst.limits
	inst.limits = enforced
	vfork := execMayExhaust(command, enforced.Memory)
	if vfork || inst.child < 0 || inst.leaf != nil && !inst.leaf.Fits(enforced) {
		err = inst.prepare(wire.Prepare{Vfork: vfork})
	} else if inst.leaf != nil {
		if err = inst.leaf.Limit(enforced); err != nil {
			err = cgroupError(err)
		}
	}
	if err != nil {
		inst.limits = last
	}
	return unenforced, err
}

// removeLeaf forgets the child and removes its leaf, whose processes must have
// ended or been killed. A failure is no fault of the next command, so it is kept for Close.
func (inst *instance) removeLeaf() {
	closeFD(&inst.child)
	if inst.leaf != nil {
		inst.cleanup.add(inst.leaf.Remove())
		inst.leaf = nil
	}
}

// checkUsable returns an ErrBroken if an earlier call has found the instance broken.
// It does not wrap the cause, which could be an ErrOverloaded that invites another try.
func (inst *instance) checkUsable() error {
	switch {
	case inst.broken == nil:
		return nil
	case errors.Is(inst.broken, errInitDied):
		return errInitDied
	}
	return fmt.Errorf("%w: %s", ErrBroken, inst.broken.Error())
}

// alive reports whether the init and its waiting child are both still there.
func (inst *instance) alive() bool {
	fds := [2]unix.PollFd{{Fd: int32(inst.init.PIDFD), Events: unix.POLLIN}, {Fd: int32(inst.child), Events: unix.POLLIN}}
	n, err := unix.Poll(fds[:], 0)
	for errors.Is(err, unix.EINTR) {
		n, err = unix.Poll(fds[:], 0)
	}
	return inst.broken == nil && err == nil && n == 0
}

func (inst *instance) send(m wire.Message, files ...int) error {
	err := inst.init.Conn.Send(m, files...)
	if errors.Is(err, unix.EPIPE) || errors.Is(err, unix.ECONNRESET) {
		_, _, err = receive[*wire.Failure](inst) // The init sends the cause before it exits.
	} else if errors.Is(err, wire.ErrTooLarge) {
		err = errTooLarge
	} else if err != nil {
		err = fmt.Errorf("write to the sandbox's init: %w", err)
	}
	return err
}

// receive waits for a message of type M. Anything else is an error.
func receive[M wire.Message](inst *instance) (m M, files []int, err error) {
	message, files, err := inst.init.Conn.Receive()
	failure, failed := message.(*wire.Failure)
	m, expected := message.(M)
	switch {
	case failed && failure.Fault.Recoverable():
		return m, nil, initError(failure)
	case failed:
		err = initError(failure)
	case expected:
		return m, files, nil
	case errors.Is(err, io.EOF):
		err = initDeathError()
	case err != nil:
		err = fmt.Errorf("wait for the sandbox's init: %w", err)
	default:
		rawfs.CloseAll(files)
		err = fmt.Errorf("the sandbox's init sent an unexpected %T", message)
	}
	inst.broken = err
	inst.init.Kill()
	return m, nil, err
}

// close returns once no process, mount or cgroup of the instance is left.
func (inst *instance) close() {
	inst.init.Kill()
	defer inst.closeNetwork()
	inst.fdCache.Close()
	for _, fd := range []*int{&inst.listener, &inst.fdCache.Dev, &inst.boxDir, &inst.rootUpper} {
		closeFD(fd)
	}
	for _, g := range inst.overlays {
		g.Close()
	}
	if inst.child < 0 && inst.broken == nil {
		// The leaf is empty, so it can be removed while the init exits.
		defer inst.init.Close()
	} else {
		inst.init.Close()
	}
	inst.removeLeaf()
}

func closeFD(fd *int) {
	if *fd >= 0 {
		unix.Close(*fd)
		*fd = -1
	}
}
