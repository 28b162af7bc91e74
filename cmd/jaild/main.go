// Command jaild runs the sandbox as a service: an HTTP server (serve), a worker for
// its queue (worker), and an MCP server for agents (mcp). This package holds only the
// flags and the signals; internal/httpapi and internal/mcp do the rest.
package main

import (
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/jail/jail/cmd/internal/flags"
	"github.com/jail/jail/internal/imagestore"
	"github.com/jail/jail/internal/timerslack"
)

// exitFailure is jail's status for its own failure or misuse.
const exitFailure = 125

func main() {
	timerslack.SlowMonitor()
	imagestore.PinImages()
	commands := []*cli.Command{serveCommand(), workerCommand(), mcpCommand()}
	for _, command := range commands {
		if command.Before == nil {
			command.Before = flags.NoArguments
		}
	}
	app := flags.App("jaild", "run untrusted programs for other programs", "`jaild --help` lists them", commands)
	if err := app.Run(os.Args); err != nil {
		fmt.Fprintln(os.Stderr, "jaild:", flags.OneLine(err.Error()))
		os.Exit(exitFailure)
	}
}
