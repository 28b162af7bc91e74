package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

func init() {
	actions["inert-calls"] = makeInertCalls
	actions["inert-calls-on-thread"] = makeInertCallsOnThread
	actions["i386-getpid"] = i386Getpid
	actions["exec-with-failing-call"] = execWithFailingCall
}

// inertCalls makes each call with arguments that the kernel refuses, so that
// nothing happens where no filter stops it. Each is a number and its arguments.
func inertCalls() map[string][]uintptr {
	const invalid, highHalf, x32 = ^uintptr(0), 1 << 32, 0x40000000
	calls := map[string][]uintptr{
		"setns":             {unix.SYS_SETNS, invalid},
		"mount":             {unix.SYS_MOUNT},
		"umount2":           {unix.SYS_UMOUNT2, 0, invalid},
		"pivot_root":        {unix.SYS_PIVOT_ROOT},
		"chroot":            {unix.SYS_CHROOT},
		"fsopen":            {unix.SYS_FSOPEN, 0, invalid},
		"open_tree":         {unix.SYS_OPEN_TREE, invalid, 0, invalid},
		"move_mount":        {unix.SYS_MOVE_MOUNT, invalid, 0, invalid, 0, invalid},
		"mount_setattr":     {unix.SYS_MOUNT_SETATTR, invalid, 0, invalid},
		"open_by_handle_at": {unix.SYS_OPEN_BY_HANDLE_AT, invalid},
		"add_key":           {unix.SYS_ADD_KEY},
		"request_key":       {unix.SYS_REQUEST_KEY},
		"keyctl":            {unix.SYS_KEYCTL, invalid},
		"bpf":               {unix.SYS_BPF, invalid},
		"ptrace":            {unix.SYS_PTRACE, invalid},
		"process_vm_writev": {unix.SYS_PROCESS_VM_WRITEV, 0, 0, 0, 0, 0, invalid},
		"io_uring_setup":    {unix.SYS_IO_URING_SETUP},
		"clone3":            {unix.SYS_CLONE3},
		"socket/vsock":      {unix.SYS_SOCKET, unix.AF_VSOCK, invalid},
		"socket/vsock-high": {unix.SYS_SOCKET, highHalf | unix.AF_VSOCK, invalid},
		"socket/inet":       {unix.SYS_SOCKET, unix.AF_INET, invalid},
		"ioctl/sti":         {unix.SYS_IOCTL, invalid, unix.TIOCSTI},
		"ioctl/sti-high":    {unix.SYS_IOCTL, invalid, highHalf | unix.TIOCSTI},
		"ioctl/linux":       {unix.SYS_IOCTL, invalid, unix.TIOCLINUX},
		"ioctl/linux-high":  {unix.SYS_IOCTL, invalid, highHalf | unix.TIOCLINUX},
		"ioctl/winsize":     {unix.SYS_IOCTL, invalid, unix.TIOCGWINSZ},
		"x32":               {x32 | unix.SYS_CLOSE, invalid},
	}
	for name, flag := range map[string]uintptr{
		"user": unix.CLONE_NEWUSER, "mnt": unix.CLONE_NEWNS, "pid": unix.CLONE_NEWPID, "net": unix.CLONE_NEWNET,
		"ipc": unix.CLONE_NEWIPC, "uts": unix.CLONE_NEWUTS, "cgroup": unix.CLONE_NEWCGROUP,
	} {
		calls["clone/"+name] = []uintptr{unix.SYS_CLONE, flag | unix.CLONE_SIGHAND} // invalid without CLONE_VM
		calls["unshare/"+name] = []uintptr{unix.SYS_UNSHARE, flag | 1}              // 1 is an invalid flag
	}
	calls["unshare/time"] = []uintptr{unix.SYS_UNSHARE, unix.CLONE_NEWTIME | 1}
	return calls
}

func makeInertCalls(names []string) error {
	calls := inertCalls()
	for _, name := range names {
		var c [7]uintptr
		if copy(c[:], calls[name]) == 0 {
			return fmt.Errorf("no call is named %q", name)
		}
		_, _, errno := unix.Syscall6(c[0], c[1], c[2], c[3], c[4], c[5], c[6])
		printResult(name, errno)
	}
	return nil
}

func makeInertCallsOnThread(names []string) error {
	runtime.LockOSThread()
	if unix.Gettid() != unix.Getpid() {
		return makeInertCalls(names)
	}
	done := make(chan error)
	go func() { done <- makeInertCallsOnThread(names) }()
	return <-done
}

// printResult prints how an attempt ended: "ok", or the errno's name.
func printResult(attempt string, err error) {
	answer := "ok"
	if errno, ok := errors.AsType[unix.Errno](err); ok && errno != 0 {
		answer = unix.ErrnoName(errno)
	} else if !ok && err != nil {
		answer = err.Error()
	}
	fmt.Printf("%s: %s\n", attempt, answer)
}

func i386Getpid([]string) error {
	if runtime.GOARCH != "amd64" {
		return errors.New("only amd64 has the i386 entry")
	}
	page, err := unix.Mmap(-1, 0, os.Getpagesize(), unix.PROT_READ|unix.PROT_WRITE|unix.PROT_EXEC, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return err
	}
	copy(page, []byte{0xb8, 20, 0, 0, 0, 0xcd, 0x80, 0xc3}) // mov $20, %eax; int $0x80; ret
	entry := new(&page[0])
	if pid := (*(*func() int32)(unsafe.Pointer(&entry)))(); int(pid) != os.Getpid() {
		return fmt.Errorf("getpid returned %d", pid)
	}
	return nil
}

// execWithFailingCall takes NUMBER PROGRAM [ARG...], and runs the program under a
// filter that answers that call with EPERM.
func execWithFailingCall(args []string) error {
	number, err := strconv.ParseUint(args[0], 10, 32)
	if err != nil {
		return err
	}
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: uint32(number), Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	runtime.LockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(program))); errno != 0 {
		return errno
	}
	return unix.Exec(args[1], args[1:], os.Environ())
}
