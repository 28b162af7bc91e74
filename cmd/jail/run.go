package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/jail/jail/cmd/internal/flags"
	"github.com/jail/jail/cmd/jail/internal/hostprogram"
	"github.com/jail/jail/cmd/jail/internal/terminal"
	"github.com/jail/jail/internal/fspath"
	"github.com/jail/jail/mount"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/profiles"
)

func runCommand() *cli.Command {
	var o options
	return &cli.Command{
		Name:      "run",
		Usage:     "run a program confined",
		UsageText: "jail run [flags] [--] PROGRAM [ARG...]",
		Description: "The program sees the host's system folders read-only, an empty /box to work in, and no network.\n" +
			"A PROGRAM given as a relative path is taken from the host. Flags after PROGRAM are the program's.",
		Flags:  append(o.flags(), o.profileFlag()),
		Action: func(c *cli.Context) error { return o.run(c.Args().Slice()) },
	}
}

func (o *options) run(args []string) error {
	o.cmd.Args = args
	if o.profile != "" {
		profile, err := profiles.Load(o.profile)
		if err == nil {
			err = o.adopt(profile)
		}
		if err != nil {
			return err
		}
	}
	if len(o.cmd.Args) == 0 {
		return errors.New("no program to run: try `jail run -- echo hello`")
	}
	program := o.cmd.Args[0]
	if err := o.bringProgram(); err != nil {
		return err
	}
	liftFileSizeLimit()
	return hostprogram.WithHint(o.execute(interruptible(), func(result nsjail.Result) any { return result.Report() }), program)
}

// canceled is the fate of a program that was never started.
var canceled = nsjail.Result{Status: nsjail.Canceled, ExitCode: -1, Signal: syscall.SIGKILL}

// execute runs o.cmd on jail's own streams, and reports it as the given object.
func (o *options) execute(ctx context.Context, object objectFunc) error {
	report, err := o.openReport()
	if err != nil {
		return err
	}
	o.cmd.Stdin = os.Stdin
	if !o.json {
		o.cmd.Stdout, o.cmd.Stderr = os.Stdout, os.Stderr
	}
	execute := nsjail.Run
	if o.tty {
		execute = terminal.Run
	}
	result, err := execute(ctx, o.config, o.cmd)
	if result.Status == "" && ctx.Err() != nil {
		result, err = canceled, nil
	}
	if result.Status == "" {
		return err
	}
	if err := errors.Join(err, o.publish(result, object, report)); err != nil {
		return err
	}
	return exitStatusOf(ctx, result)
}

// bringProgram copies in a program that is given as a relative path, unless the
// flags already put it there.
func (o *options) bringProgram() error {
	program := o.cmd.Args[0]
	if path.IsAbs(program) || !strings.Contains(program, "/") {
		return nil
	}
	inside := path.Join(o.cmd.Dir, program)
	if !path.IsAbs(inside) {
		inside = path.Join(mount.Box, inside)
	}
	copied := func(f nsjail.File) bool { return fspath.Within(inside, path.Join(mount.Box, f.Name)) }
	granted := func(b nsjail.Bind) bool {
		target, _ := filepath.Abs(cmp.Or(b.Target, b.Source)) // the library reports a bad one
		return fspath.Within(inside, target)
	}
	if slices.ContainsFunc(o.cmd.In, copied) || slices.ContainsFunc(o.config.Binds, granted) {
		return nil
	}
	if !flags.Exists(program) {
		if o.cmd.Dir != "" {
			return nil // it may be there, in a system directory
		}
		return fmt.Errorf("%w: %q does not exist on the host", nsjail.ErrNotFound, program)
	} else if flags.IsDir(program) {
		return fmt.Errorf("%w: %q is a folder", nsjail.ErrNotExecutable, program)
	}
	name := path.Clean(program)
	if !filepath.IsLocal(name) {
		name = path.Base(name)
	}
	if o.cmd.Dir != "" || name != path.Clean(program) {
		o.cmd.Args[0] = path.Join(mount.Box, name)
	}
	if slices.ContainsFunc(o.config.Binds, func(b nsjail.Bind) bool { return path.Clean(b.Target) == mount.Box }) {
		return fmt.Errorf("%q would be copied into the host folder that is granted as /box: grant it with --ro, and give its path inside", program)
	}
	o.cmd.In = append(o.cmd.In, nsjail.File{Name: name, Host: program})
	return nil
}

// liftFileSizeLimit keeps the caller's soft limit from failing a run: it is jail
// that writes the copies in /box and of stdin.
func liftFileSizeLimit() {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit) == nil && limit.Cur < limit.Max {
		limit.Cur = limit.Max
		_ = syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit) // a copy that it stops says so
	}
}

// An interruption is the signal that canceled a run.
type interruption syscall.Signal

func (i interruption) Error() string { return syscall.Signal(i).String() }

// interruptible returns a context that Ctrl-C and its like cancel.
func interruptible() context.Context {
	// A reader that goes away is the program's to find out about.
	signal.Ignore(syscall.SIGPIPE)
	signals := []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT}
	if !signal.Ignored(syscall.SIGHUP) { // nohup
		signals = append(signals, syscall.SIGHUP)
	}
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, signals...)
	ctx, cancel := context.WithCancelCause(context.Background())
	go func() { cancel(interruption((<-caught).(syscall.Signal))) }()
	return ctx
}
