package compile

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/seccomp/internal/ruleset"
	"github.com/jail/jail/seccomp/internal/syscalls"
)

// verify runs program on every call, at the edges of every condition, and compares it with p.
// libseccomp merges the rules of a call into one tree, and can lose some without an error.
func verify(program []unix.SockFilter, p ruleset.Policy, abi *syscalls.ABI) error {
	for nr, call := range abi.Names {
		probes, err := p.Probes(call)
		if err != nil {
			return err
		}
		for _, args := range probes {
			data := [16]uint32{uint32(nr), abi.Audit}
			for i, arg := range args {
				data[4+2*i], data[5+2*i] = uint32(arg), uint32(arg>>32)
			}
			got, err := run(program, &data)
			if err != nil {
				return err
			}
			if want := p.Decide(call, args); got != want {
				return fmt.Errorf("libseccomp mistranslates the rules for %s: arguments %#x give %v, not %v; use fewer or simpler args",
					call, args, got, want)
			}
		}
	}
	return nil
}

// run interprets the few instructions that libseccomp emits, over a struct seccomp_data.
func run(program []unix.SockFilter, data *[16]uint32) (ruleset.Action, error) {
	var a uint32
	for pc := 0; pc < len(program); pc++ {
		in := program[pc]
		branch := func(taken bool) int {
			if taken {
				return int(in.Jt)
			}
			return int(in.Jf)
		}
		switch in.Code {
		case unix.BPF_LD | unix.BPF_ABS:
			a = data[in.K/4]
		case unix.BPF_ALU | unix.BPF_AND:
			a &= in.K
		case unix.BPF_JMP | unix.BPF_JA:
			pc += int(in.K)
		case unix.BPF_JMP | unix.BPF_JEQ:
			pc += branch(a == in.K)
		case unix.BPF_JMP | unix.BPF_JGT:
			pc += branch(a > in.K)
		case unix.BPF_JMP | unix.BPF_JGE:
			pc += branch(a >= in.K)
		case unix.BPF_RET:
			return ruleset.Action(in.K), nil
		default:
			return 0, fmt.Errorf("libseccomp's filter has the unexpected opcode %#x", in.Code)
		}
	}
	return 0, fmt.Errorf("libseccomp's filter runs past its %d instructions", len(program))
}
