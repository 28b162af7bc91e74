package main

import (
	"errors"
	"flag"
	"io"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/jail/jail/cmd/internal/flags"
)

// flagsAnywhere gives a command its action, and lets its flags follow the other
// arguments, although the flag package stops at the first of those.
func flagsAnywhere(command *cli.Command, action func(args []string) error) *cli.Command {
	own := slices.Clone(command.Flags) // without the --help that cli adds
	command.SkipFlagParsing = true
	command.Action = func(c *cli.Context) error {
		args, err := parseAround(own, c.Args().Slice())
		if errors.Is(err, flag.ErrHelp) {
			cli.HelpPrinter(c.App.Writer, cli.CommandHelpTemplate, c.Command)
			return nil
		} else if err != nil {
			return flags.UsageError(c, err, false)
		}
		return action(args)
	}
	return command
}

// parseAround sets flags from either side of the other arguments, up to a "--".
func parseAround(known []cli.Flag, args []string) (others []string, err error) {
	set := flag.NewFlagSet("", flag.ContinueOnError)
	set.SetOutput(io.Discard)
	for _, f := range known {
		if err := f.Apply(set); err != nil {
			return nil, err
		}
	}
	for {
		if err := set.Parse(args); err != nil {
			return nil, err
		}
		parsed := len(args) - set.NArg()
		if set.NArg() == 0 || parsed > 0 && args[parsed-1] == "--" {
			return append(others, set.Args()...), nil
		}
		others, args = append(others, set.Arg(0)), set.Args()[1:]
	}
}
