package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/tabwriter"

	"github.com/urfave/cli/v2"

	"github.com/jail/jail/internal/units"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/profiles"
	"github.com/jail/jail/seccomp"
)

// adopt puts a profile beneath what the flags say.
func (o *options) adopt(profile *profiles.Profile) error {
	found, err := profile.Resolve()
	if err != nil {
		return err
	} else if o.config.RootFS != "" && len(found.Tools) > 0 {
		return fmt.Errorf("the programs of the profile %s are the host's: drop --rootfs", profile.Name)
	}
	o.config, o.cmd = found.Command.Config(o.config), found.Command.Cmd(o.cmd, profiles.Inputs{})
	return nil
}

func profilesCommand() *cli.Command {
	var asJSON bool
	var config nsjail.Config
	return &cli.Command{
		Name:      "profiles",
		Usage:     "list the languages and tools, or show what one grants",
		UsageText: "jail profiles [--json]\njail profiles show NAME|FILE",
		Flags: []cli.Flag{
			switchFlag("", "json", "list one object a line", &asJSON),
			cgroupParentFlag("", &config.CgroupParent),
		},
		Action: func(c *cli.Context) error {
			switch args := c.Args().Slice(); {
			case len(args) == 0:
				return listProfiles(config, asJSON)
			case len(args) == 2 && args[0] == "show" && !asJSON:
				return showProfile(args[1])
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
	list, broken := profiles.List()
	ctx := interruptible()
	rows := make([]profileRow, len(list))
	turns := make(chan struct{}, runtime.NumCPU())
	var group sync.WaitGroup
	for i, profile := range list {
		turns <- struct{}{}
		group.Go(func() {
			rows[i] = examine(ctx, config, profile)
			<-turns
		})
	}
	group.Wait()
	if ctx.Err() != nil {
		return exitStatusOf(ctx, canceled)
	}
	if asJSON {
		for _, row := range rows {
			broken = errors.Join(broken, writeJSON(os.Stdout, row))
		}
		return broken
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
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", printable(row.Name), version,
			printable(cmp.Or(strings.Join(row.Extensions, " "), "-")), printable(row.Description))
	}
	broken = errors.Join(broken, table.Flush())
	for _, row := range rows {
		if row.Error != "" {
			say("%s: %s", row.Name, row.Error)
		}
	}
	return broken
}

func examine(ctx context.Context, config nsjail.Config, profile *profiles.Profile) profileRow {
	row := profileRow{Name: profile.Name, Description: profile.Description, Extensions: profile.Extensions, File: profile.File}
	found, err := profile.Resolve()
	if row.Installed = !errors.Is(err, profiles.ErrNotInstalled); err == nil {
		row.Version, err = found.Version(ctx, config)
	}
	if err != nil {
		row.Error = err.Error()
	}
	return row
}

func showProfile(name string) error {
	profile, err := profiles.Load(name)
	if err != nil {
		return err
	}
	found, err := profile.Resolve()
	if err != nil {
		return err
	}
	var out strings.Builder
	showLine(&out, "profile", profile.Name+" ("+cmp.Or(profile.File, "built in")+")")
	showLine(&out, "about", profile.Description)
	showLine(&out, "files", strings.Join(profile.Extensions, " "))
	showLine(&out, "always", "the host's system folders read-only; empty /box, /tmp and /dev/shm")

	out.WriteString("\nThe program\n")
	showLine(&out, "command", commandOf(found.Command))
	showLine(&out, "source", commandOf(found.Run))
	showStep(&out, found.Command, profile.PassEnv)
	if found.Compile != nil {
		out.WriteString("\nThe compiler\n")
		showLine(&out, "command", commandOf(found.Compile))
		if found.Fill != nil {
			showLine(&out, "read", "$XDG_CACHE_HOME/jail/compile/"+found.CacheKey+"/layers at /cache")
		}
		showStep(&out, found.Compile, nil)
	}
	_, err = io.WriteString(os.Stdout, out.String())
	return err
}

func showLine(out *strings.Builder, label, value string) {
	if value != "" {
		fmt.Fprintf(out, "  %-8s %s\n", label, printable(value))
	}
}

func commandOf(step *profiles.Step) string {
	if step == nil {
		return ""
	}
	args := step.Cmd(nsjail.Cmd{}, profiles.Inputs{Entry: "FILE", Stem: "STEM", Sources: []string{"FILE..."}}).Args
	for i, arg := range args {
		if arg == "" || strings.ContainsAny(arg, " \t\n\"") {
			args[i] = strconv.Quote(arg)
		}
	}
	return strings.Join(args, " ")
}

func showStep(out *strings.Builder, step *profiles.Step, passed []string) {
	config, cmd := step.Config(nsjail.Config{}), step.Cmd(nsjail.Cmd{}, profiles.Inputs{})
	for _, b := range config.Binds {
		access, where := "read", b.Source
		if b.Writable {
			access = "write"
		}
		if b.Target != "" {
			where += " at " + b.Target
		}
		showLine(out, access, where)
	}
	for _, t := range config.Tmpfs {
		showLine(out, "tmpfs", t.Target+", "+units.FormatSize(cmp.Or(t.Size, 64<<20)))
	}
	showLine(out, "hosts", cmp.Or(strings.Join(config.AllowHosts, " "), "none"))
	for _, entry := range cmd.Env {
		// The host's values may be secrets.
		if name, _, _ := strings.Cut(entry, "="); !slices.Contains(passed, name) {
			showLine(out, "env", entry)
		}
	}
	for _, name := range passed {
		showLine(out, "env", name+", from the host")
	}
	switch config.Seccomp {
	case seccomp.Strict():
		showLine(out, "seccomp", "strict")
	case (seccomp.Filter{}):
		showLine(out, "seccomp", "default")
	default:
		showLine(out, "seccomp", "the policy file that the profile names")
	}
	l := cmd.Limits.WithDefaults()
	limits := []string{
		"timeout " + limitText(l.WallTime), "cpu_time " + limitText(l.CPUTime), "memory " + units.FormatSize(l.Memory),
		"disk " + units.FormatSize(cmp.Or(config.Disk, 256<<20)), "output " + units.FormatSize(l.Output),
		"cpus " + limitText(l.CPUs), "pids " + limitText(l.Pids),
	}
	if l.Stack != 0 {
		limits = append(limits, "stack "+units.FormatSize(l.Stack))
	}
	if l.OpenFiles != 0 {
		limits = append(limits, "open_files "+limitText(l.OpenFiles))
	}
	showLine(out, "limits", strings.Join(limits, ", "))
}

func limitText[T ~int | ~int64 | ~float64](limit T) string {
	if limit == nsjail.Unlimited {
		return "unlimited"
	}
	return fmt.Sprint(limit)
}
