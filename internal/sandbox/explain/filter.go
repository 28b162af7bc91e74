package explain

import (
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// Offsets in struct seccomp_data.
const (
	offsetNr   = 0
	offsetArgs = 16
	offsetProt = offsetArgs + 2*8
	offsetKey  = offsetArgs + 5*8
	dataSize   = 64
)

const (
	opLoad   = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
	opJump   = unix.BPF_JMP | unix.BPF_JA
	opIfEq   = unix.BPF_JMP | unix.BPF_JEQ
	opIfSet  = unix.BPF_JMP | unix.BPF_JSET
	opReturn = unix.BPF_RET | unix.BPF_K
)

type instruction = unix.SockFilter

// Filter changes a program of seccomp.Filter so that the listener also hears of the
// allowed calls that a [Watcher] notes, and of the calls that fail with an errno.
// It allows nothing that the program did not.
func Filter(program []byte, key uint64) []byte {
	code := decode(program)
	for pc, in := range code {
		switch {
		case in.Code != opReturn:
		case in.K == unix.SECCOMP_RET_ALLOW:
			code[pc] = instruction{Code: opJump, K: uint32(len(code) - pc - 1)}
		case isErrno(in.K) && errnoOf(in.K) != unix.ENOSYS: // Libraries fall back from ENOSYS.
			code[pc].K = unix.SECCOMP_RET_USER_NOTIF
		}
	}
	changed, _ := binary.Append(nil, binary.LittleEndian, append(code, epilogue(key)...)) // An instruction has a fixed size.
	return changed
}

// epilogue is where an allowed call goes. It holds the watched ones, unless they bear the init's key.
func epilogue(key uint64) []instruction {
	code := []instruction{{Code: opLoad, K: offsetNr}}
	calls := watchedCalls()
	for i, c := range calls {
		const toKeyCheck = 4 // the instructions between these jumps and the check
		code = append(code, instruction{Code: opIfEq, K: c.nr, Jt: uint8(len(calls) - i - 1 + toKeyCheck)})
	}
	return append(code,
		instruction{Code: opIfEq, K: unix.SYS_MMAP, Jf: 2},
		instruction{Code: opLoad, K: offsetProt},
		instruction{Code: opIfSet, K: unix.PROT_EXEC, Jt: 1},
		instruction{Code: opReturn, K: unix.SECCOMP_RET_ALLOW},

		// One jump compares both halves of the key, so that timing cannot reveal them one by one.
		instruction{Code: opLoad, K: offsetKey + 4},
		instruction{Code: unix.BPF_ALU | unix.BPF_XOR, K: uint32(key >> 32)},
		instruction{Code: unix.BPF_MISC | unix.BPF_TAX},
		instruction{Code: opLoad, K: offsetKey},
		instruction{Code: unix.BPF_ALU | unix.BPF_XOR, K: uint32(key)},
		instruction{Code: unix.BPF_ALU | unix.BPF_OR | unix.BPF_X},
		instruction{Code: opIfEq, K: 0, Jt: 1},
		instruction{Code: opReturn, K: unix.SECCOMP_RET_USER_NOTIF},
		instruction{Code: opReturn, K: unix.SECCOMP_RET_ALLOW},
	)
}

func decode(program []byte) []instruction {
	code := make([]instruction, len(program)/unix.SizeofSockFilter)
	_, _ = binary.Decode(program, binary.LittleEndian, code) // The sizes agree.
	return code
}

func isErrno(action uint32) bool {
	return action&unix.SECCOMP_RET_ACTION_FULL == unix.SECCOMP_RET_ERRNO
}

// errnoOf cuts the number as the kernel does.
func errnoOf(action uint32) unix.Errno { return unix.Errno(min(action&unix.SECCOMP_RET_DATA, 4095)) }
