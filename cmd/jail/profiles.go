package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v2"

	"github.com/jail/jail/cmd/internal/flags"
	"github.com/jail/jail/internal/imagestore"
	"github.com/jail/jail/internal/jsonenc"
	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/nsjail"
)

func profilesCommand() *cli.Command {
	var asJSON bool
	var config nsjail.Config
	return &cli.Command{
		Name:      "profiles",
		Usage:     "list the languages and tools, or show what one grants",
		UsageText: "jail profiles [--json]\njail profiles show NAME|FILE",
		Flags: []cli.Flag{
			flags.Switch("", "json", "list one object a line", &asJSON),
			flags.Value("", "image", "look for the tools in an `IMAGE`", flags.Text(&config.Image)),
			flags.CgroupParent("", &config.CgroupParent),
		},
		Action: func(c *cli.Context) error {
			switch args := c.Args().Slice(); {
			case len(args) == 0:
				return listProfiles(config, asJSON)
			case slices.ContainsFunc(args, isHelp):
				cli.HelpPrinter(c.App.Writer, cli.CommandHelpTemplate, c.Command)
				return nil
			case len(args) == 2 && args[0] == "show" && !asJSON:
				return showProfile(args[1], config.Image)
			}
			return errors.New("write `jail profiles [--json]` or `jail profiles show NAME`")
		},
	}
}

type profileRow struct {
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Extensions  []string `json:"extensions,omitempty"`
	File        string   `json:"file,omitempty"`
	Installed   bool     `json:"installed"`
	Version     string   `json:"version,omitempty"`
	Error       string   `json:"error,omitempty"`
}

func listProfiles(config nsjail.Config, asJSON bool) error {
	if _, err := pinImage(config.Image); err != nil {
		return err
	}
	list, err := toolchain.List()
	ctx := interruptible()
	var rows []profileRow
	for i, installation := range toolchain.Survey(ctx, config, list) {
		rows = append(rows, newProfileRow(list[i], installation))
	}
	if ctx.Err() != nil {
		return exitStatusOf(ctx, canceled)
	}
	if asJSON {
		for _, row := range rows {
			err = errors.Join(err, jsonenc.Write(os.Stdout, row))
		}
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tVERSION\tFILES\tDESCRIPTION")
	for _, row := range rows {
		version := cmp.Or(row.Version, "-")
		if !row.Installed {
			version = "missing"
		} else if row.Error != "" {
			version = "unknown"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", flags.Printable(row.Name), version,
			flags.Printable(cmp.Or(strings.Join(row.Extensions, " "), "-")), flags.Printable(row.Description))
	}
	err = errors.Join(err, table.Flush())
	for _, row := range rows {
		if row.Error != "" {
			say("%s: %s", row.Name, row.Error)
		}
	}
	return err
}

func newProfileRow(p *toolchain.Profile, found toolchain.Installation) profileRow {
	row := profileRow{
		Name: p.Name, Description: p.Description, Extensions: p.Extensions, File: p.File,
		Installed: !errors.Is(found.Err, toolchain.ErrNotInstalled) && !errors.Is(found.Err, imagestore.ErrNotFound),
		Version:   found.Version,
	}
	if found.Err != nil {
		row.Error = found.Err.Error()
	}
	return row
}
