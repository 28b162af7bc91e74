package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/jail/jail/cmd/internal/flags"
	"github.com/jail/jail/cmd/jail/internal/reportfile"
	"github.com/jail/jail/cmd/jail/internal/sources"
	"github.com/jail/jail/internal/defaults"
	"github.com/jail/jail/internal/execresult"
	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/profiles"
	"github.com/jail/jail/runner"
)

// maxPipedSource bounds the reading of stdin. The runner refuses a larger source.
const maxPipedSource = defaults.MaxSource

type execOptions struct {
	options
	source        runner.Source
	code          *string // nil without -c
	piped         bool    // the source is stdin
	compileLimits nsjail.Limits
}

func execCommand() *cli.Command {
	var o execOptions
	return &cli.Command{
		Name:      "exec",
		Usage:     "compile and run source code confined",
		UsageText: "jail exec [flags] FILE... [-- ARG...]\njail exec [flags] --lang NAME -c CODE [-- ARG...]\njail exec [flags] --lang NAME - [-- ARG...]",
		Description: "A FILE may be a directory. The language goes by the extension; `jail profiles` lists them.\n" +
			"The limits are the program's. The compiler has its own.",
		Flags: o.flags(),
		Action: func(c *cli.Context) error {
			o.why.parsed, o.why.image = c, o.config.Image
			return o.exec(c.Args().Slice())
		},
	}
}

func (o *execOptions) flags() []cli.Flag {
	const source = "Source"
	return append(o.options.flags(),
		flags.Value(source, "lang", "the language's `NAME`, or a profile's file", flags.Text(&o.source.Language)),
		flags.Value(source, "c", "run `CODE` in place of a file", func(code string) error {
			o.code = &code
			return nil
		}),
		flags.Value(source, "entry", "the main `FILE` among several (default: such as main.py)", flags.Text(&o.source.Entry)),
		flags.Value(source, "compiler-flag", "give the compiler one more `ARG`, such as -DDEBUG", flags.Append(&o.source.CompilerFlags)),
		flags.CompileTimeout(source, "30s", &o.compileLimits),
		flags.CompileMemory(source, "1g", &o.compileLimits),
	)
}

func (o *execOptions) exec(args []string) error {
	if err := o.takeArguments(args); err != nil {
		return err
	}
	if err := o.takeProfile(); err != nil {
		return err
	}
	if o.code != nil && o.source.Language == "" {
		return errors.New("-c needs a language: try `jail exec --lang python -c 'print(1)'`")
	}
	if o.piped {
		if err := o.readSource(); err != nil {
			return err
		}
	}
	if _, err := pinImage(o.config.Image); err != nil {
		return err
	}
	liftFileSizeLimit()
	ctx := interruptible()
	r := runner.New(runner.Options{Config: o.config, CompileLimits: o.compileLimits, Cold: true})
	defer r.Close()
	o.source.LiveOutput = true
	program, err := r.Compile(ctx, o.source)
	if err != nil {
		return o.printCompileFailure(ctx, err)
	}
	o.config, o.cmd = program.Command(o.cmd)
	warnings := program.CompileOutput()
	o.printCompileOutput(warnings)
	_, err = o.execute(ctx, execObject(warnings))
	return err
}

func execObject(compileOutput []byte) objectFunc {
	return func(result nsjail.Result) any { return execresult.New(result, compileOutput) }
}

func (o *execOptions) takeArguments(args []string) error {
	if o.code != nil {
		o.source.Files, o.cmd.Args = []nsjail.File{{Data: []byte(*o.code)}}, args
		return nil
	}
	if i := slices.Index(args, "--"); i >= 0 {
		args, o.cmd.Args = args[:i], args[i+1:]
	}
	if len(args) == 0 {
		return errors.New("no source to run: try `jail exec hello.py`")
	}
	o.piped = slices.Contains(args, "-")
	if o.piped {
		if len(args) > 1 {
			return errors.New("- must be the only source: jail's flags go before it, and the program's arguments after --")
		}
		return nil
	}
	for i, host := range args {
		if _, err := os.Stat(host); i > 0 && errors.Is(err, os.ErrNotExist) {
			return fmt.Errorf("there is no file %q: jail's flags go before the files, and the program's arguments after --", host)
		}
	}
	o.source = sources.WithFiles(o.source, args...)
	return nil
}

func (o *execOptions) readSource() error {
	if o.source.Language == "" {
		return errors.New("source from stdin needs a language: try `jail exec --lang python -`")
	}
	code, err := io.ReadAll(io.LimitReader(os.Stdin, maxPipedSource+1))
	if err != nil {
		return fmt.Errorf("read the source: %w", err)
	}
	o.source.Files = []nsjail.File{{Data: code}}
	return nil
}

// takeProfile makes --profile the language if it describes one. Otherwise it adds
// the profile's grants and limits.
func (o *execOptions) takeProfile() error {
	if o.profile == "" {
		return nil
	}
	profile, err := toolchain.Load(o.profile)
	if err != nil {
		return err
	}
	if profile.Extensions != nil {
		if o.source.Language != "" && o.source.Language != o.profile {
			return fmt.Errorf("the profile %s is a language itself: drop --lang", profile.Name)
		}
		o.source.Language = o.profile
		return nil
	}
	argCount := len(o.cmd.Args)
	if err := o.adopt(profile); err != nil {
		return err
	}
	if len(o.cmd.Args) > argCount {
		return fmt.Errorf("the profile %s has a command of its own: use `jail run --profile`", profile.Name)
	}
	return nil
}

// printCompileFailure ends a run that did not get as far as the program.
func (o *execOptions) printCompileFailure(ctx context.Context, err error) error {
	result, compiler := runner.Result{Result: canceled}, canceled
	if failure, ok := errors.AsType[*runner.CompileError](err); ok {
		result, compiler = failure.AsResult(), failure.Result
	} else if ctx.Err() == nil {
		return withSourceHint(err)
	}
	o.printCompileOutput(result.CompileOutput)
	switch compiler.Status {
	case nsjail.WallTimeLimit:
		say("raise the compiler's time limit with --compile-timeout")
	case nsjail.MemoryLimit:
		say("raise the compiler's memory limit with --compile-memory")
	case nsjail.OK: // it exited with 0 and wrote no program
		compiler.ExitCode = 1
	}
	report, err := reportfile.Open(o.report, o.config, o.cmd)
	if err != nil {
		return err
	}
	if err := o.printResult(result.Result, execObject(result.CompileOutput), report); err != nil {
		return err
	}
	return exitStatusOf(ctx, compiler)
}

// withSourceHint names the flags that would settle a source's language or main file.
func withSourceHint(err error) error {
	if unclear, ok := errors.AsType[*toolchain.UnclearError](err); ok {
		return errors.New(flagsFor(unclear))
	} else if errors.Is(err, profiles.ErrUnknown) {
		return fmt.Errorf("%w (--lang takes the names that `jail profiles` lists)", err)
	}
	return err
}

// flagsFor says what is unclear, and which flags would settle it.
func flagsFor(unclear *toolchain.UnclearError) string {
	switch {
	case !unclear.Language:
		return unclear.Reason + ": name the main file with --entry"
	case !unclear.Entry:
		return unclear.Reason + ": name one that `jail profiles` lists with --lang"
	}
	return unclear.Reason + ": name the main file with --entry, or the language with --lang"
}

// printCompileOutput prints the compiler's output, escaped: it quotes the untrusted
// source, which must not control the terminal.
func (o *execOptions) printCompileOutput(output []byte) {
	if o.json || len(output) == 0 {
		return
	}
	lines := strings.Split(strings.ReplaceAll(string(output), "\t", "        "), "\n")
	for i, line := range lines {
		lines[i] = flags.Printable(line)
	}
	writeStderr(strings.Join(lines, "\n"), 10*time.Second)
}
