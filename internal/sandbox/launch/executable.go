package launch

// This file refuses a process whose executable, started again, would not become an init.
// It would run the host program's main, outside any sandbox.

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/sandbox/early/rawfs"
	"github.com/jail/jail/internal/sandbox/early/takeover"
	"github.com/jail/jail/internal/sandbox/early/wire"
)

// An unsupportedError says how the program was built or started, and what to do instead.
type unsupportedError struct{ cause, remedy string }

func (e unsupportedError) Error() string {
	return "cannot start a sandbox " + e.cause + ", because each sandbox starts the process's executable again: " + e.remedy
}

func (unsupportedError) Unwrap() error { return errors.ErrUnsupported }

var executableChecked atomic.Bool

// checkExecutable makes sure that package takeover is in the file that the kernel has
// executed, and is initialised ahead of main.
func checkExecutable() error {
	if executableChecked.Load() {
		return nil
	}
	file, err := separateCodeFile()
	const remedy = "link jail into a Go executable, or run the jail command or jaild from here"
	switch {
	case err != nil:
		return wire.Fail(wire.Namespaces, "examine /proc/self", err)
	case file != "" && takeover.OnMainThread && !kernelLoadedInterpreter():
		return unsupportedError{"from a program that was started through the dynamic loader (ld.so)", "execute " + strconv.Quote(file) + " directly"}
	case file != "":
		return unsupportedError{"from the shared object " + strconv.Quote(file) + " (-buildmode=c-shared, plugin or shared)", remedy}
	case !takeover.OnMainThread:
		return unsupportedError{"from a library in a C program (-buildmode=c-archive)", remedy}
	}
	executableChecked.Store(true)
	return nil
}

// separateCodeFile names the file that holds our code, unless that is the executable.
func separateCodeFile() (string, error) {
	code := uint64(takeover.CodeAddress)
	stat, err := rawfs.ReadProcStat(unix.AT_FDCWD, "/proc/self")
	if err != nil || stat.Number(rawfs.StatStartCode) <= code && code < stat.Number(rawfs.StatEndCode) {
		return "", err
	}
	mappings, err := rawfs.ReadFile(unix.AT_FDCWD, "/proc/self/maps")
	for line := range strings.Lines(mappings) {
		addresses, _, _ := strings.Cut(line, " ")
		from, to, _ := strings.Cut(addresses, "-")
		start, _ := strconv.ParseUint(from, 16, 64)
		end, _ := strconv.ParseUint(to, 16, 64)
		_, path, isFile := strings.Cut(line, " /")
		// A compressed executable unpacks itself into anonymous memory or, with a
		// recent UPX, into a memfd. It will do so again.
		if start <= code && code < end && isFile && !strings.HasPrefix(path, "memfd:upx") {
			return "/" + strings.TrimSpace(path), nil
		}
	}
	return "", err
}

// kernelLoadedInterpreter is false if the executable is static, or is the loader itself.
func kernelLoadedInterpreter() bool {
	const interpreterBase = 7 // AT_BASE
	vector, _ := unix.Auxv()  // This only chooses between two errors.
	return slices.ContainsFunc(vector, func(entry [2]uintptr) bool { return entry[0] == interpreterBase && entry[1] != 0 })
}
