package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/jail/jail/cmd/internal/flags"
	"github.com/jail/jail/cmd/jail/internal/doctor"
	"github.com/jail/jail/internal/jsonenc"
)

func doctorCommand() *cli.Command {
	var parent string
	var asJSON bool
	return &cli.Command{
		Name:   "doctor",
		Usage:  "try each step of a run on this host, and say how to fix what fails",
		Flags:  []cli.Flag{flags.CgroupParent("", &parent), flags.Switch("", "json", "print one object", &asJSON)},
		Before: flags.NoArguments,
		Action: func(c *cli.Context) error {
			report := doctor.Examine(c.Context, parent)
			if !asJSON {
				printChecklist(report)
			} else if err := jsonenc.Write(os.Stdout, report); err != nil {
				return err
			}
			if !report.OK {
				return exitStatus(1)
			}
			return nil
		},
	}
}

func printChecklist(report doctor.Report) {
	for _, check := range report.Checks {
		fmt.Printf("%-5s %-16s %s\n", check.Status, check.Name, flags.Printable(check.Detail))
		if check.Fix != "" {
			fmt.Println("      fix:")
		}
		// Not indented, so that it can be pasted as it stands.
		for line := range strings.Lines(check.Fix) {
			fmt.Println(flags.Printable(strings.TrimSuffix(line, "\n")))
		}
	}
	if report.OK {
		fmt.Println("\n`jail run` works on this host.")
	} else {
		fmt.Println("\n`jail run` fails on this host until the failures above are fixed.")
	}
}
