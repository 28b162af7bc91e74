package flags

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
	"github.com/xrash/smetrics"
)

// UsageError rewords an error of the flag package. Those errors have no types, so
// only their text tells them apart.
func UsageError(c *cli.Context, err error, _ bool) error {
	if name, unknown := strings.CutPrefix(err.Error(), "flag provided but not defined: -"); unknown {
		var known []string
		for _, f := range c.Command.Flags {
			known = append(known, f.Names()[0])
		}
		meant := ourNameFor(name)
		if !slices.Contains(known, meant) {
			meant = nearest(name, known)
		}
		if meant != "" {
			meant = " did you mean " + dashed(meant) + "?"
		}
		return fmt.Errorf("there is no flag %s:%s `%s --help` lists them", dashed(name), meant, c.Command.HelpName)
	}
	// The flag package spells every flag with one dash.
	text := strings.NewReplacer("for flag -", "for --", ": -", ": --").Replace(err.Error())
	return fmt.Errorf("%s (see `%s --help`)", text, c.Command.HelpName)
}

func dashed(name string) string {
	if len(name) == 1 {
		return "-" + name
	}
	return "--" + name
}

// ourNameFor returns our name for a flag that other tools call name, or "".
func ourNameFor(name string) string {
	switch strings.ReplaceAll(name, "_", "-") {
	case "time", "time-limit", "timelimit":
		return "cpu-time"
	case "wall-time":
		return "timeout"
	case "port", "host", "address", "bind":
		return "listen"
	case "v", "volume", "mount":
		return "rw"
	case "e":
		return "env"
	case "m":
		return "memory"
	case "w", "cwd", "chdir":
		return "workdir"
	}
	return ""
}

// nearest returns the known name of which name looks like a misspelling, or "".
func nearest(name string, known []string) (best string) {
	name = strings.ToLower(name[:min(len(name), 80)])
	threshold := 0.82
	for _, candidate := range known {
		similarity := smetrics.JaroWinkler(name, candidate, 0.7, 4)
		if slices.Equal(slices.Sorted(slices.Values([]byte(name))), slices.Sorted(slices.Values([]byte(candidate)))) {
			similarity = 1 // the measure misses swapped letters in a short word
		}
		if similarity > threshold {
			best, threshold = candidate, similarity
		}
	}
	return best
}

func unknownCommand(c *cli.Context, hint string) error {
	name := c.Args().First()
	var known []string
	for _, command := range c.App.Commands {
		known = append(known, command.Name)
	}
	switch meant := nearest(name, known); {
	case name == "version":
		hint = "did you mean `" + c.App.Name + " --version`?"
	case name == "serve" || name == "worker" || name == "mcp":
		hint = "did you mean `jaild " + name + "`?"
	case meant != "":
		hint = "did you mean `" + c.App.Name + " " + meant + "`?"
	}
	return fmt.Errorf("there is no command %q: %s", name, hint)
}
