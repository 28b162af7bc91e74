package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

func init() {
	actions["exec-in-state"] = execInState
	actions["send-on-loopback"] = sendOnLoopback
	actions["forbidden-call"] = func([]string) error {
		// With no name, it could do nothing even if it ran.
		_, _, errno := unix.Syscall(unix.SYS_DELETE_MODULE, 0, 0, 0)
		return fmt.Errorf("delete_module returned: %w", errno)
	}
}

// execInState takes settings of the form NAME=N,N... and then a program, which
// inherits them.
func execInState(args []string) error {
	runtime.LockOSThread() // masks and filters belong to a thread
	for ; len(args) > 0 && strings.Contains(args[0], "="); args = args[1:] {
		name, list, _ := strings.Cut(args[0], "=")
		var numbers []uint64
		for field := range strings.SplitSeq(list, ",") {
			n, err := strconv.ParseUint(field, 0, 64)
			if err != nil {
				return err
			}
			numbers = append(numbers, n)
		}
		if err := enterState(name, numbers); err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		}
	}
	if len(args) == 0 {
		return errors.New("no program to start")
	}
	return unix.Exec(args[0], args, os.Environ())
}

func enterState(name string, n []uint64) error {
	switch name {
	case "ignore": // signals
		for _, signal := range n {
			ignore := [4]uintptr{1}
			if _, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(signal), uintptr(unsafe.Pointer(&ignore)), 0, 8, 0, 0); errno != 0 {
				return errno
			}
		}
		return nil
	case "block": // a mask
		return unix.PthreadSigmask(unix.SIG_SETMASK, &unix.Sigset_t{Val: [16]uint64{n[0]}}, nil)
	case "umask":
		unix.Umask(int(n[0]))
		return nil
	case "personality":
		if _, _, errno := unix.RawSyscall(unix.SYS_PERSONALITY, uintptr(n[0]), 0, 0); errno != 0 {
			return errno
		}
		return nil
	case "timerslack": // nanoseconds
		return unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(n[0]), 0, 0, 0)
	case "soft": // resource, value
		var limit unix.Rlimit
		if err := unix.Getrlimit(int(n[0]), &limit); err != nil {
			return err
		}
		return unix.Setrlimit(int(n[0]), &unix.Rlimit{Cur: min(n[1], limit.Max), Max: limit.Max})
	case "hard": // resource, value
		return unix.Setrlimit(int(n[0]), &unix.Rlimit{Cur: n[1], Max: n[1]})
	case "close": // descriptors
		for _, fd := range n {
			unix.CloseOnExec(int(fd))
		}
		return nil
	case "fail": // call, argument, mask, value
		return failCall(uint32(n[0]), uint32(n[1]), uint32(n[2]), uint32(n[3]))
	}
	return errors.New("unknown setting")
}

// failCall answers a call with EIO when the masked argument has the given value.
func failCall(call, argument, mask, value uint32) error {
	const load, equal = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
	filter := []unix.SockFilter{
		{Code: load},
		{Code: equal, K: call, Jf: 4},
		{Code: load, K: 16 + 8*argument},
		{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: mask},
		{Code: equal, K: value, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EIO)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return nil
}

// sendOnLoopback sends a packet to a socket of its own.
func sendOnLoopback([]string) error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	if err := unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}); err != nil {
		return err
	}
	self, err := unix.Getsockname(fd)
	if err != nil {
		return err
	}
	if err := unix.Sendto(fd, []byte{1}, 0, self); err != nil {
		return err
	}
	_, _, err = unix.Recvfrom(fd, make([]byte, 1), 0)
	return err
}
