package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/jail/jail/cgroup"
	"github.com/jail/jail/cmd/internal/flags"
	"github.com/jail/jail/cmd/jail/internal/runs"
	"github.com/jail/jail/internal/jsonenc"
	"github.com/jail/jail/internal/units"
)

const labelUsage = "only runs with the label `KEY=VALUE`"

func psCommand() *cli.Command {
	var labels map[string]string
	var asJSON bool
	return &cli.Command{
		Name:   "ps",
		Usage:  "list live runs",
		Flags:  []cli.Flag{flags.Label("", labelUsage, &labels), flags.Switch("", "json", "print one object a line", &asJSON)},
		Before: flags.NoArguments,
		Action: func(*cli.Context) error {
			list, err := runs.List(labels)
			if err != nil {
				return err
			} else if asJSON {
				return printRunObjects(list)
			}
			return printRunTable(list)
		},
	}
}

func printRunObjects(list []runs.Run) error {
	type object struct {
		ID          int               `json:"id"`
		Command     []string          `json:"command"`
		Labels      map[string]string `json:"labels"`
		WallTimeMS  int64             `json:"wall_time_ms"`
		CPUTimeMS   int64             `json:"cpu_time_ms"`
		MemoryBytes int64             `json:"memory_bytes"`
	}
	for _, r := range list {
		if err := jsonenc.Write(os.Stdout, object{r.ID, r.Command, r.Labels, r.Age.Milliseconds(), r.CPUTime.Milliseconds(), r.Memory}); err != nil {
			return err
		}
	}
	return nil
}

func printRunTable(list []runs.Run) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tAGE\tCPU\tMEMORY\tLABELS\tCOMMAND")
	for _, r := range list {
		fmt.Fprintf(table, "%d\t%v\t%v\t%s\t%s\t%.80s\n", r.ID, r.Age.Round(100*time.Millisecond), r.CPUTime.Round(time.Millisecond),
			units.FormatSize(r.Memory), cmp.Or(flags.Printable(strings.Join(labelPairs(r.Labels), ",")), "-"), flags.Printable(strings.Join(r.Command, " ")))
	}
	return table.Flush()
}

func labelPairs(labels map[string]string) (list []string) {
	for key, value := range labels {
		list = append(list, key+"="+value)
	}
	slices.Sort(list)
	return list
}

func killCommand() *cli.Command {
	var labels map[string]string
	return &cli.Command{
		Name:      "kill",
		Usage:     "cancel live runs, and print their ids",
		UsageText: "jail kill ID...\njail kill --label KEY=VALUE",
		Flags:     []cli.Flag{flags.Label("", labelUsage, &labels)},
		Action:    func(c *cli.Context) error { return kill(c.Args().Slice(), labels) },
	}
}

func kill(ids []string, labels map[string]string) error {
	if len(ids) == 0 && len(labels) == 0 {
		return errors.New("name the runs to cancel, by the ids that `jail ps` shows or with --label")
	}
	list, err := runs.List(labels)
	if err != nil {
		return err
	}
	chosen, err := runs.WithIDs(list, ids)
	for _, r := range chosen {
		if failed := r.Cancel(); failed != nil {
			err = errors.Join(err, fmt.Errorf("cancel run %d: %w", r.ID, failed))
		} else {
			fmt.Println(r.ID)
		}
	}
	return err
}

func pruneCommand() *cli.Command {
	var labels map[string]string
	parent := os.Getenv("JAIL_CGROUP_PARENT")
	return &cli.Command{
		Name:  "prune",
		Usage: "remove the cgroups that killed jail processes have left, and print them",
		Flags: []cli.Flag{
			flags.Label("", labelUsage, &labels),
			flags.Value("", "cgroup-parent", "look only beneath the cgroup `PATH` (default: $JAIL_CGROUP_PARENT, or everywhere)", flags.Text(&parent)),
		},
		Before: flags.NoArguments,
		Action: func(*cli.Context) error {
			removed, err := cgroup.Prune(parent, labelPairs(labels)...)
			for _, dir := range removed {
				fmt.Println(flags.Printable(dir))
			}
			return err
		},
	}
}
