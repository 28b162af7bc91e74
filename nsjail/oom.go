package nsjail

// This file finds out whose fault it is when memory runs out.

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/cgroup"
	"github.com/jail/jail/internal/sandbox/early/wire"
)

var errHostOOM = fmt.Errorf("%w: it, or a cgroup that jail runs in, ran out of memory, and the kernel killed the program within its own limit", ErrOverloaded)

// checkOwnOOM is called after an OOM kill. It returns an error unless the leaf's own
// limit was the cause.
func checkOwnOOM(leaf *cgroup.Leaf) error {
	hit, err := leaf.MemoryLimitHit()
	if err == nil && !hit {
		return errHostOOM
	}
	return err
}

// initDeathError describes an init that has gone without a word. The init lives in our
// own cgroup, so no limit of a program's can have killed it.
func initDeathError() error {
	if kills, err := cgroup.CallerOOMKills(); err != nil || kills == 0 {
		return errInitDied
	}
	return fmt.Errorf("%w, most likely for lack of memory: %w", errInitDied, ErrOverloaded)
}

// execMayExhaust reports whether copying the arguments and the environment could
// use up a memory limit. All else that execve needs is far below the least limit.
func execMayExhaust(request *wire.Exec, limit int64) bool {
	const terminatorAndPointer = 1 + 8
	size := 0
	for _, texts := range [][]string{request.Args, request.Env} {
		for _, text := range texts {
			size += len(text) + terminatorAndPointer
		}
	}
	return limit > 0 && int64(size) > limit/4
}

// noteExecOOM records whether err is that of an execve that failed at the memory limit,
// and returns that. The kernel gives E2BIG if it gets no page for an argument.
func (p *Process) noteExecOOM(err error) bool {
	failure, ok := errors.AsType[*wire.Failure](err)
	if !ok || failure.Errno != uint32(unix.E2BIG) && failure.Errno != uint32(unix.ENOMEM) || p.instance.leaf == nil {
		return false
	}
	p.execOOM, _ = p.instance.leaf.MemoryLimitHit() // If this fails, err is reported.
	return p.execOOM
}

// killedNow stands in for the init's report where a limit has kept it from making one.
func killedNow() *wire.Done { return &wire.Done{WaitStatus: uint32(unix.SIGKILL), Ended: wire.Now()} }
