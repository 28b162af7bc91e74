package engine

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/jail/jail/internal/fspath"
	"github.com/jail/jail/internal/sandbox/transfer"
	"github.com/jail/jail/mount"
	"github.com/jail/jail/runner"
)

// An Invalid error says what is wrong with a request.
type Invalid string

func (e Invalid) Error() string { return string(e) }

// Invalidf formats an [Invalid] error.
func Invalidf(format string, args ...any) error { return Invalid(fmt.Sprintf(format, args...)) }

// Classify turns an error of a run into an [Invalid] if the request caused it. Any
// other error is the service's fault, and is returned as it is.
func Classify(err error) error {
	if errors.Is(err, runner.ErrBadSource) || errors.Is(err, runner.ErrBadCall) || IsBrokenProgram(err) || causedByFiles(err) {
		return Invalid(err.Error())
	}
	return err
}

// causedByFiles reports whether the request's files could not be copied in because
// they do not fit, or clash with what a compiler made.
func causedByFiles(err error) bool {
	if !errors.Is(err, transfer.ErrIn) {
		return false
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	return errno == syscall.ENOSPC || errno == syscall.EEXIST || errno == syscall.EISDIR || errno == syscall.ENOTDIR
}

// IsBrokenProgram reports whether err says that the program which the request built
// cannot be executed, as when it names a loader that does not exist. A file outside
// /box belongs to a toolchain, so it is not the request's fault.
func IsBrokenProgram(err error) bool {
	failure, ok := errors.AsType[notExecutable](err)
	return ok && fspath.Within(failure.NotExecutableFile(), mount.Box)
}

// notExecutable is the type of nsjail's errors that are nsjail.ErrNotExecutable.
type notExecutable interface {
	error
	NotExecutableFile() string
}
