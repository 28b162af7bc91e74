package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/jail/jail/cmd/internal/callresult"
	"github.com/jail/jail/cmd/internal/flags"
	"github.com/jail/jail/cmd/jail/internal/hostprogram"
	"github.com/jail/jail/cmd/jail/internal/reportfile"
	"github.com/jail/jail/internal/defaults"
	"github.com/jail/jail/internal/jsonenc"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

// exitPluginFailed is the exit status for a failed call whose result would give 0.
const exitPluginFailed = 1

// maxPluginInput bounds the reading of a plugin or its context. The runner would
// refuse a larger one.
const maxPluginInput = defaults.MaxPluginFrame

type callOptions struct {
	options
	language, context, entry string
	preload                  []string
	program                  bool
	plugin                   runner.PluginCall
}

func callCommand() *cli.Command {
	var o callOptions
	return flagsAnywhere(&cli.Command{
		Name:      "call",
		Usage:     "evaluate a JavaScript or Python plugin and print its value as JSON",
		UsageText: "jail call [flags] FILE|FOLDER [flags]\njail call [flags] --program PROGRAM [-- ARG...]",
		Description: "The context's keys become globals, and the last expression gives the value.\n" +
			"With --function, that export is called with the context and gives the value.\n" +
			"A FOLDER holds a plugin with its dependencies, and is granted for reading.\n" +
			"What the plugin prints goes to stderr. A FILE of - is stdin.",
		Flags: o.flags(),
	}, o.call)
}

func (o *callOptions) flags() []cli.Flag {
	const plugin = "Plugin"
	return append(slices.Concat(flags.PluginSandbox(&o.config, &o.cmd), o.resultFlags()),
		o.profileFlag(),
		flags.Value(plugin, "context", "a `JSON` object of globals, or @FILE to read one", flags.Text(&o.context)),
		flags.Value(plugin, "lang", "`NAME` javascript or python (default: by FILE's extension, or by FOLDER's files)", flags.Text(&o.language)),
		flags.Value(plugin, "function", "call the export `NAME` with the context as its argument", flags.Text(&o.plugin.Function)),
		flags.Value(plugin, "entry", "the main `FILE` within FOLDER, if it is not the usual one", flags.Text(&o.entry)),
		flags.Value(plugin, "preload", "load `MODULE` before the call's time starts", flags.Append(&o.preload)),
		flags.Switch(plugin, "bare", "give the plugin no modules and no globals of its runtime; not a security boundary", &o.plugin.Bare),
		flags.Switch(plugin, "program", "run a program that speaks the plugin channel itself", &o.program),
	)
}

func (o *callOptions) call(args []string) error {
	err := o.findPlugin(args)
	if err != nil {
		return err
	}
	program := o.cmd.Args // A profile gives its grants and limits, but not its command.
	if err := o.addProfile(); err != nil {
		return err
	}
	o.plugin.Context, err = o.globals()
	if err != nil {
		return fmt.Errorf("--context: %w", err)
	}
	report, err := reportfile.Open(o.report, o.config, o.cmd)
	if err != nil {
		return err
	}
	liftFileSizeLimit()
	o.cmd.Limits = runner.PluginLimits(o.cmd.Limits)
	options := runner.PluginOptions{
		Language: o.language, Program: program, Config: o.config, Limits: o.cmd.Limits,
		Env: o.cmd.Env, Dir: o.cmd.Dir, In: o.cmd.In, Preload: o.preload,
	}
	if !o.json {
		options.Output = os.Stderr
	}
	ctx := interruptible()
	reply, err := runner.InvokePlugin(ctx, options, o.plugin)
	return o.printReply(ctx, args[0], reply, err, report)
}

// findPlugin checks the arguments, and sets the program, or else the language and
// the source or the folder.
func (o *callOptions) findPlugin(args []string) (err error) {
	isFolder := len(args) > 0 && !o.program && args[0] != "-" && flags.IsDir(args[0])
	switch {
	case len(args) == 0:
		return errors.New("no plugin to call: try `jail call plugin.js --context '{\"a\": 1}'`")
	case o.entry != "" && !isFolder:
		return fmt.Errorf("--entry names a file within a plugin's folder, and %q is not one", args[0])
	case o.program && o.language != "":
		return errors.New("give --program or --lang, not both")
	case o.program:
		o.cmd.Args = slices.Clone(args)
		return hostprogram.CopyIn(o.config, &o.cmd)
	case len(args) > 1:
		return fmt.Errorf("a plugin takes no arguments, such as %q: pass values in --context, with quotes around the JSON", args[1])
	case args[0] == "-" && o.context == "@-":
		return errors.New("the plugin and its context cannot both come from stdin")
	case isFolder:
		return o.grantFolder(args[0])
	}
	o.language = cmp.Or(o.language, pluginLanguageOf(args[0]))
	if o.language == "" {
		return fmt.Errorf("%q ends in neither .js nor .py: add --lang javascript, --lang python or --program", args[0])
	}
	o.plugin.Source, err = readPluginInput(args[0])
	return err
}

// globals returns the value of --context.
func (o *callOptions) globals() (globals json.RawMessage, err error) {
	text := []byte(cmp.Or(o.context, "{}"))
	if name, isFile := strings.CutPrefix(o.context, "@"); isFile {
		text, err = readPluginInput(name)
		if err != nil {
			return nil, err
		}
	}
	err = json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &globals)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		err = fmt.Errorf("it is not JSON: %w, at byte %d; write an object such as '{\"a\": 1}', or @FILE", err, syntax.Offset)
	}
	return globals, err
}

// readPluginInput reads a file, or stdin for "-".
func readPluginInput(name string) (data []byte, err error) {
	file := os.Stdin
	if name != "-" {
		file, err = os.Open(name)
		if err != nil {
			return nil, err
		}
		defer file.Close()
	}
	data, err = io.ReadAll(io.LimitReader(file, maxPluginInput+1))
	if len(data) > maxPluginInput {
		return nil, fmt.Errorf("%q is larger than %d MiB", name, maxPluginInput>>20)
	}
	return data, err
}

// printReply prints the value, or why there is none.
func (o *callOptions) printReply(ctx context.Context, name string, reply runner.Reply, failure error, report *os.File) error {
	result := reply.Result()
	if result.Status == "" && ctx.Err() != nil {
		result = canceled
	}
	if failure != nil && !callresult.IsPluginFault(failure) && result.Status != nsjail.Canceled {
		return hostprogram.WithHint(failure, name)
	}
	// printResult names a limit that was reached, and a bare NoAnswerError would
	// only repeat that. A wrapped one also says that the interpreter did not start.
	_, bare := failure.(*runner.NoAnswerError) //nolint:errorlint // a wrapped one must not match
	repeats := bare && explain(result, o.cmd.Limits) != ""
	if failure != nil && !repeats {
		say("%s: %.2000v", name, failure)
		o.hintAtFolder(name, failure)
	}
	object := func(r nsjail.Result) any { return callresult.New(r, reply.Value, failure) }
	if err := o.printResult(result, object, report); err != nil {
		return err
	}
	if failure != nil {
		return cmp.Or(exitStatusOf(ctx, result), exitPluginFailed)
	} else if !o.json {
		return jsonenc.Write(os.Stdout, reply.Value)
	}
	return nil
}
