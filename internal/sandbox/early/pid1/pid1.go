// Package pid1 is the sandbox's init. The supervisor starts its own binary
// again in new namespaces, and package takeover calls Main.
//
// No package but syscall has been initialised by then. This one and all that it
// imports therefore do without os, fmt and variables that need code to set them.
//
// Three threads do the work:
//
//   - the main thread builds the root, talks to the supervisor and reaps;
//   - the guard thread builds the network, then ends the sandbox when the
//     supervisor goes away or a deadline has passed;
//   - the spawner (see spawner.go) carries the seccomp filter and clones each
//     program's process, which inherits it.
package pid1

import (
	"cmp"
	"errors"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/sandbox/early/rawfs"
	"github.com/jail/jail/internal/sandbox/early/rawtask"
	"github.com/jail/jail/internal/sandbox/early/rootfs"
	"github.com/jail/jail/internal/sandbox/early/wire"
	"github.com/jail/jail/mount"
)

// Main is the init's whole life.
func Main() {
	rawtask.GrowStack()
	runtime.GOMAXPROCS(2) // starting with one spares the runtime some threads
	s := sandbox{conn: wire.NewConn(wire.InitFD), lastPID: -1}
	_ = s.conn.Send(wire.Fail(wire.Internal, "the sandbox's init", s.serve())) // nobody is left to tell if this fails
	unix.Exit(0)
}

type sandbox struct {
	conn    *wire.Conn
	root    *rootfs.Root
	network *network // nil on the host's
	guard   guard
	spawner *spawner
	garbage garbage
	child   *child // waits for a program
	lastPID int    // /proc/sys/kernel/ns_last_pid, if the kernel has it
	once    []int  // descriptors for the first Ready
}

// serve answers the supervisor until something fails or it goes away.
func (s *sandbox) serve() error {
	for {
		message, files, err := s.conn.Receive()
		if err != nil {
			return err
		}
		switch m := message.(type) {
		case *wire.Setup:
			err = s.setUp(m, files)
		case *wire.Prepare:
			err = s.prepare(m, files)
		case *wire.Exec:
			err = s.run(m, files)
		default:
			err = errors.New("unexpected message")
		}
		if err != nil {
			return err
		}
	}
}

func (s *sandbox) setUp(m *wire.Setup, trees []int) error {
	var ns unix.Stat_t
	if err := unix.Stat("/proc/self/ns/mnt", &ns); err != nil {
		return wire.Fail(wire.Namespaces, "examine the mount namespace", err)
	}
	if ns.Ino == m.CallerMntNS {
		return errors.New("the init is in its caller's mount namespace")
	}
	if m.Sockets {
		s.guard.sockets = wire.NewConn(trees[len(trees)-1])
	}
	rename(wire.InitName)
	unix.Umask(0o022)
	if err := unix.Sethostname([]byte(mount.Hostname)); err != nil {
		return wire.Fail(wire.Namespaces, "set the host name", err)
	}
	proc, err := rootfs.NewProc()
	if err != nil {
		return wire.Fail(wire.Mounts, "", err)
	}
	defer unix.Close(proc)

	// The network and the filter take as long as the root does.
	guarding := make(chan error, 1)
	busy := rawtask.CurrentCPU()
	go func() {
		runtime.LockOSThread() // for good: the thread is changed
		err := s.setUpGuardThread(m, proc, busy)
		guarding <- err
		if err == nil {
			s.guard.watch(s.conn.FD)
		}
	}()
	held := map[int]int{}
	for i, entry := range m.Held {
		held[int(entry)] = trees[i]
	}
	if s.root, err = rootfs.Build(m.Plan, held); err != nil {
		err = wire.Fail(wire.Mounts, "", err)
	} else {
		err = s.harden(proc, m.OwnUID)
	}
	if err := cmp.Or(<-guarding, err); err != nil {
		return err
	}
	if s.network != nil {
		if err := s.network.enter(); err != nil {
			return err
		}
	}
	quietMonitor(proc)
	dev, err := openFolder("/dev")
	s.once = []int{s.spawner.listener, dev}
	return err
}

func (s *sandbox) setUpGuardThread(m *wire.Setup, proc, busyCPU int) (err error) {
	if err := rawtask.MoveOff(0, busyCPU); err != nil {
		return wire.Fail(wire.Internal, "restore the CPU affinity", err)
	}
	if !m.HostNetwork {
		if s.network, err = newNetwork(proc); err != nil {
			return err
		}
	}
	if err := resetThread(); err != nil {
		return err
	}
	if err := s.guard.open(); err != nil {
		return wire.Fail(wire.Internal, "create the deadline's timer", err)
	}
	s.spawner, err = newSpawner(m)
	return err
}

// prepare leaves a child waiting in the given leaf.
func (s *sandbox) prepare(m *wire.Prepare, leaf []int) (err error) {
	defer rawfs.CloseAll(leaf)
	if s.child != nil {
		s.discardChild()
	}
	if m.Fresh {
		if err := s.forget(); err != nil {
			return err
		}
	}
	s.garbage.collect()
	if s.child, err = s.spawner.spawn(leaf, m.Unified); err != nil {
		return err
	}
	box, err := openFolder(mount.Box)
	if err != nil {
		return err
	}
	files := append([]int{s.child.pidfd, box}, s.once...)
	s.once = nil
	defer rawfs.CloseAll(files)
	return s.conn.Send(&wire.Ready{}, files...)
}

func openFolder(name string) (int, error) {
	fd, err := unix.Open(name, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, wire.Fail(wire.Mounts, "open "+name, err)
	}
	return fd, nil
}

// forget removes all that the last program could have left.
func (s *sandbox) forget() error {
	if s.network != nil && !s.network.unused() {
		return &wire.Failure{Fault: wire.Dirty, Text: "the network has been used"}
	}
	if !s.spawner.ownUID {
		// The program could signal the spawner, which blocks all and so queues them.
		if err := setSignals(sigIgnore); err != nil {
			return err
		}
	}
	if s.lastPID >= 0 {
		// Otherwise its own pid tells a program how many came before it.
		if _, err := unix.Pwrite(s.lastPID, []byte("1"), 0); err != nil {
			return wire.Fail(wire.Dirty, "restart process ids", err)
		}
	}
	if err := s.root.Refresh(); err != nil {
		return wire.Fail(wire.Mounts, "", err)
	}
	return nil
}

func writeFile(dir int, name, content string) error {
	fd, err := unix.Openat(dir, name, unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	_, err = unix.Write(fd, []byte(content))
	return err
}
