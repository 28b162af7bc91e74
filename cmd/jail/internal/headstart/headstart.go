// Package headstart starts the sandbox's init as soon as jail's own runtime is
// up, so that the two Go programs of a cold run start side by side. Like package
// takeover, it imports next to nothing in order to run first.
package headstart

import (
	"os"
	_ "unsafe" // for go:linkname
)

func init() {
	if len(os.Args) < 3 || os.Args[1] != "run" && os.Args[1] != "exec" {
		return
	}
	namedParent := os.Getenv("JAIL_CGROUP_PARENT") != ""
	for _, arg := range os.Args[2:] {
		namedParent = namedParent || arg == "--cgroup-parent"
		if arg == "--label" {
			return // labels go into the init's command line
		}
	}
	keepSpare(namedParent)
}

//go:linkname keepSpare github.com/jail/jail/internal/sandbox/launch.KeepSpare
func keepSpare(namedParent bool)
