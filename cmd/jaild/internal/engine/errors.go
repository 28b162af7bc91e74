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

func invalid(format string, args ...any) error { return Invalid(fmt.Sprintf(format, args...)) }

// Blame turns an error of the runner into an [Invalid] if the request caused it.
func Blame(err error) error {
	if err != nil && (errors.Is(err, runner.ErrBadSource) || errors.Is(err, runner.ErrBadCall) || Unrunnable(err) ||
		errors.Is(err, transfer.ErrIn) && causedByFiles(err)) {
		return Invalid(err.Error())
	}
	return err
}

// causedByFiles covers files that do not fit, or clash with what a compiler makes.
func causedByFiles(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	return errno == syscall.ENOSPC || errno == syscall.EEXIST || errno == syscall.EISDIR || errno == syscall.ENOTDIR
}

// Unrunnable reports whether err says that what the request has built is no
// program, as when it names a loader that does not exist. A broken toolchain
// lies outside /box.
func Unrunnable(err error) bool {
	failure, ok := errors.AsType[notExecutable](err)
	return ok && fspath.Within(failure.NotExecutableFile(), mount.Box)
}

// notExecutable is the type of nsjail's errors that are nsjail.ErrNotExecutable.
type notExecutable interface {
	error
	NotExecutableFile() string
}
