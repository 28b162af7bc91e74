//go:build cgo

package compile

import (
	"fmt"
	"io"
	"os"

	libseccomp "github.com/seccomp/libseccomp-golang"
	"golang.org/x/sys/unix"

	"github.com/jail/jail/seccomp/internal/ruleset"
	"github.com/jail/jail/seccomp/internal/syscalls"
)

var operators = map[ruleset.Op]libseccomp.ScmpCompareOp{
	ruleset.Equal:          libseccomp.CompareEqual,
	ruleset.NotEqual:       libseccomp.CompareNotEqual,
	ruleset.Less:           libseccomp.CompareLess,
	ruleset.LessOrEqual:    libseccomp.CompareLessOrEqual,
	ruleset.Greater:        libseccomp.CompareGreater,
	ruleset.GreaterOrEqual: libseccomp.CompareGreaterEqual,
	ruleset.MaskedEqual:    libseccomp.CompareMaskedEqual,
}

// translate has libseccomp compile p with abi's numbers, for this machine's architecture.
func translate(p ruleset.Policy, abi *syscalls.ABI) ([]byte, error) {
	filter, err := libseccomp.NewFilter(action(p.Default))
	if err != nil {
		return nil, fmt.Errorf("libseccomp: %w", err)
	}
	defer filter.Release()
	if err := filter.SetBadArchAction(libseccomp.ActKillProcess); err != nil {
		return nil, fmt.Errorf("libseccomp: forbid other architectures: %w", err)
	}
	const binaryTree = 2
	if err := filter.SetOptimize(binaryTree); err != nil {
		return nil, fmt.Errorf("libseccomp: ask for a binary tree: %w", err)
	}
	for _, r := range p.Rules {
		nr, ok := abi.Number(r.Call)
		// libseccomp refuses a rule that repeats the default.
		if !ok || r.Action == p.Default {
			continue
		}
		err := filter.AddRuleConditionalExact(libseccomp.ScmpSyscall(nr), action(r.Action), conditions(r.When))
		if err != nil {
			return nil, fmt.Errorf("%s: libseccomp refuses the rule for %s: %w", r.Source, r.Call, err)
		}
	}
	program, err := export(filter)
	if err != nil {
		return nil, fmt.Errorf("libseccomp: export the filter: %w", err)
	}
	return program, nil
}

func action(a ruleset.Action) libseccomp.ScmpAction {
	if errno, ok := a.Errno(); ok {
		return libseccomp.ActErrno.SetReturnCode(int16(errno))
	}
	switch a {
	case ruleset.Allow:
		return libseccomp.ActAllow
	case ruleset.Trap:
		return libseccomp.ActTrap
	}
	return libseccomp.ActKillProcess
}

func conditions(when []ruleset.Condition) []libseccomp.ScmpCondition {
	out := make([]libseccomp.ScmpCondition, len(when))
	for i, c := range when {
		out[i] = libseccomp.ScmpCondition{Argument: c.Arg, Op: operators[c.Op], Operand1: c.Value}
		if c.Op == ruleset.MaskedEqual {
			out[i].Operand1, out[i].Operand2 = c.Mask, c.Value
		}
	}
	return out
}

// export goes through a file because libseccomp before 2.6 cannot export to memory.
func export(filter *libseccomp.ScmpFilter) ([]byte, error) {
	fd, err := unix.MemfdCreate("bpf", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "bpf")
	defer func() { _ = file.Close() }()
	if err := filter.ExportBPF(file); err != nil {
		return nil, err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	return io.ReadAll(file)
}

// libseccompKnows reports whether call exists on any architecture that libseccomp supports.
func libseccompKnows(call string) bool {
	_, err := libseccomp.GetSyscallFromName(call)
	return err == nil
}
