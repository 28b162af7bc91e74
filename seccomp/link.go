package seccomp

// A linked program has four parts, and jumps only forwards:
//
//	prologue  refuses foreign ABIs, and numbers that the guard knows nothing of
//	policy    where it would allow a call, it goes on to the guard
//	guard     has the only plain "allow"
//	stubs     one for each kind of refusal: allow if the call bears the key, else refuse
//
// Each return is replaced by one jump, so the offsets within a part stay right.
//
// The kernel skips the filter for a call that it can prove is always allowed. Its proof follows
// only loads of nr and arch, jumps on constants and "and", so the prologue uses nothing else.

import (
	"encoding/binary"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/seccomp/internal/syscalls"
)

// Offsets in struct seccomp_data.
const (
	offsetNr   = 0
	offsetArch = 4
	offsetKey  = 16 + 5*8
	dataSize   = 64
)

// The numbers of x32, which shares its arch with amd64.
const (
	x32First = 0x40000000
	x32Last  = 0x7fffffff
)

const (
	opLoad   = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
	opJump   = unix.BPF_JMP | unix.BPF_JA
	opIfEq   = unix.BPF_JMP | unix.BPF_JEQ
	opIfGt   = unix.BPF_JMP | unix.BPF_JGT
	opIfGe   = unix.BPF_JMP | unix.BPF_JGE
	opReturn = unix.BPF_RET | unix.BPF_K

	allow     = unix.SECCOMP_RET_ALLOW
	forbid    = unix.SECCOMP_RET_USER_NOTIF
	noSuchSys = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)
)

type instruction = unix.SockFilter

// link joins a valid policy to the guard.
func link(abi *syscalls.ABI, policy, guard string, key uint64) []byte {
	code := appendBPF(prologue(abi), policy)
	guardStart := len(code)
	code = appendBPF(code, guard)

	stubs := map[uint32]int{}
	for pc := range len(code) {
		if code[pc].Code != opReturn {
			continue
		}
		target := guardStart
		if action := outcome(code[pc].K); action != allow {
			if stubs[action] == 0 {
				stubs[action] = len(code)
				code = appendStub(code, action, key)
			}
			target = stubs[action]
		} else if pc >= guardStart {
			continue
		}
		code[pc] = instruction{Code: opJump, K: uint32(target - pc - 1)}
	}

	program := make([]byte, 0, len(code)*unix.SizeofSockFilter)
	for _, in := range code {
		program = append(binary.LittleEndian.AppendUint16(program, in.Code), in.Jt, in.Jf)
		program = binary.LittleEndian.AppendUint32(program, in.K)
	}
	return program
}

// outcome returns what becomes of a filter's return value in the sandbox.
func outcome(value uint32) uint32 {
	switch value & unix.SECCOMP_RET_ACTION_FULL {
	case unix.SECCOMP_RET_ALLOW, unix.SECCOMP_RET_LOG:
		return allow
	case unix.SECCOMP_RET_ERRNO, unix.SECCOMP_RET_TRAP:
		return value
	case unix.SECCOMP_RET_TRACE:
		// What the kernel answers without a tracer. With one, the call would skip the guard.
		return noSuchSys
	}
	return forbid
}

func prologue(abi *syscalls.ABI) []instruction {
	code := []instruction{
		{Code: opLoad, K: offsetArch},
		{Code: opIfEq, K: abi.Audit, Jf: 3},
		{Code: opLoad, K: offsetNr},
		{Code: opIfGe, K: x32First, Jf: 2},
		{Code: opIfGt, K: x32Last, Jt: 1},
		{Code: opReturn, K: forbid},
	}
	// A pair of jumps for each run of known numbers, the lowest run first.
	var runs [][2]uint32
	for nr := uint32(0); int(nr) < len(abi.Names); nr++ {
		if abi.Name(nr) != "" {
			first := nr
			for abi.Name(nr+1) != "" {
				nr++
			}
			runs = append(runs, [2]uint32{first, nr})
		}
	}
	for i, run := range runs {
		remaining := uint8(2 * (len(runs) - i))
		code = append(code,
			instruction{Code: opIfGe, K: run[0], Jf: remaining - 1}, // below: unknown
			instruction{Code: opIfGt, K: run[1], Jf: remaining - 1}, // within: known
		)
	}
	return append(code,
		instruction{Code: opReturn, K: noSuchSys},
		instruction{Code: unix.BPF_ALU | unix.BPF_AND, K: 0}, // a filter may count on starting from 0
	)
}

// appendStub compares both halves of the key with one jump, so that timing cannot reveal them one by one.
func appendStub(code []instruction, action uint32, key uint64) []instruction {
	keyed := uint32(allow)
	if key == 0 {
		keyed = action
	}
	return append(code,
		instruction{Code: opLoad, K: offsetKey},
		instruction{Code: unix.BPF_ALU | unix.BPF_XOR, K: uint32(key)},
		instruction{Code: unix.BPF_MISC | unix.BPF_TAX},
		instruction{Code: opLoad, K: offsetKey + 4},
		instruction{Code: unix.BPF_ALU | unix.BPF_XOR, K: uint32(key >> 32)},
		instruction{Code: unix.BPF_ALU | unix.BPF_OR | unix.BPF_X},
		instruction{Code: opIfEq, K: 0, Jf: 1},
		instruction{Code: opReturn, K: keyed},
		instruction{Code: opReturn, K: action},
	)
}

func appendBPF(code []instruction, program string) []instruction {
	for b := []byte(program); len(b) > 0; b = b[unix.SizeofSockFilter:] {
		code = append(code, instruction{
			Code: binary.LittleEndian.Uint16(b), Jt: b[2], Jf: b[3], K: binary.LittleEndian.Uint32(b[4:]),
		})
	}
	return code
}
