// Command jaild offers the sandbox as a service.
package main

import (
	"fmt"
	"os"
	"runtime/debug"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"
)

// exitFailure is jail's status for its own failure or misuse.
const exitFailure = 125

func main() {
	if err := newApp().Run(os.Args); err != nil {
		fmt.Fprintln(os.Stderr, "jaild:", oneLine(err.Error()))
		os.Exit(exitFailure)
	}
}

func newApp() *cli.App {
	commands := []*cli.Command{serveCommand(), workerCommand(), mcpCommand()}
	for _, command := range commands {
		command.HideHelpCommand = true
		command.OnUsageError = usageError
		if command.Before == nil {
			command.Before = noArguments
		}
	}
	return &cli.App{
		Name:                      "jaild",
		Usage:                     "run untrusted programs for other programs",
		Version:                   version(),
		Commands:                  commands,
		DisableSliceFlagSeparator: true,
		OnUsageError:              usageError,
		ExitErrHandler:            func(*cli.Context, error) {},
		Action: func(c *cli.Context) error {
			if !c.Args().Present() {
				return cli.ShowAppHelp(c)
			}
			return fmt.Errorf("there is no command %q: `jaild --help` lists them", c.Args().First())
		},
	}
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "(unknown)"
}

// noArguments matters because parsing stops at the first one: the flags after it
// would be ignored.
func noArguments(c *cli.Context) error {
	if c.Args().Present() {
		return fmt.Errorf("`%s` takes only flags, and %q is none", c.Command.HelpName, c.Args().First())
	}
	return nil
}

func usageError(c *cli.Context, err error, _ bool) error {
	// The flag package spells every flag with one dash.
	text := strings.NewReplacer("for flag -", "for --", ": -", ": --").Replace(err.Error())
	return fmt.Errorf("%s (see `%s --help`)", text, c.Command.HelpName)
}

// oneLine escapes whatever a terminal might act on.
func oneLine(text string) string {
	var out strings.Builder
	for _, r := range strings.ReplaceAll(text, "\n", "; ") {
		if strconv.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}
