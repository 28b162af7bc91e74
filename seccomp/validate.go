package seccomp

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"
)

// FromBPF returns the filter whose policy is program, an array of struct sock_filter such as
// jail-seccomp or libseccomp's seccomp_export_bpf writes. Every return must be a constant.
func FromBPF(program []byte) (Filter, error) {
	const size = unix.SizeofSockFilter
	if len(program) == 0 || len(program)%size != 0 {
		return Filter{}, fmt.Errorf("BPF program of %d bytes: want one or more instructions of %d bytes", len(program), size)
	}
	if n := len(program) / size; n > unix.BPF_MAXINSNS {
		return Filter{}, fmt.Errorf("BPF program of %d instructions: the kernel takes %d", n, unix.BPF_MAXINSNS)
	}
	f := Filter{policy: string(program)}
	if err := validate(appendBPF(nil, f.policy)); err != nil {
		return Filter{}, err
	}
	if n := len(f.Program(0)) / size; n > unix.BPF_MAXINSNS {
		return Filter{}, fmt.Errorf("BPF program of %d instructions with jail's guard: the kernel takes %d", n, unix.BPF_MAXINSNS)
	}
	return f, nil
}

// validate makes sure that code can be left only by a constant return. The kernel checks
// the linked program alone, in which a stray jump could land behind the guard.
func validate(code []instruction) error {
	for pc, in := range code {
		if err := validateInstruction(in, uint32(len(code)-pc-1)); err != nil {
			return fmt.Errorf("BPF instruction %d: %w", pc, err)
		}
	}
	if code[len(code)-1].Code != opReturn {
		return errors.New("BPF program does not end with a return")
	}
	// Otherwise the mistake would show only as a forbidden first call.
	comparesNative := func(in instruction) bool { return in.K == nativeABI.Audit }
	if len(code) > 1 && code[0] == (instruction{Code: opLoad, K: offsetArch}) && code[1].Code == opIfEq &&
		!slices.ContainsFunc(code, comparesNative) {
		return fmt.Errorf("BPF program is for another architecture: compile it for %s", nativeABI.Arch)
	}
	return nil
}

func validateInstruction(in instruction, following uint32) error {
	const (
		alu  = unix.BPF_ALU
		x    = unix.BPF_X
		test = unix.BPF_JMP | unix.BPF_JSET
	)
	require := func(ok bool, problem string) error {
		if !ok {
			return errors.New(problem)
		}
		return nil
	}
	switch in.Code {
	case opJump:
		return require(in.K < following, "jumps past the end")
	case opIfEq, opIfGt, opIfGe, test, opIfEq | x, opIfGt | x, opIfGe | x, test | x:
		return require(uint32(max(in.Jt, in.Jf)) < following, "jumps past the end")
	case opLoad:
		return require(in.K < dataSize && in.K%4 == 0, "loads no field of struct seccomp_data")
	case unix.BPF_LD | unix.BPF_MEM, unix.BPF_LDX | unix.BPF_MEM, unix.BPF_ST, unix.BPF_STX:
		return require(in.K < unix.BPF_MEMWORDS, "uses a scratch word that does not exist")
	case alu | unix.BPF_LSH, alu | unix.BPF_RSH:
		return require(in.K < 32, "shifts by 32 bits or more")
	case alu | unix.BPF_DIV:
		return require(in.K != 0, "divides by zero")
	case alu | unix.BPF_DIV | x:
		return errors.New("divides by X, which can end the filter without a return")
	case unix.BPF_RET | unix.BPF_A:
		return errors.New("returns a computed value (RET A); only constants can be joined to jail's guard")
	case opReturn,
		unix.BPF_LD | unix.BPF_IMM, unix.BPF_LDX | unix.BPF_IMM, unix.BPF_LD | unix.BPF_LEN, unix.BPF_LDX | unix.BPF_LEN,
		unix.BPF_MISC | unix.BPF_TAX, unix.BPF_MISC | unix.BPF_TXA,
		alu | unix.BPF_ADD, alu | unix.BPF_SUB, alu | unix.BPF_MUL, alu | unix.BPF_NEG,
		alu | unix.BPF_AND, alu | unix.BPF_OR, alu | unix.BPF_XOR,
		alu | unix.BPF_ADD | x, alu | unix.BPF_SUB | x, alu | unix.BPF_MUL | x,
		alu | unix.BPF_AND | x, alu | unix.BPF_OR | x, alu | unix.BPF_XOR | x,
		alu | unix.BPF_LSH | x, alu | unix.BPF_RSH | x:
		return nil
	}
	return fmt.Errorf("opcode %#x is not one that seccomp allows", in.Code)
}
