package explain

import (
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// replay returns what a filter that the kernel has accepted answers to a call. A
// notification does not say why it was sent, so this tells a watched call from a
// forbidden one. An instruction that it does not know forbids the call.
func replay(code []instruction, data *[dataSize]byte) uint32 {
	const forbid = unix.SECCOMP_RET_KILL_PROCESS
	var a, x uint32
	var scratch [unix.BPF_MEMWORDS]uint32
	for pc := 0; pc < len(code); pc++ {
		in := code[pc]
		operand := in.K
		if in.Code&unix.BPF_X != 0 {
			operand = x
		}
		const classMask, operationMask = 0x07, 0xf0
		switch class, operation := in.Code&classMask, in.Code&operationMask; {
		case in.Code == opReturn:
			return in.K
		case in.Code == opJump:
			pc += int(in.K)
		case in.Code == opLoad:
			a = binary.LittleEndian.Uint32(data[in.K:])
		case in.Code == unix.BPF_MISC|unix.BPF_TAX:
			x = a
		case in.Code == unix.BPF_MISC|unix.BPF_TXA:
			a = x
		case in.Code == unix.BPF_ST:
			scratch[in.K] = a
		case in.Code == unix.BPF_STX:
			scratch[in.K] = x
		case class == unix.BPF_LD:
			a = load(in, &scratch)
		case class == unix.BPF_LDX:
			x = load(in, &scratch)
		case class == unix.BPF_JMP && holds(operation, a, operand):
			pc += int(in.Jt)
		case class == unix.BPF_JMP:
			pc += int(in.Jf)
		case class == unix.BPF_ALU:
			var defined bool
			if a, defined = compute(operation, a, operand); !defined {
				return forbid
			}
		default:
			return forbid
		}
	}
	return forbid
}

func load(in instruction, scratch *[unix.BPF_MEMWORDS]uint32) uint32 {
	const modeMask = 0xe0
	switch in.Code & modeMask {
	case unix.BPF_MEM:
		return scratch[in.K]
	case unix.BPF_LEN:
		return dataSize
	}
	return in.K
}

func holds(comparison uint16, a, b uint32) bool {
	switch comparison {
	case unix.BPF_JEQ:
		return a == b
	case unix.BPF_JGT:
		return a > b
	case unix.BPF_JGE:
		return a >= b
	}
	return a&b != 0
}

func compute(operation uint16, a, b uint32) (result uint32, defined bool) {
	switch operation {
	case unix.BPF_ADD:
		return a + b, true
	case unix.BPF_SUB:
		return a - b, true
	case unix.BPF_MUL:
		return a * b, true
	case unix.BPF_DIV:
		return a / max(b, 1), b != 0
	case unix.BPF_AND:
		return a & b, true
	case unix.BPF_OR:
		return a | b, true
	case unix.BPF_XOR:
		return a ^ b, true
	case unix.BPF_LSH:
		return a << b, b < 32
	case unix.BPF_RSH:
		return a >> b, b < 32
	case unix.BPF_NEG:
		return -a, true
	}
	return 0, false
}
