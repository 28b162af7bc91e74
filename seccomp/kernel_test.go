package seccomp

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

const badFD = ^uintptr(0)

// Every probe has an invalid argument, so it does nothing even when the filter lets it through.
var probes = []struct {
	nr   uintptr
	args [6]uintptr
	want string // "" where the filter must change nothing
}{
	{unix.SYS_CLOSE, [6]uintptr{badFD}, ""},
	{unix.SYS_MOUNT, [6]uintptr{1, 1, 1}, "forbidden mount"},
	{unix.SYS_MOUNT, [6]uintptr{1, 1, 1, 5: testKey}, ""},
	{unix.SYS_MOUNT, [6]uintptr{1, 1, 1, 5: testKey + 1<<32}, "forbidden mount"},
	{unix.SYS_SETNS, [6]uintptr{badFD}, "forbidden setns"},
	{unix.SYS_UNSHARE, [6]uintptr{unix.CLONE_NEWUSER | 1}, "forbidden unshare"},
	{unix.SYS_PTRACE, [6]uintptr{unix.PTRACE_PEEKDATA, 0}, "forbidden ptrace"},
	{unix.SYS_IOCTL, [6]uintptr{badFD, unix.TIOCSTI | 1<<32}, "forbidden ioctl"},
	{unix.SYS_IOCTL, [6]uintptr{badFD, unix.TCGETS}, ""},
	{unix.SYS_SOCKET, [6]uintptr{unix.AF_VSOCK, 0xffff}, "forbidden socket"},
	{unix.SYS_SOCKET, [6]uintptr{unix.AF_PACKET, 0xffff}, "EAFNOSUPPORT"},
	{unix.SYS_OPENAT2, [6]uintptr{badFD}, "ENOSYS"},
	{unix.SYS_FCHMOD, [6]uintptr{badFD, 0o4755}, "EPERM"},
	{unix.SYS_FCHMOD, [6]uintptr{badFD, 0o755}, ""},
}

func TestOnTheKernel(t *testing.T) {
	const child = "SECCOMP_TEST_CHILD"
	if os.Getenv(child) == "" {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestOnTheKernel$", "-test.timeout=1m")
		// A preemption signal would restart a call that waits for the listener.
		cmd.Env = append(os.Environ(), child+"=1", "GODEBUG=asyncpreemptoff=1")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}

	runtime.LockOSThread() // only this thread gets the filter
	forbidden := make(chan string, 1)
	probe := func(nr uintptr, a [6]uintptr) string {
		_, _, e := unix.Syscall6(nr, a[0], a[1], a[2], a[3], a[4], a[5])
		if e == unix.ECANCELED {
			return "forbidden " + <-forbidden
		}
		return unix.ErrnoName(e)
	}
	var unfiltered []string
	for _, p := range probes {
		unfiltered = append(unfiltered, probe(p.nr, p.args))
	}

	// The listener's thread must exist before the filter does, or it would inherit it.
	listener := make(chan uintptr)
	go func() {
		runtime.LockOSThread()
		listener <- 0
		answer(<-listener, forbidden)
	}()
	<-listener
	listener <- install(t, Default().Program(testKey))

	for i, p := range probes {
		want := p.want
		if want == "" {
			want = unfiltered[i]
		} else if want == unfiltered[i] {
			t.Errorf("probe %d gives %s without the filter too", i, want)
		}
		if got := probe(p.nr, p.args); got != want {
			t.Errorf("probe %d: got %s, want %s", i, got, want)
		}
	}
}

func install(t *testing.T, program []byte) uintptr {
	t.Helper()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		t.Fatal(err)
	}
	code := appendBPF(nil, string(program))
	fprog := unix.SockFprog{Len: uint16(len(code)), Filter: &code[0]}
	fd, _, e := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, uintptr(unsafe.Pointer(&fprog)))
	if e != 0 {
		t.Fatal(e)
	}
	return fd
}

// answer names each forbidden call and fails it with ECANCELED.
func answer(listener uintptr, names chan<- string) {
	for {
		var request struct {
			id                   uint64
			pid, flags, nr, arch uint32
			_                    [7]uint64
		}
		_, _, e := unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&request)))
		if e == unix.ENOENT {
			return // the thread with the filter has ended
		} else if e != 0 {
			panic(fmt.Sprint("receive: ", e))
		}
		names <- SyscallName(request.arch, request.nr)
		response := struct {
			id, value    uint64
			errno, flags int32
		}{id: request.id, errno: -int32(unix.ECANCELED)}
		if _, _, e := unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&response))); e != 0 {
			panic(fmt.Sprint("send: ", e))
		}
	}
}
