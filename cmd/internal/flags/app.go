package flags

import (
	"fmt"
	"strconv"
	"strings"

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

// NoArguments matters because parsing stops at the first one: the flags after it
// would be ignored.
func NoArguments(c *cli.Context) error {
	if c.Args().Present() {
		return fmt.Errorf("`%s` takes only flags, and %q is none", c.Command.HelpName, c.Args().First())
	}
	return nil
}

// Printable escapes whatever a terminal might act on.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if strconv.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// OneLine is Printable for a message, which may be several joined errors.
func OneLine(text string) string { return Printable(strings.ReplaceAll(text, "\n", "; ")) }
