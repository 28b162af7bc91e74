package nsjail

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/cgroup"
	"github.com/jail/jail/internal/wire"
)

var errInitDied = errors.New("the sandbox's init was killed")

// A site is what the boxes of one Sandbox or Pool share.
type site struct {
	*layout
	parent   *cgroup.Parent // nil under BestEffort, if there is none
	noParent error
}

func openSite(config Config) (*site, error) {
	l, err := newLayout(config)
	if err != nil {
		return nil, err
	}
	s := &site{layout: l}
	if s.parent, s.noParent = cgroup.Open(l.CgroupParent); s.noParent != nil && !l.BestEffort {
		return nil, cgroupError(s.noParent)
	}
	return s, nil
}

func (s *site) close() error {
	if s.parent == nil {
		return nil
	}
	return s.parent.Close()
}

// A box is one init, seen from the supervisor. One goroutine uses it at a time.
type box struct {
	*site
	init             *initProcess
	owner            int // the program's id on the host; -1 if it is the caller's
	maxStack         uint64
	maxOpenFiles     uint64
	listener, devpts int
	boxDir           int
	broken           error // why the init cannot be used again

	// The next program's:
	child  int // a pidfd; -1 if no child waits
	leaf   *cgroup.Leaf
	limits cgroup.Limits
}

// newBox returns a box whose child waits in a leaf, most likely fit for limits.
func (s *site) newBox(ctx context.Context, limits Limits) (_ *box, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	b := &box{site: s, listener: -1, devpts: -1, boxDir: -1, child: -1}
	if b.init, err = spawnInit(s.labels); err != nil {
		return nil, err
	}
	// The rest overlaps with the start of the init's runtime.
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() { b.init.kill(); close(interrupted) })
	if err = b.setUp(); err == nil {
		b.limits, _, _ = limits.enforceable(s.parent, s.noParent)
		err = b.prepare(false)
	}
	if !stop() {
		<-interrupted
		err = ctx.Err()
	}
	if err != nil {
		return nil, errors.Join(err, b.close())
	}
	return b, nil
}

func (b *box) setUp() (err error) {
	if b.owner, err = mapIDs(b.init.pid); err != nil {
		errno, _ := errors.AsType[unix.Errno](err)
		fix := namespaceFix(errno)
		if unix.Geteuid() == 0 && errno == unix.EPERM {
			fix = "give root CAP_SETUID, CAP_SETGID and CAP_SETFCAP, or run as an ordinary user"
		}
		return &HostError{Guard: "namespaces", Err: err, Fix: fix}
	}
	if b.maxStack, b.maxOpenFiles, err = b.init.liftLimits(); err != nil {
		return err
	}
	var key [8]byte
	rand.Read(key[:])
	var ns unix.Stat_t
	if err := unix.Stat("/proc/thread-self/ns/mnt", &ns); err != nil {
		return fmt.Errorf("examine the mount namespace: %w", err)
	}
	setup := &wire.Setup{
		Plan: slices.Clone(b.plan), Key: binary.LittleEndian.Uint64(key[:]),
		CallerMntNS: ns.Ino, OwnUID: b.owner >= 0, HostNetwork: b.HostNetwork,
	}
	setup.Filter = b.Seccomp.Program(setup.Key)
	var trees []int
	if b.owner >= 0 {
		trees, err = holdTrees(setup.Plan, b.RootFS != "", b.owner)
		defer wire.CloseAll(trees)
		if err != nil {
			return err
		}
	}
	return b.send(setup, trees...)
}

// prepare gets a child waiting in a new leaf with b.limits. If fresh is set, the
// init first clears away what earlier programs left.
func (b *box) prepare(fresh bool) (err error) {
	var leaf *cgroup.Leaf
	var entrances []int
	request := &wire.Prepare{Fresh: fresh}
	if b.parent != nil {
		if leaf, err = b.parent.NewLeaf(b.limits, b.labels...); err != nil {
			return cgroupError(err)
		}
		if entrances, request.Unified, err = leaf.Entrances(); err != nil {
			return cgroupError(errors.Join(err, leaf.Remove()))
		}
	}
	err = b.send(request, entrances...)
	wire.CloseAll(entrances)
	// The init kills a child that still waits in the old leaf.
	err = errors.Join(err, b.retire())
	if b.leaf = leaf; err != nil {
		return err
	}
	_, files, err := receive[*wire.Ready](b)
	if err != nil {
		return err
	}
	for i, fd := range []*int{&b.child, &b.boxDir, &b.listener, &b.devpts}[:len(files)] {
		closeFD(fd)
		*fd = files[i]
	}
	return nil
}

// fit leaves a child waiting under the given limits, and returns those that
// BestEffort goes without.
func (b *box) fit(limits Limits) (unenforced []string, err error) {
	if b.broken != nil {
		return nil, b.broken
	}
	held, unenforced, why := limits.enforceable(b.parent, b.noParent)
	if why != nil && !b.BestEffort {
		return nil, cgroupError(why)
	}
	last := b.limits
	b.limits = held
	if b.child < 0 || b.leaf != nil && !b.leaf.Fits(held) {
		err = b.prepare(false)
	} else if b.leaf != nil {
		if err = b.leaf.Limit(held); err != nil {
			closeFD(&b.child) // half-limited: the next command starts over
			err = cgroupError(err)
		}
	}
	if err != nil {
		b.limits = last
	}
	return unenforced, err
}

// retire forgets the child and removes its leaf, which must be empty or emptying.
func (b *box) retire() error {
	closeFD(&b.child)
	leaf := b.leaf
	if b.leaf = nil; leaf == nil {
		return nil
	}
	return leaf.Remove()
}

// alive reports whether the init and its waiting child are both still there.
func (b *box) alive() bool {
	fds := [2]unix.PollFd{{Fd: int32(b.init.pidfd), Events: unix.POLLIN}, {Fd: int32(b.child), Events: unix.POLLIN}}
	n, err := unix.Poll(fds[:], 0)
	return b.broken == nil && err == nil && n == 0
}

func (b *box) send(m wire.Message, files ...int) error {
	err := b.init.conn.Send(m, files...)
	if errors.Is(err, unix.EPIPE) || errors.Is(err, unix.ECONNRESET) {
		_, _, err = receive[*wire.Failure](b) // its last words say why
	} else if errors.Is(err, wire.ErrTooLarge) {
		err = errors.New("the arguments, environment or mounts are too many or too long")
	}
	return err
}

// receive waits for a message of type M. Anything else is an error.
func receive[M wire.Message](b *box) (m M, files []int, err error) {
	message, files, err := b.init.conn.Receive()
	failure, failed := message.(*wire.Failure)
	m, expected := message.(M)
	switch {
	case failed && failure.Fault <= wire.BadCommand:
		return m, nil, initError(failure)
	case failed:
		err = initError(failure)
	case expected:
		return m, files, nil
	case errors.Is(err, io.EOF):
		err = errInitDied
	case err != nil:
		err = fmt.Errorf("wait for the sandbox's init: %w", err)
	default:
		wire.CloseAll(files)
		err = fmt.Errorf("the sandbox's init sent an unexpected %T", message)
	}
	b.broken = err
	b.init.kill()
	return m, nil, err
}

// close returns once no process, mount or cgroup of the box is left.
func (b *box) close() error {
	b.init.kill()
	for _, fd := range []*int{&b.listener, &b.devpts, &b.boxDir} {
		closeFD(fd)
	}
	if b.child < 0 && b.broken == nil {
		// The leaf is empty, so it can go while the init is dying.
		defer b.init.close()
	} else {
		b.init.close()
	}
	return b.retire()
}

func closeFD(fd *int) {
	if *fd >= 0 {
		unix.Close(*fd)
		*fd = -1
	}
}
