// Package syscalls holds the system call numbers of the architectures that jail runs on.
//
// jail keeps its own tables because libseccomp's differ from one distribution to the next,
// and a filter must not depend on where it was compiled.
package syscalls

import (
	"fmt"
	"slices"
)

// An ABI is one architecture's way of making system calls. The zero value has none.
type ABI struct {
	Arch  string   // as GOARCH spells it
	Audit uint32   // the AUDIT_ARCH value that the kernel gives to a filter
	Names []string // by number; empty where there is no call
}

// The supported ABIs.
var (
	AMD64 = ABI{Arch: "amd64", Audit: 0xc000003e, Names: amd64Names}
	ARM64 = ABI{Arch: "arm64", Audit: 0xc00000b7, Names: arm64Names}
)

// All returns every supported ABI.
func All() []*ABI { return []*ABI{&AMD64, &ARM64} }

// ForArch returns the ABI of the architecture that GOARCH calls arch.
func ForArch(arch string) (*ABI, error) {
	for _, abi := range All() {
		if abi.Arch == arch {
			return abi, nil
		}
	}
	return nil, fmt.Errorf("unsupported architecture %q: use amd64 or arm64", arch)
}

// Name returns the name of call nr, or "" if there is none.
func (a *ABI) Name(nr uint32) string {
	if int(nr) >= len(a.Names) {
		return ""
	}
	return a.Names[nr]
}

// Number returns the number of the named call, and whether the ABI has it.
func (a *ABI) Number(name string) (uint32, bool) {
	nr := slices.Index(a.Names, name)
	if name == "" || nr < 0 {
		return 0, false
	}
	return uint32(nr), true
}

// Known reports whether any supported ABI has the named call.
func Known(name string) bool {
	return slices.ContainsFunc(All(), func(a *ABI) bool {
		_, ok := a.Number(name)
		return ok
	})
}
