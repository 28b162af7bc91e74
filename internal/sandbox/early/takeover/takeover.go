// Package takeover turns a binary that was started as a sandbox's init into one,
// before main and nearly all package initialisers can run.
//
// Of the packages whose imports are initialised, Go next takes the first by
// path. Importing pid1 would make us wait for x/sys/unix, and so for most of
// github.com. This package imports only syscall, and reaches pid1 by name.
package takeover

import (
	"syscall"
	"unsafe"
)

const (
	// Marker is the variable that asks for the takeover.
	Marker = "_JAIL_INIT"
	// Name is the first word of the init's command line. It repeats wire.InitName, which
	// this package cannot import.
	Name = "jail-init"
)

// The initialiser records how it came to run. Package launch tells from that whether it
// would run again, and ahead of main, if the executable were started again.
var (
	// CodeAddress is where this package's code has been loaded.
	CodeAddress uintptr
	// OnMainThread is false in a library for C, whose Go runtime starts beside main.
	OnMainThread bool
)

func init() {
	pid := syscall.Getpid()
	if pid == 1 && startedAsInit() {
		serve()
	}
	function := startedAsInit
	CodeAddress = **(**uintptr)(unsafe.Pointer(&function)) // A func value points to its code's address.
	OnMainThread = syscall.Gettid() == pid
}

func startedAsInit() bool {
	if value, _ := syscall.Getenv(Marker); value == "1" {
		return true
	}
	// An earlier initialiser may have cleared the environment.
	fd, err := syscall.Open("/proc/self/cmdline", syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer syscall.Close(fd)
	var word [len(Name) + 1]byte
	n, _ := syscall.Read(fd, word[:])
	return n == len(word) && string(word[:]) == Name+"\x00"
}

//go:linkname serve github.com/jail/jail/internal/sandbox/early/pid1.Main
func serve()
