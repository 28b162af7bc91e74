// Package compile turns seccomp policies into BPF with libseccomp.
//
//	program, err := compile.JSON(policy, runtime.GOARCH)
//	filter, err := seccomp.FromBPF(program)
//
// It needs cgo: without, it builds, but compiling returns an error. Its output is meant for
// [github.com/jail/jail/seccomp.FromBPF], which adds what jail's guarantees need.
package compile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/seccomp/internal/ruleset"
	"github.com/jail/jail/seccomp/internal/syscalls"
)

// Builtin compiles jail's own policy "default", "strict", "debug" or "guard" for arch, "amd64" or
// "arm64". These are the parts that package seccomp links; none confines a program alone.
func Builtin(name, arch string) ([]byte, error) {
	abi, err := syscalls.ForArch(arch)
	if err != nil {
		return nil, err
	}
	p, ok := ruleset.Builtins(abi)[name]
	if !ok {
		return nil, fmt.Errorf("no built-in policy %q: use default, strict or guard", name)
	}
	return build(p, abi)
}

func build(p ruleset.Policy, abi *syscalls.ABI) ([]byte, error) {
	raw, err := translate(p, abi)
	if err != nil {
		return nil, err
	}
	program := make([]unix.SockFilter, len(raw)/unix.SizeofSockFilter)
	if len(program) > unix.BPF_MAXINSNS {
		return nil, fmt.Errorf("the policy compiles to %d instructions; the kernel takes %d", len(program), unix.BPF_MAXINSNS)
	}
	if _, err := binary.Decode(raw, binary.LittleEndian, program); err != nil {
		return nil, err
	}
	if err := retarget(program, abi); err != nil {
		return nil, err
	}
	if err := verify(program, p, abi); err != nil {
		return nil, err
	}
	return binary.Append(nil, binary.LittleEndian, program)
}

// retarget makes program accept abi in place of this machine's. libseccomp can compile for
// another architecture only the calls that it knows by name, which leaves out recent ones.
// Both ABIs are 64-bit and little-endian, so nothing else in the program depends on which.
func retarget(program []unix.SockFilter, abi *syscalls.ABI) error {
	native, err := syscalls.ForArch(runtime.GOARCH)
	if err != nil {
		return err
	}
	if len(program) < 2 || program[1].K != native.Audit {
		return errors.New("libseccomp's filter does not start by checking the architecture")
	}
	program[1].K = abi.Audit
	return nil
}
