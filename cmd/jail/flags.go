package main

import (
	"github.com/urfave/cli/v2"

	"github.com/jail/jail/cmd/internal/flags"
	"github.com/jail/jail/nsjail"
)

// options holds what the flags of a run say. A flag that is not given leaves
// its zero value, which is the library's default.
type options struct {
	config  nsjail.Config
	cmd     nsjail.Cmd
	tty     bool
	json    bool
	report  string
	profile string
}

func (o *options) flags() []cli.Flag {
	const output = "Output"
	return append(flags.Sandbox(&o.config, &o.cmd),
		flags.Switch(output, "json", "capture the output and print one result object", &o.json),
		flags.Value(output, "report", "write the result object to `FILE`", flags.Text(&o.report)),
		flags.Switch(output, "tty", "give the program a terminal of its own", &o.tty),
	)
}

func (o *options) profileFlag() cli.Flag {
	return flags.Profile(&o.profile, "take grants, limits and any command from the profile `NAME` or file")
}
