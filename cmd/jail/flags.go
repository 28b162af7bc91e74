package main

import (
	"github.com/urfave/cli/v2"

	"github.com/jail/jail/internal/flags"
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
		switchFlag(output, "json", "capture the output and print one result object", &o.json),
		valueFlag(output, "report", "write the result object to `FILE`", text(&o.report)),
		switchFlag(output, "tty", "give the program a terminal of its own", &o.tty),
	)
}

// Short names, for the commands' tables of flags.
var (
	valueFlag, switchFlag       = flags.Value, flags.Switch
	labelFlag, cgroupParentFlag = flags.Label, flags.CgroupParent
	text, memorySize            = flags.Text, flags.MemorySize
	exists, isDir               = flags.Exists, flags.IsDir
	noArguments, usageError     = flags.NoArguments, flags.UsageError
	printable                   = flags.Printable
)

func parsed[T any](to *T, parse func(string) (T, error)) flags.Setter { return flags.Parsed(to, parse) }

func (o *options) profileFlag() cli.Flag {
	return flags.Profile(&o.profile, "take grants, limits and any command from the profile `NAME` or file")
}
