// Package pid1 is the sandbox's init. The supervisor starts its own binary
// again in new namespaces, and package takeover calls Main.
//
// Three threads do the work:
//
//   - the main thread builds the root, talks to the supervisor and reaps;
//   - the watchdog thread builds the network, then ends the sandbox when the
//     supervisor goes away or a deadline has passed;
//   - the spawner (see spawner.go) carries the seccomp filter and clones each
//     program's process, which inherits it.
//
// In a workspace the main thread runs the loop of workspace.go instead.
package pid1

import (
	"cmp"
	"errors"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/sandbox/early/rawfs"
	"github.com/jail/jail/internal/sandbox/early/rootfs"
	"github.com/jail/jail/internal/sandbox/early/wire"
	"github.com/jail/jail/mount"
)

// Main runs the init, and never returns.
func Main() {
	setThreadName(wire.InitName) // The supervisor knows from this that the init is ours.
	s := server{conn: wire.NewConn(wire.InitFD), lastPID: -1}
	_ = s.conn.Send(wire.Fail(wire.Internal, "the sandbox's init", s.serve())) // If this fails, the supervisor is gone.
	unix.Exit(0)
}

// A server is the init's state between the supervisor's requests.
type server struct {
	conn     *wire.Conn
	root     *rootfs.Root
	network  *network // nil on the host's
	watchdog watchdog
	spawner  *spawner
	runs     int
	child    *child // waits for a program
	lastPID  int    // /proc/sys/kernel/ns_last_pid, if the kernel has it
	sendOnce []int  // file descriptors for the first Ready

	unhiddenProc int // a /proc that shows the program's processes; only in a workspace or without a listener
}

// serve answers the supervisor until something fails or it goes away.
func (s *server) serve() error {
	for {
		message, files, err := s.conn.Receive()
		if err != nil {
			return err
		}
		switch m := message.(type) {
		case *wire.Setup:
			if err = s.setUp(m, files); err == nil && m.Workspace {
				err = s.serveWorkspace()
			}
		case *wire.Prepare:
			err = s.prepare(m, files)
		case *wire.Exec:
			err = s.run(m, files)
		case *wire.Overlays:
			err = s.sendOverlays(m, files)
		default:
			err = errors.New("unexpected message")
		}
		if err != nil {
			return err
		}
	}
}

func (s *server) setUp(m *wire.Setup, trees []int) error {
	var ns unix.Stat_t
	if err := unix.Stat("/proc/self/ns/mnt", &ns); err != nil {
		return wire.Fail(wire.Namespaces, "examine the mount namespace", err)
	}
	if ns.Ino == m.CallerMntNS {
		return errors.New("the init is in its caller's mount namespace")
	}
	if m.Sockets {
		s.watchdog.sockets = wire.NewConn(trees[len(trees)-1])
	}
	unix.Umask(0o022)
	if err := unix.Sethostname([]byte(mount.Hostname)); err != nil {
		return wire.Fail(wire.Namespaces, "set the host name", err)
	}
	proc, err := rootfs.NewUnhiddenProc()
	if err != nil {
		return wire.Fail(wire.ProcMount, "", err)
	}
	defer unix.Close(proc)
	slowRuntimeMonitor(proc)

	// The network and the filter take as long as the root, so they get a second thread.
	threadReady := make(chan error, 1)
	go func() {
		runtime.LockOSThread() // Never unlocked, since the thread changes namespace and loses privileges.
		err := s.setUpWatchdogThread(m, proc)
		threadReady <- err
		if err == nil {
			s.watchdog.watch(s.conn.FD)
		}
	}()
	opened := map[int]int{}
	for i, entry := range m.Opened {
		opened[int(entry)] = trees[i]
	}
	s.root, err = rootfs.Build(m.Plan, opened)
	if _, inSource := errors.AsType[rootfs.SourceError](err); inSource {
		err = wire.Fail(wire.GrantSource, "", err)
	} else if _, inOverlay := errors.AsType[rootfs.OverlayError](err); inOverlay {
		err = wire.Fail(wire.Overlay, "", err)
	} else if err != nil {
		err = wire.Fail(wire.Mounts, "", err)
	} else {
		err = s.harden(proc, m.OwnUID)
	}
	if err := cmp.Or(<-threadReady, err); err != nil {
		return err
	}
	if s.network != nil {
		if err := s.network.enter(); err != nil {
			return err
		}
	}
	dev, err := openDir("/dev")
	if err != nil {
		return err
	}
	if s.spawner.listener >= 0 && !m.Workspace {
		s.sendOnce = []int{dev, s.spawner.listener}
		return nil
	}
	s.sendOnce = []int{dev}
	s.unhiddenProc, err = unix.FcntlInt(uintptr(proc), unix.F_DUPFD_CLOEXEC, 0)
	return err
}

func (s *server) setUpWatchdogThread(m *wire.Setup, proc int) (err error) {
	if !m.HostNetwork {
		if s.network, err = newNetwork(proc); err != nil {
			return err
		}
	}
	if m.Workspace {
		// The spawner inherits this namespace, and gives its children no other.
		if err := unix.Unshare(unix.CLONE_NEWIPC); err != nil {
			return wire.Fail(wire.Namespaces, "create an IPC namespace", err)
		}
		s.watchdog.exits = true
	}
	if err := resetThread(); err != nil {
		return err
	}
	if err := s.watchdog.open(); err != nil {
		return wire.Fail(wire.Internal, "create the deadline's timer", err)
	}
	s.spawner, err = newSpawner(m)
	return err
}

// prepare leaves a child waiting in the given leaf.
func (s *server) prepare(m *wire.Prepare, leaf []int) (err error) {
	defer rawfs.CloseAll(leaf)
	if s.child != nil {
		s.discardChild()
	}
	if m.Reset {
		if err := s.reset(); err != nil {
			return err
		}
	}
	s.collectGarbage()
	if s.child, err = s.spawner.spawn(leaf, m); err != nil {
		return err
	}
	boxDir, err := openDir(mount.Box)
	if err != nil {
		return err
	}
	files := append([]int{s.child.pidfd, boxDir}, s.sendOnce...)
	s.sendOnce = nil
	defer rawfs.CloseAll(files)
	return s.conn.Send(&wire.Ready{}, files...)
}

func (s *server) sendOverlays(m *wire.Overlays, trees []int) error {
	defer rawfs.CloseAll(trees)
	if m.Replace {
		if err := s.root.ReplaceOverlays(trees); err != nil {
			return wire.Fail(wire.Mounts, "", err)
		}
	}
	boxDir, err := openDir(mount.Box)
	if err != nil {
		return err
	}
	dirs := append([]int{boxDir}, s.root.TakeLayers()...)
	defer rawfs.CloseAll(dirs)
	return s.conn.Send(m, dirs...)
}

func openDir(name string) (int, error) {
	fd, err := unix.Open(name, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, wire.Fail(wire.Mounts, "open "+name, err)
	}
	return fd, nil
}

// reset removes all that the last program could have left.
func (s *server) reset() error {
	if s.network != nil && !s.network.unused() {
		return &wire.Failure{Fault: wire.Dirty, Text: "the network has been used"}
	}
	if s.root.ShowsTerminalUse() {
		return &wire.Failure{Fault: wire.Dirty, Text: "a terminal has been used"}
	}
	if !s.spawner.ownUID {
		// The program may have signaled the spawner, which blocks every signal and so
		// queues them. Ignoring a signal discards what is queued.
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
