package main

import (
	"context"
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/jail/jail/cmd/jail/internal/advice"
	"github.com/jail/jail/cmd/jail/internal/hostprogram"
	"github.com/jail/jail/cmd/jail/internal/reportfile"
	"github.com/jail/jail/cmd/jail/internal/terminal"
	denials "github.com/jail/jail/internal/sandbox/explain"
	"github.com/jail/jail/internal/sandbox/transfer"
	"github.com/jail/jail/nsjail"
)

// worthAFill is the CPU time from which a command may have built what its profile's cache
// would have held. `go version` takes far less, and any first build of Go more.
const worthAFill = 2 * time.Second

func runCommand() *cli.Command {
	var o options
	return &cli.Command{
		Name:      "run",
		Usage:     "run a program confined",
		UsageText: "jail run [flags] [--] PROGRAM [ARG...]",
		Description: "The program sees the host's system directories read-only, an empty /box to work in, and no network.\n" +
			"A PROGRAM given as a relative path is taken from the host. Flags after PROGRAM are the program's.\n" +
			"To work in a project, grant it at its own path: jail run --rw . --workdir \"$PWD\" PROGRAM",
		Flags: o.flags(),
		Action: func(c *cli.Context) error {
			o.why.parsed = c
			return o.run(c.Args().Slice())
		},
	}
}

func (o *options) run(args []string) error {
	o.cmd.Args = args
	if err := o.addProfile(); err != nil {
		return err
	}
	if len(o.cmd.Args) == 0 {
		return errors.New("no program to run: try `jail run -- echo hello`")
	}
	program, inputs := o.cmd.Args[0], len(o.cmd.In)
	if err := hostprogram.CopyIn(o.config, &o.cmd); err != nil {
		return err
	}
	if len(o.cmd.In) > inputs {
		o.why.copied = program
	}
	liftFileSizeLimit()
	ctx := interruptible()
	defer o.cache.Close()
	o.cache.Check(ctx)
	view := o.cache.View()
	warm := view.HasWarm()
	if warm {
		o.config, o.cmd.Env = view.Grant(o.config, o.cache.ProgramDir()), o.cache.ExtendPath(o.cmd.Env)
	}
	result, err := o.execute(ctx, func(result nsjail.Result) any { return result.Report() })
	// A fill can take minutes, so it comes after the result, and only if it is likely to help.
	if !warm && result.CPUTime >= worthAFill {
		o.cache.TryWarm(ctx)
	}
	return hostprogram.WithCommand(err, program, func() advice.Line { return advice.LineOf(o.why.parsed) })
}

// canceled is the result of a run that was interrupted before its program started.
var canceled = nsjail.Result{Status: nsjail.Canceled, ExitCode: -1, Signal: syscall.SIGKILL}

// execute runs o.cmd on jail's own streams, and reports it as the given object.
func (o *options) execute(ctx context.Context, object objectFunc) (nsjail.Result, error) {
	report, err := reportfile.Open(o.report, o.config, o.cmd)
	if err != nil {
		return nsjail.Result{}, err
	}
	profile, err := reportfile.OpenFor("--save-profile", o.why.profileFile, o.config, o.cmd)
	if err != nil {
		return nsjail.Result{}, err
	}
	o.config.Explain = o.why.wanted()
	o.cmd.Stdin = os.Stdin
	if !o.json {
		o.cmd.Stdout, o.cmd.Stderr = os.Stdout, os.Stderr
	}
	run := nsjail.Run
	if o.tty {
		run = terminal.Run
	}
	result, err := run(denials.WithGlance(ctx, &o.why.glanced), o.config, o.cmd)
	_, hostFailed := errors.AsType[*nsjail.HostError](err)
	if result.Status == "" && ctx.Err() != nil && !hostFailed {
		result, err = canceled, nil
	}
	if result.Status == "" {
		return result, err
	}
	if skipped, ok := errors.AsType[*transfer.SkippedError](err); ok {
		say("--out %v", skipped)
		err = withoutSkipped(err)
	}
	err = errors.Join(err, o.printResult(result, object, report))
	o.sayCause(result)
	if o.why.wanted() {
		err = errors.Join(err, o.printDenials(result, profile))
	}
	if err != nil {
		return result, err
	}
	return result, exitStatusOf(ctx, result)
}

// withoutSkipped returns what else has failed in a run whose --out has passed over files.
func withoutSkipped(err error) error {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		if _, skipped := errors.AsType[*transfer.SkippedError](err); skipped {
			return nil
		}
		return err
	}
	var rest error
	for _, part := range joined.Unwrap() {
		rest = errors.Join(rest, withoutSkipped(part))
	}
	return rest
}
