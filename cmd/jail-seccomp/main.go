// Command jail-seccomp compiles a Docker/OCI seccomp policy to BPF for jail run --seccomp.
package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/jail/jail/internal/policy"
	"github.com/jail/jail/internal/syscalls"
	"github.com/jail/jail/seccomp/compile"
)

func main() {
	if err := writeBuiltins(os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, "jail-seccomp:", err)
		os.Exit(1)
	}
}

// writeBuiltins writes the files that package seccomp embeds, and the digest of their tables.
func writeBuiltins(dir string) error {
	for _, abi := range syscalls.All() {
		for name := range policy.Builtins(abi) {
			program, err := compile.Builtin(name, abi.Arch)
			if err != nil {
				return fmt.Errorf("%s for %s: %w", name, abi.Arch, err)
			}
			if err := os.WriteFile(filepath.Join(dir, name+"_"+abi.Arch+".bpf"), program, 0o644); err != nil {
				return err
			}
		}
	}
	return os.WriteFile(filepath.Join(dir, "tables.sha256"), []byte(policy.Digest()), 0o644)
}
