package main

// This file prepares jail's own process for a run.

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/jail/jail/internal/toolcache"
)

// liftFileSizeLimit keeps the caller's soft limit from failing a run: it is jail
// that writes the copies in /box and of stdin.
func liftFileSizeLimit() {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit) == nil && limit.Cur < limit.Max {
		limit.Cur = limit.Max
		_ = syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit) // if this fails, a copy past the limit reports it
	}
}

// An interruption is the signal that canceled a run.
type interruption syscall.Signal

func (i interruption) Error() string { return syscall.Signal(i).String() }

// interruptible returns a context that Ctrl-C and its like cancel.
func interruptible() context.Context {
	// A closed pipe is to end the program that writes to it, and not jail.
	signal.Ignore(syscall.SIGPIPE)
	signals := []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT}
	if !signal.Ignored(syscall.SIGHUP) { // under nohup it stays ignored
		signals = append(signals, syscall.SIGHUP)
	}
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, signals...)
	ctx, cancel := context.WithCancelCause(context.Background())
	go func() { cancel(interruption((<-caught).(syscall.Signal))) }()
	return toolcache.WithMessages(ctx, sayOnTerminal)
}
