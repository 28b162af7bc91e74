// Package pid1 is the sandbox's init. The supervisor starts its own binary
// again in new namespaces, and this package's initialiser takes over, so main
// never runs.
//
// Go initialises packages in the order of their imports, then of their paths.
// This one, and all that it imports, must not import os or fmt: it
// then runs before every package that does.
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
	"errors"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/wire"
	"github.com/jail/jail/mount"
)

// Env is the init's whole environment. The first entry asks for the takeover.
// The runtime must do without signals, and has little to keep on its heap.
var Env = []string{"_JAIL_INIT=1", "GOMAXPROCS=2", "GODEBUG=asyncpreemptoff=1", "GOGC=25"}

func init() {
	if marker, _ := syscall.Getenv("_JAIL_INIT"); marker != "1" || unix.Getpid() != 1 {
		return
	}
	s := sandbox{conn: wire.NewConn(wire.InitFD), lastPID: -1}
	_ = s.conn.Send(failure(wire.Internal, "", s.serve())) // nobody is left to tell if this fails
	unix.Exit(0)
}

type sandbox struct {
	conn    *wire.Conn
	root    *mount.Root
	network *network // nil on the host's
	guard   guard
	spawner *spawner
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
		return failure(wire.Namespaces, "examine the mount namespace", err)
	}
	if ns.Ino == m.CallerMntNS {
		return errors.New("the init is in its caller's mount namespace")
	}
	rename(wire.InitName)
	unix.Umask(0o022)
	if err := unix.Sethostname([]byte(mount.Hostname)); err != nil {
		return failure(wire.Namespaces, "set the host name", err)
	}
	proc, err := mount.NewProc()
	if err != nil {
		return failure(wire.Mounts, "", err)
	}
	defer unix.Close(proc)

	// The network and the filter take as long as the root does.
	guarding := make(chan error)
	go func() {
		runtime.LockOSThread() // for good: the thread is changed
		err := s.setUpGuardThread(m, proc)
		guarding <- err
		if err == nil {
			s.guard.watch(s.conn.FD)
		}
	}()
	runtime.Gosched()
	if s.root, err = m.Plan.Build(trees); err != nil {
		return failure(wire.Mounts, "", err)
	}
	if err := s.harden(proc); err != nil {
		return err
	}
	if err := <-guarding; err != nil {
		return err
	}
	if s.network != nil {
		if err := s.network.enter(); err != nil {
			return err
		}
	}
	s.once = []int{s.spawner.listener}
	if pts, err := unix.Open("/dev/pts", unix.O_PATH|unix.O_CLOEXEC, 0); err == nil {
		s.once = append(s.once, pts)
	}
	return nil
}

func (s *sandbox) setUpGuardThread(m *wire.Setup, proc int) (err error) {
	if !m.HostNetwork {
		if s.network, err = newNetwork(proc); err != nil {
			return err
		}
	}
	if err := s.guard.open(); err != nil {
		return err
	}
	s.spawner, err = newSpawner(m)
	return err
}

// harden puts the init out of the program's reach, and undoes what the caller's
// own state would pass on.
func (s *sandbox) harden(proc int) error {
	for _, setting := range [][2]string{
		{"sys/user/max_user_namespaces", "0"},
		// These count against the caller too, which must not run out.
		{"sys/user/max_inotify_instances", "16"},
		{"sys/user/max_inotify_watches", "8192"},
	} {
		if err := writeFile(proc, setting[0], setting[1]); err != nil && !errors.Is(err, unix.ENOENT) {
			return failure(wire.Namespaces, "write /proc/"+setting[0], err)
		}
	}
	// At -1000 the kernel could not end a program that is out of memory. Only
	// lowering the score can be refused, and a higher one does no harm.
	if err := writeFile(proc, "self/oom_score_adj", "0"); err != nil && !errors.Is(err, unix.EACCES) {
		return failure(wire.Internal, "reset the OOM score", err)
	}
	s.lastPID, _ = unix.Openat(proc, "sys/kernel/ns_last_pid", unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return failure(wire.Internal, "make the init untraceable", err)
	}
	// The kernel spares pid 1 only the signals that it does not handle, and Go
	// handles them all. Ignoring SIGCHLD would discard exit statuses.
	for signal := uintptr(1); signal <= lastSignal; signal++ {
		action := sigaction{handler: sigIgnore}
		if signal == uintptr(unix.SIGCHLD) {
			action.handler = sigDefault
		}
		if catchable(signal) {
			_, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION, signal, uintptr(unsafe.Pointer(&action)), 0, 8, 0, 0)
			if errno != 0 {
				return failure(wire.Internal, "ignore signals", errno)
			}
		}
	}
	return inheritLimits()
}

// prepare leaves a child waiting in the given leaf.
func (s *sandbox) prepare(m *wire.Prepare, leaf []int) (err error) {
	defer wire.CloseAll(leaf)
	if s.child != nil {
		s.discardChild()
	}
	if m.Fresh {
		if err := s.forget(); err != nil {
			return err
		}
	}
	if s.child, err = s.spawner.spawn(leaf, m.Unified); err != nil {
		return err
	}
	defer unix.Close(s.child.pidfd)
	box, err := unix.Open(mount.Box, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return failure(wire.Mounts, "open "+mount.Box, err)
	}
	defer unix.Close(box)
	once := s.once
	s.once = nil
	defer wire.CloseAll(once)
	return s.conn.Send(&wire.Ready{}, append([]int{s.child.pidfd, box}, once...)...)
}

// forget removes all that the last program could have left.
func (s *sandbox) forget() error {
	if s.network != nil && !s.network.unused() {
		return &wire.Failure{Fault: wire.Dirty, Text: "the network has been used"}
	}
	if s.lastPID >= 0 {
		// Otherwise its own pid tells a program how many came before it.
		if _, err := unix.Pwrite(s.lastPID, []byte("1"), 0); err != nil {
			return failure(wire.Dirty, "restart process ids", err)
		}
	}
	if err := s.root.Refresh(); err != nil {
		return failure(wire.Mounts, "", err)
	}
	return nil
}

// failure describes err for the supervisor, unless it is described already.
func failure(fault wire.Fault, step string, err error) *wire.Failure {
	if f, ok := errors.AsType[*wire.Failure](err); ok {
		return f
	}
	if step != "" {
		step += ": "
	}
	errno, _ := errors.AsType[unix.Errno](err)
	return &wire.Failure{Fault: fault, Text: step + err.Error(), Errno: uint32(errno)}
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
