package nsjail

import (
	"cmp"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/cgroup"
	"github.com/jail/jail/internal/sandbox/early/wire"
	"github.com/jail/jail/internal/sandbox/grants"
)

var (
	// ErrNotFound means that the program does not exist in the sandbox.
	ErrNotFound = errors.New("program not found")
	// ErrNotExecutable means that it exists and cannot be run: it lacks the
	// permission, its interpreter or its loader.
	ErrNotExecutable = errors.New("cannot execute")
	// ErrSensitive means that a grant, or applying a change, needs [Config.AllowSensitive].
	ErrSensitive = grants.ErrSensitive
	// ErrClosed means that the Sandbox, Pool or Workspace has been closed.
	ErrClosed = errors.New("the sandbox is closed")
	// ErrExpired means that a Workspace has used up its time to live or its CPU time. It
	// is also an [ErrClosed].
	ErrExpired = fmt.Errorf("%w: it has run out of time", ErrClosed)
	// ErrBroken means that a sandbox's init has died or failed. A Sandbox then runs
	// nothing more, and should be closed. A Pool replaces the sandbox by itself.
	ErrBroken = errors.New("the sandbox is broken")
	// ErrOverloaded means that the host lacked the CPU time or the memory for a run
	// that had kept to its limits. The program is not to blame, and may be run again.
	ErrOverloaded = errors.New("the host is overloaded")
)

// A HostError says that this host cannot apply one of the sandbox's guards, or
// that a cgroup could not be removed afterwards.
type HostError struct {
	// Guard is "namespaces", "mounts", "seccomp" or "cgroup", and never empty.
	Guard string
	// Err is the cause, and is never nil.
	Err error
	// Fix is a command or a sentence that removes the cause. It is empty if none is known.
	Fix string
}

func (e *HostError) Error() string {
	if e.Fix == "" {
		return e.Guard + ": " + e.Err.Error()
	}
	return e.Guard + ": " + e.Err.Error() + "; to fix it: " + e.Fix
}

func (e *HostError) Unwrap() error { return e.Err }

// A notExecutableError is an [ErrNotExecutable] that knows which file is at fault.
type notExecutableError struct{ cause *wire.Failure }

func (e notExecutableError) Error() string   { return ErrNotExecutable.Error() + ": " + e.cause.Text }
func (e notExecutableError) Unwrap() []error { return []error{ErrNotExecutable, e.cause} }

// NotExecutableFile lets jaild tell a client's broken program from a broken toolchain.
func (e notExecutableError) NotExecutableFile() string { return e.cause.File }

// cleanupErrors keeps the failures to clean up, for Close. It holds the first and
// counts the rest, since a pool may live for ever. It is safe for concurrent use.
type cleanupErrors struct {
	mu    sync.Mutex
	first error
	count int
}

func (c *cleanupErrors) add(err error) {
	if err == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.first = cmp.Or(c.first, err)
	c.count++
}

func (c *cleanupErrors) err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch c.count {
	case 0:
		return nil
	case 1:
		return cgroupError(c.first)
	}
	return cgroupError(fmt.Errorf("%w (and %d more failures to clean up)", c.first, c.count-1))
}

func cgroupError(err error) error {
	if unusable, ok := errors.AsType[*cgroup.UnusableError](err); ok {
		return &HostError{Guard: "cgroup", Err: err, Fix: unusable.Fix}
	}
	return &HostError{Guard: "cgroup", Err: err}
}

// initError turns what the init reported into the error that callers know.
func initError(f *wire.Failure) error {
	errno := unix.Errno(f.Errno)
	switch f.Fault {
	case wire.NotFound:
		return fmt.Errorf("%w: %w", ErrNotFound, f)
	case wire.NotExecutable:
		return notExecutableError{f}
	case wire.Namespaces:
		return namespaceError("namespaces", f, namespaceFix(errno))
	case wire.Mounts, wire.ProcMount, wire.GrantSource:
		return namespaceError("mounts", f, mountFix(f))
	case wire.Overlay:
		return overlayError(f)
	case wire.Seccomp:
		return &HostError{Guard: "seccomp", Err: f, Fix: seccompFix()}
	case wire.Cgroup:
		return &HostError{Guard: "cgroup", Err: f, Fix: "start jail from a cgroup inside the subtree that holds the parent"}
	}
	return f
}
