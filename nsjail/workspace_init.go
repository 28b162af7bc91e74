package nsjail

// This file talks to a workspace's init. One goroutine receives all that the init sends,
// and cleans up when it has gone. It waits in Go's poller, and so holds no thread.

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/sandbox/early/rawfs"
	"github.com/jail/jail/internal/sandbox/early/wire"
)

// A request waits for the init's answer.
type request struct {
	// accept, unless it is nil, takes over an answer that is no Failure. It is called
	// before the next message is received.
	accept func(answer wire.Message, files []int)
	err    chan error
}

// connect finishes the set-up. Once it has succeeded, Close cleans up.
func (w *Workspace) connect() (err error) {
	inst := w.inst
	var cause error
	if _, w.unenforced, cause = w.limits.enforceable(inst.parent, inst.parentErr); cause != nil && !inst.BestEffort {
		return cgroupError(cause)
	} else if err := inst.setRlimits(new(wire.Exec), w.limits); err != nil {
		return err
	}
	fd, err := unix.FcntlInt(uintptr(inst.init.Conn.FD), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("copy the init's socket: %w", err)
	}
	// Sending does not need to block either, since only one request is ever under way.
	err = unix.SetNonblock(fd, true)
	socket := os.NewFile(uintptr(fd), "init")
	if err == nil && len(inst.hosts) > 0 {
		w.proxy, err = inst.newProxy()
	}
	if err != nil {
		socket.Close()
		return err
	}
	w.ctx, w.cancel = context.WithCancel(context.Background())
	monitored := make(chan struct{})
	go func() {
		defer close(monitored)
		w.monitor()
	}()
	go func() {
		w.endBecauseOf(w.receive(socket, wire.NewConn(fd)))
		socket.Close()
		w.cancel()
		<-monitored
		w.cleanUp()
	}()
	return nil
}

// inTurn calls do, which may ask, once no other request is under way.
func (w *Workspace) inTurn(ctx context.Context, do func() error) error {
	return holding(ctx, w.turn, func() error { return w.use(do) })
}

// holding calls do while it fills lock, a channel with room for one. The context covers the wait.
func holding(ctx context.Context, lock chan struct{}, do func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case lock <- struct{}{}:
		defer func() { <-lock }()
		return do()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// ask sends a request and waits for its answer. The init bounds that wait.
func (w *Workspace) ask(m wire.Message, files []int, accept func(wire.Message, []int)) error {
	r := request{accept: accept, err: make(chan error, 1)}
	w.requests <- r
	if err := w.inst.init.Conn.Send(m, files...); errors.Is(err, wire.ErrTooLarge) {
		<-w.requests
		return errTooLarge
	} else if err != nil {
		w.endBecauseOf(err)
	}
	select {
	case err := <-r.err:
		return err
	case <-w.ctx.Done():
	}
	select {
	case err := <-r.err: // It came just before the end.
		return err
	default:
		return w.Err()
	}
}

// receive returns when the init has failed or gone.
func (w *Workspace) receive(socket *os.File, conn *wire.Conn) error {
	raw, err := socket.SyscallConn()
	for err == nil {
		var message wire.Message
		var files []int
		if waitErr := raw.Read(func(uintptr) bool {
			message, files, err = conn.Receive()
			return !errors.Is(err, unix.EAGAIN)
		}); waitErr != nil {
			return waitErr
		} else if err == nil {
			err = w.dispatch(message, files)
		}
	}
	return err
}

func (w *Workspace) dispatch(message wire.Message, files []int) error {
	failure, failed := message.(*wire.Failure)
	if exited, ok := message.(*wire.Exited); ok {
		w.noteExit(exited)
		return nil
	} else if failed && !failure.Fault.Recoverable() {
		return initError(failure)
	}
	r := <-w.requests
	if failed {
		rawfs.CloseAll(files)
		r.err <- commandError(failure)
		return nil
	} else if r.accept != nil {
		r.accept(message, files)
	}
	r.err <- nil
	return nil
}

// endBecauseOf ends the workspace after a failure to talk to its init.
func (w *Workspace) endBecauseOf(err error) {
	w.mu.Lock()
	expired := w.deadline != 0 && wire.Now() >= w.deadline
	w.mu.Unlock()
	switch {
	case expired:
		w.end(ErrExpired, WallTimeLimit)
	case errors.Is(err, io.EOF), errors.Is(err, unix.EPIPE), errors.Is(err, unix.ECONNRESET):
		w.end(initDeathError(), "")
	default:
		w.end(fmt.Errorf("%w: %w", ErrBroken, err), "")
	}
}

// cleanUp is called once the workspace has ended.
func (w *Workspace) cleanUp() {
	defer close(w.done)
	w.users.Lock()
	w.inst.broken = w.Err() // So close waits for the processes before it removes their leaf.
	w.inst.close()
	w.users.Unlock()
	for _, job := range slices.DeleteFunc(w.Jobs(), (*Job).ended) {
		job.endWithWorkspace()
	}
	if w.proxy != nil {
		w.proxy.Stop()
	}
	w.closeOutputs()
	w.running.Wait()
	w.closeErr = w.inst.factory.close()
}
