// Package nsjail runs untrusted programs in a Linux sandbox.
//
//	res, err := nsjail.Run(ctx, nsjail.Config{}, nsjail.Cmd{Args: []string{"echo", "hi"}})
//
// A [Config] says what a sandbox can see, and a [Cmd] is one program with its
// streams, files and [Limits]. Zero values are the safe defaults. [Run] makes a
// sandbox for one command, a [Sandbox] runs several over the same files, and a
// [Pool] keeps sandboxes ready so that a run costs little more than an exec. In a
// [Workspace], many commands run at once and may outlive the call that started them.
//
// A [Result] says how the program ended. An error means that the sandbox failed, or
// that the program could not be started.
//
// # What it does to your process
//
// Each sandbox has an init, which is your own binary started again. Importing
// this package is enough: its initialiser takes over there, ahead of nearly
// all others, and main never runs. Where it could not, as with -buildmode=c-shared,
// c-archive or plugin, starting a sandbox fails with [errors.ErrUnsupported].
//
// Each run has a cgroup beneath your own. A cgroup v2 cannot hold both
// processes and limited children, so a process that is alone in its cgroup moves
// into a child of it until the last sandbox is closed. One whose cgroup is
// shared or not delegated asks systemd for a scope, and stays there for good.
// Setting [Config.CgroupParent] to an empty cgroup avoids both.
//
// # What it does not protect against
//
// Bugs in the kernel, hardware side channels, timing channels between
// concurrent runs, and whatever a granted socket or writable directory allows.
package nsjail

import (
	"context"
	"errors"
)

// Run runs one command in a sandbox of its own.
func Run(ctx context.Context, config Config, cmd Cmd) (Result, error) {
	image, err := openImage(ctx, config)
	if err != nil {
		return Result{}, err
	} else if image != nil {
		defer image.Close()
		config.Image = image.ID // Its name could come to mean another meanwhile.
	}
	c, err := checkCmd(withDefaults(cmd, image))
	if err != nil {
		return Result{}, err
	}
	c.singleUse = true
	s, err := newSandbox(ctx, new(factory), config, c.limits)
	if err != nil {
		return Result{}, err
	}
	result, err := run(ctx, s, c)
	return result, errors.Join(err, s.Close())
}

// An owner is a Sandbox or a Pool. Each command takes one of its instances.
type owner interface {
	// acquire waits for an instance. The context ends when the owner is closed.
	acquire(ctx context.Context) (*instance, context.Context, error)
	release(*instance)
}

func run(ctx context.Context, from owner, c *checkedCmd) (Result, error) {
	p, err := startProcess(ctx, from, c, false)
	if err != nil {
		return Result{}, err
	}
	p.supervise()
	return p.result, p.err
}

func runCmd(ctx context.Context, from owner, cmd Cmd) (Result, error) {
	c, err := checkCmd(cmd)
	if err != nil {
		return Result{}, err
	}
	return run(ctx, from, c)
}

func startCmd(ctx context.Context, from owner, cmd Cmd) (*Process, error) {
	c, err := checkCmd(cmd)
	if err != nil {
		return nil, err
	}
	p, err := startProcess(ctx, from, c, true)
	if err != nil {
		return nil, err
	}
	go p.supervise()
	return p, nil
}
