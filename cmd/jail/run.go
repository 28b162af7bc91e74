package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"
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
			"To work in a project, grant it at its own path: jail run --rw . --workdir \"$PWD\" PROGRAM\n" +
			"To try a command on it and leave it as it is, write --cow in place of --rw.",
		Flags: o.flags(),
		Action: func(c *cli.Context) error {
			o.why.parsed, o.why.image = c, o.config.Image
			return o.run(c.Args().Slice())
		},
	}
}

func (o *options) run(args []string) error {
	o.cmd.Args = args
	if err := o.addProfile(); err != nil {
		return err
	}
	named := len(o.cmd.Args) > 0 && !strings.HasPrefix(o.cmd.Args[0], "-")
	image, err := pinImage(o.config.Image)
	if err != nil {
		return err
	} else if image != nil {
		o.cmd.Args, o.cmd.Dir = image.Command(o.cmd.Args), cmp.Or(o.cmd.Dir, image.Dir)
	}
	if len(o.cmd.Args) == 0 && image != nil {
		return errors.New("the image has no command of its own: name a program")
	} else if len(o.cmd.Args) == 0 {
		return errors.New("no program to run: try `jail run -- echo hello`")
	}
	program, inputs := o.cmd.Args[0], len(o.cmd.In)
	// An image's own command never chooses a file of the host.
	if named || image == nil {
		if err := hostprogram.CopyIn(o.config, &o.cmd); err != nil {
			return err
		}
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
	if image != nil {
		return err // The hints are about the host's programs.
	}
	return hostprogram.WithCommand(err, program, func() advice.Line { return advice.LineOf(o.why.parsed) })
}

// canceled is the result of a run that was interrupted before its program started.
var canceled = nsjail.Result{Status: nsjail.Canceled, ExitCode: -1, Signal: syscall.SIGKILL}

// execute runs o.cmd on jail's own streams, and reports it as the given object.
func (o *options) execute(ctx context.Context, object objectFunc) (nsjail.Result, error) {
	report, err := reportfile.OpenFor("--report", o.report, o.config, o.cmd, o.changes.apply)
	if err != nil {
		return nsjail.Result{}, err
	}
	profile, err := reportfile.OpenToReplace("--save-profile", o.why.profileFile, advice.ProfileStart, o.config, o.cmd, o.changes.apply)
	if err != nil {
		return nsjail.Result{}, err
	}
	if err := o.changes.open(o.config, o.cmd); err != nil {
		return nsjail.Result{}, err
	}
	o.config.Explain = o.why.wanted()
	o.cmd.Stdin = os.Stdin
	if !o.json {
		o.cmd.Stdout, o.cmd.Stderr = os.Stdout, os.Stderr
	}
	result, applied, err := o.runConfined(denials.WithGlance(ctx, &o.why.glanced))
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
	o.changes.summarise(result.Changes, result.Status, applied)
	if o.why.wanted() {
		err = errors.Join(err, o.printDenials(result, profile))
	}
	if err != nil {
		return result, err
	}
	return result, exitStatusOf(ctx, result)
}

// runConfined runs o.cmd. It reports whether changes to the host were applied.
func (o *options) runConfined(ctx context.Context) (result nsjail.Result, applied bool, err error) {
	if !o.tty && !o.changes.wanted() {
		result, err = nsjail.Run(ctx, o.config, o.cmd)
		return result, false, err
	}
	config := o.config
	config.Terminals = o.tty
	sandbox, err := nsjail.NewSandbox(ctx, config)
	if err != nil {
		return nsjail.Result{}, false, err
	}
	if o.tty {
		result, err = terminal.Run(ctx, sandbox, o.cmd)
	} else {
		result, err = sandbox.Run(ctx, o.cmd)
	}
	applied, keepErr := o.changes.keep(ctx, sandbox, result, withoutSkipped(err))
	return result, applied, errors.Join(err, keepErr, sandbox.Close())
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
