package rawtask

import (
	"errors"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Death says how a child process ended.
type Death struct {
	PID      int
	Signal   unix.Signal // zero if it exited
	ExitCode int
}

// AwaitDeath waits as waitid does, and leaves the child a zombie that /proc still
// describes. With WNOHANG among the options, PID is zero if no child has ended.
func AwaitDeath(idType, id, options int) (Death, error) {
	var info unix.Siginfo
	options |= unix.WEXITED | unix.WNOWAIT | unix.WALL
	err := unix.Waitid(idType, id, &info, options, nil)
	for errors.Is(err, unix.EINTR) {
		err = unix.Waitid(idType, id, &info, options, nil)
	}
	// x/sys hides the fields that are particular to SIGCHLD.
	child := (*struct {
		_              [4]int32
		pid, _, status int32
	})(unsafe.Pointer(&info))
	const exited = 1 // CLD_EXITED
	if info.Code == exited {
		return Death{PID: int(child.pid), ExitCode: int(child.status)}, err
	}
	return Death{PID: int(child.pid), Signal: unix.Signal(child.status)}, err
}

// String goes after the name of the process in a sentence.
func (d Death) String() string {
	if d.Signal == 0 {
		return "exited with status " + strconv.Itoa(d.ExitCode)
	}
	return "was ended by signal " + strconv.Itoa(int(d.Signal)) + " (" + d.Signal.String() + ")"
}
