package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

func init() {
	actions["leave-traces"] = leaveTraces
	actions["find-traces"] = findTraces
	actions["reach-listeners"] = reachListeners
	actions["stay-connected"] = stayConnected
}

// A trace is something that one run leaves and another could find.
type trace struct {
	leave func() error
	found func() bool
}

const traceKey = 0x6a61696c

func tracePort() unix.Sockaddr { return &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: 4242} }
func traceName() unix.Sockaddr { return &unix.SockaddrUnix{Name: "@trace"} }

var traces = map[string]trace{
	"box": fileTrace("/box"), "tmp": fileTrace("/tmp"), "dev-shm": fileTrace("/dev/shm"), "tmpfs": fileTrace("/scratch"),
	"box-mode": {
		func() error { return os.Chmod("/box", 0o751) },
		func() bool { info, err := os.Stat("/box"); return err == nil && info.Mode().Perm() == 0o751 },
	},
	"box-time": {
		func() error { return os.Chtimes("/box", time.Unix(traceKey, 0), time.Time{}) },
		func() bool { var st unix.Stat_t; return unix.Stat("/box", &st) != nil || st.Atim.Sec == traceKey },
	},
	"inode-number": {useInodeNumbers, func() bool { number, err := nextInodeNumber(); return err != nil || number > manyInodes }},
	"shm": ipcTrace(func(flags uintptr) unix.Errno {
		_, _, errno := unix.Syscall(unix.SYS_SHMGET, traceKey, 1, flags|0o666)
		return errno
	}, unix.IPC_CREAT),
	"sem": ipcTrace(func(flags uintptr) unix.Errno {
		_, _, errno := unix.Syscall(unix.SYS_SEMGET, traceKey, 1, flags|0o666)
		return errno
	}, unix.IPC_CREAT),
	"msg": ipcTrace(func(flags uintptr) unix.Errno {
		_, _, errno := unix.Syscall(unix.SYS_MSGGET, traceKey, flags|0o666, 0)
		return errno
	}, unix.IPC_CREAT),
	"mqueue": ipcTrace(func(flags uintptr) unix.Errno {
		_, _, errno := unix.Syscall6(unix.SYS_MQ_OPEN, uintptr(unsafe.Pointer(unsafe.StringData("trace\x00"))), flags, 0o666, 0, 0, 0)
		return errno
	}, unix.O_CREAT),
	"process": {leaveProcess, otherProcessRuns},
	"signal":  {leaveSignals, signalsAreQueued},
	"port":    {leavePort, func() bool { return addressTaken(unix.AF_INET, unix.SOCK_STREAM, tracePort()) }},
	"socket":  {leaveSocket, func() bool { return addressTaken(unix.AF_UNIX, unix.SOCK_DGRAM, traceName()) }},
}

func fileTrace(dir string) trace {
	return trace{
		func() error { return os.WriteFile(dir+"/trace", []byte("trace"), 0o644) },
		func() bool { _, err := os.Lstat(dir + "/trace"); return err == nil },
	}
}

const manyInodes = 100

// nextInodeNumber makes a file that never has a name, and so leaves its directory as it was.
func nextInodeNumber() (uint64, error) {
	fd, err := unix.Open("/box", unix.O_TMPFILE|unix.O_WRONLY|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return 0, err
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	err = unix.Fstat(fd, &st)
	return st.Ino, err
}

func useInodeNumbers() (err error) {
	for i := 0; i < manyInodes && err == nil; i++ {
		_, err = nextInodeNumber()
	}
	return err
}

func ipcTrace(get func(flags uintptr) unix.Errno, create uintptr) trace {
	return trace{
		func() error {
			if errno := get(create); errno != 0 {
				return errno
			}
			return nil
		},
		func() bool { return get(0) != unix.ENOENT },
	}
}

func leaveProcess() error {
	_, err := os.StartProcess("/bin/sleep", []string{"sleep", "50"}, &os.ProcAttr{Sys: &unix.SysProcAttr{Setsid: true}})
	return err
}

func otherProcessRuns() bool {
	dirs, _ := filepath.Glob("/proc/[0-9]*") // the pattern is sound
	return slices.ContainsFunc(dirs, func(dir string) bool { return dir != "/proc/1" && dir != fmt.Sprint("/proc/", os.Getpid()) })
}

// manySignals is more than Go's runtime ever has on their way.
const manySignals = 16

// leaveSignals queues signals for the init, and for a stopped child, which is
// sure not to take them.
func leaveSignals() error {
	const realTime = unix.Signal(40)
	signalProcess(1)
	child, err := os.StartProcess("/bin/sleep", []string{"sleep", "50"}, &os.ProcAttr{})
	if err == nil {
		err = child.Signal(unix.SIGSTOP)
	}
	if err == nil {
		_, err = unix.Wait4(child.Pid, nil, unix.WUNTRACED, nil)
	}
	for i := 0; i < manySignals && err == nil; i++ {
		err = child.Signal(realTime)
	}
	return err
}

func signalsAreQueued() bool {
	status, _ := os.ReadFile("/proc/self/status") // without it, the scan fails
	_, line, _ := strings.Cut(string(status), "SigQ:")
	var queued int
	_, err := fmt.Sscanf(line, "%d/", &queued)
	return err != nil || queued >= manySignals
}

func boundSocket(family, kind int, address unix.Sockaddr) (int, error) {
	fd, err := unix.Socket(family, kind|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	return fd, unix.Bind(fd, address)
}

func addressTaken(family, kind int, address unix.Sockaddr) bool {
	_, err := boundSocket(family, kind, address)
	return err != nil
}

func connectTo(family int, address unix.Sockaddr) (int, error) {
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	return fd, unix.Connect(fd, address)
}

// leavePort closes the server's end first, which leaves its port in TIME_WAIT.
func leavePort() error {
	listener, err := boundSocket(unix.AF_INET, unix.SOCK_STREAM, tracePort())
	if err = errors.Join(err, unix.Listen(listener, 1)); err != nil {
		return err
	}
	client, err := connectTo(unix.AF_INET, tracePort())
	if err != nil {
		return err
	}
	server, _, err := unix.Accept(listener)
	return errors.Join(err, unix.Close(server), unix.Close(client), unix.Close(listener))
}

// leaveSocket sends a socket to itself, so that it outlives its last descriptor.
func leaveSocket() error {
	fd, err := boundSocket(unix.AF_UNIX, unix.SOCK_DGRAM, traceName())
	if err != nil {
		return err
	}
	return unix.Sendmsg(fd, []byte{0}, unix.UnixRights(fd), traceName(), 0)
}

// leaveTraces takes PID-NAMESPACE TRACE..., leaves and finds each, and stays
// until its input ends.
func leaveTraces(args []string) error {
	if err := requireOwnNamespace("pid", args[0]); err != nil {
		return err
	}
	for _, name := range args[1:] {
		if err := traces[name].leave(); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	if err := findTraces(args[1:]); err != nil {
		return err
	}
	_, err := io.Copy(io.Discard, os.Stdin)
	return err
}

func findTraces(names []string) error {
	found := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !traces[name].found() })
	fmt.Println("found:", found)
	return nil
}

// reachListeners takes the loopback port and the abstract name of the test's own servers.
func reachListeners(args []string) error {
	port, err := strconv.Atoi(args[0])
	if err != nil {
		return err
	}
	_, err = connectTo(unix.AF_INET, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port})
	printResult("loopback", err)
	_, err = connectTo(unix.AF_UNIX, &unix.SockaddrUnix{Name: args[1]})
	printResult("abstract", err)
	return nil
}

// stayConnected connects to the test's socket, and stays until that hangs up.
func stayConnected(args []string) error {
	fd, err := connectTo(unix.AF_UNIX, &unix.SockaddrUnix{Name: args[0]})
	if err == nil {
		_, err = io.Copy(io.Discard, os.NewFile(uintptr(fd), args[0]))
	}
	return err
}
