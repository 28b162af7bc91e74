// Package takeover turns a binary that was started as a sandbox's init into one,
// before main and nearly all package initialisers can run.
//
// Of the packages whose imports are initialised, Go next takes the first by
// path. Importing pid1 would make us wait for x/sys/unix, and so for most of
// github.com. This package imports only syscall, and reaches pid1 by name.
package takeover

import (
	"syscall"
	_ "unsafe" // for go:linkname
)

// Marker is the variable that asks for the takeover.
const Marker = "_JAIL_INIT"

func init() {
	if value, _ := syscall.Getenv(Marker); value == "1" && syscall.Getpid() == 1 {
		serve()
	}
}

//go:linkname serve github.com/jail/jail/internal/sandbox/early/pid1.Main
func serve()
