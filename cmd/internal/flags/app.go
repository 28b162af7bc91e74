package flags

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/jail/jail/cmd/internal/version"
)

// App returns a program that prints nothing but help by itself, and leaves every
// error and the exit to its caller. The hint follows an unknown command.
func App(name, usage, hint string, commands []*cli.Command) *cli.App {
	for _, command := range commands {
		command.HideHelpCommand = true // or `jail run -- help` would not run it
		command.OnUsageError = UsageError
	}
	return &cli.App{
		Name:                      name,
		Usage:                     usage,
		Version:                   version.String(),
		Commands:                  commands,
		DisableSliceFlagSeparator: true,
		OnUsageError:              UsageError,
		ExitErrHandler:            func(*cli.Context, error) {},
		Action: func(c *cli.Context) error {
			if !c.Args().Present() {
				return cli.ShowAppHelp(c)
			}
			return unknownCommand(c, hint)
		},
	}
}

// NoArguments refuses any argument that is not a flag. Parsing stops at the first
// such, so the flags after it would be ignored.
func NoArguments(c *cli.Context) error {
	if c.Args().Present() {
		return fmt.Errorf("`%s` takes only flags, and %q is none", c.Command.HelpName, c.Args().First())
	}
	return nil
}
