package nsjail

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/cgroup"
	"github.com/jail/jail/internal/sandbox/early/rawfs"
	"github.com/jail/jail/internal/sandbox/early/wire"
	"github.com/jail/jail/internal/sandbox/launch"
	"github.com/jail/jail/internal/sandbox/stream"
)

var errInitDied = errors.New("the sandbox's init was killed")

// A box is one init, seen from the supervisor. One goroutine uses it at a time.
type box struct {
	*site
	init         *launch.Init
	owner        int // the program's id on the host; -1 if it is the caller's
	maxStack     uint64
	maxOpenFiles uint64
	listener     int
	stock        stream.Stock
	boxDir       int
	sockets      *socketSource // nil without network grants
	unhurried    bool          // it was taken from a pool with nothing else to do
	unpublish    []func()
	broken       error // why the init cannot be used again

	// The next program's:
	child  int // a pidfd; -1 if no child waits
	leaf   *cgroup.Leaf
	limits cgroup.Limits
}

// newBox returns a box whose child waits in a leaf, most likely fit for limits.
func (s *site) newBox(ctx context.Context, limits Limits) (*box, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	init, err := startInit(s.labels)
	if err != nil {
		return nil, err
	}
	return s.adopt(ctx, init, limits)
}

// adopt makes a box of an init whose runtime may still be starting.
func (s *site) adopt(ctx context.Context, init *launch.Init, limits Limits) (_ *box, err error) {
	b := &box{site: s, init: init, listener: -1, stock: stream.Stock{Dev: -1}, boxDir: -1, child: -1}
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() { init.Kill(); close(interrupted) })
	if err = b.setUp(); err == nil {
		err = s.findParent()
	}
	if err == nil {
		b.limits, _, _ = limits.enforceable(s.parent, s.noParent)
		err = b.prepare(false)
	}
	if err == nil {
		err = b.publish()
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
	if b.owner, err = mapIDs(b.init.PID); err != nil {
		errno, _ := errors.AsType[unix.Errno](err)
		fix := namespaceFix(errno)
		if unix.Geteuid() == 0 && errno == unix.EPERM {
			fix = "give root CAP_SETUID, CAP_SETGID and CAP_SETFCAP, or run as an ordinary user"
		}
		return &HostError{Guard: "namespaces", Err: err, Fix: fix}
	}
	if b.maxStack, b.maxOpenFiles, err = b.init.LiftLimits(); err != nil {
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
		Plan: b.plan, Key: binary.LittleEndian.Uint64(key[:]),
		CallerMntNS: ns.Ino, OwnUID: b.owner >= 0, HostNetwork: b.HostNetwork,
	}
	setup.Filter = b.Seccomp.Program(setup.Key)
	var trees []int
	if b.owner >= 0 {
		trees, err = holdTrees(setup, b.RootFS != "", b.owner)
		defer rawfs.CloseAll(trees)
		if err != nil {
			return err
		}
	}
	if setup.Sockets = len(b.hosts)+len(b.Publish) > 0; !setup.Sockets {
		return b.send(setup, trees...)
	}
	sockets, theirs, err := newSocketSource()
	if err != nil {
		return err
	}
	defer unix.Close(theirs)
	b.sockets = sockets
	return b.send(setup, append(trees, theirs)...)
}

// prepare gets a child waiting in a new leaf with b.limits. If fresh is set, the
// init first clears away what earlier programs left.
func (b *box) prepare(fresh bool) (err error) {
	var leaf *cgroup.Leaf
	var entrances []int
	request := &wire.Prepare{Fresh: fresh}
	if b.parent != nil {
		if b.leaf != nil && b.leaf.Fits(b.limits) {
			leaf, err = b.leaf.Successor(b.limits)
		} else {
			leaf, err = b.parent.NewLeaf(b.limits, b.labels...)
		}
		if err != nil {
			return cgroupError(err)
		}
		entrances, request.Unified = leaf.Entrances()
	}
	err = b.send(request, entrances...)
	// The init kills a child that still waits in the old leaf.
	err = errors.Join(err, b.retire())
	if b.leaf = leaf; err != nil {
		return err
	}
	b.stock.Fill()
	_, files, err := receive[*wire.Ready](b)
	if err != nil {
		return err
	}
	for i, fd := range []*int{&b.child, &b.boxDir, &b.listener, &b.stock.Dev}[:len(files)] {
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
	fds := [2]unix.PollFd{{Fd: int32(b.init.PIDFD), Events: unix.POLLIN}, {Fd: int32(b.child), Events: unix.POLLIN}}
	n, err := unix.Poll(fds[:], 0)
	for errors.Is(err, unix.EINTR) {
		n, err = unix.Poll(fds[:], 0)
	}
	return b.broken == nil && err == nil && n == 0
}

func (b *box) send(m wire.Message, files ...int) error {
	err := b.init.Conn.Send(m, files...)
	if errors.Is(err, unix.EPIPE) || errors.Is(err, unix.ECONNRESET) {
		_, _, err = receive[*wire.Failure](b) // its last words say why
	} else if errors.Is(err, wire.ErrTooLarge) {
		err = errors.New("the arguments, environment or mounts are too many or too long")
	} else if err != nil {
		err = fmt.Errorf("write to the sandbox's init: %w", err)
	}
	return err
}

// receive waits for a message of type M. Anything else is an error.
func receive[M wire.Message](b *box) (m M, files []int, err error) {
	message, files, err := b.init.Conn.Receive()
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
		rawfs.CloseAll(files)
		err = fmt.Errorf("the sandbox's init sent an unexpected %T", message)
	}
	b.broken = err
	b.init.Kill()
	return m, nil, err
}

// close returns once no process, mount or cgroup of the box is left.
func (b *box) close() error {
	b.init.Kill()
	defer b.closeNetwork()
	b.stock.Close()
	for _, fd := range []*int{&b.listener, &b.stock.Dev, &b.boxDir} {
		closeFD(fd)
	}
	if b.child < 0 && b.broken == nil {
		// The leaf is empty, so it can go while the init is dying.
		defer b.init.Close()
	} else {
		b.init.Close()
	}
	return b.retire()
}

func closeFD(fd *int) {
	if *fd >= 0 {
		unix.Close(*fd)
		*fd = -1
	}
}
