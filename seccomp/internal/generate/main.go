// Generate writes the filters that package seccomp embeds, and the digest of their
// tables, to the directory bpf. Run it with "go generate ./seccomp".
package main

import (
	"log"
	"os"

	"github.com/jail/jail/seccomp/compile"
	"github.com/jail/jail/seccomp/internal/ruleset"
	"github.com/jail/jail/seccomp/internal/syscalls"
)

func main() {
	for _, abi := range syscalls.All() {
		for name := range ruleset.Builtins(abi) {
			program, err := compile.Builtin(name, abi.Arch)
			if err != nil {
				log.Fatalf("%s for %s: %v", name, abi.Arch, err)
			}
			write(name+"_"+abi.Arch+".bpf", program)
		}
	}
	write("tables.sha256", []byte(ruleset.Digest()))
}

func write(name string, data []byte) {
	if err := os.WriteFile("bpf/"+name, data, 0o644); err != nil {
		log.Fatal(err)
	}
}
