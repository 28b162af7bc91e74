// Package describe reads a program's commands and flags from its own definitions,
// for the man pages and the shell completions.
//
// No released binary links it. Built with the tag "describe", a program answers
// --help through [Print], and [Load] builds and asks it.
package describe

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// A Command is a program or one of its commands. A field that does not apply is empty.
type Command struct {
	Path                 []string // as it is typed, such as jail and run
	Version              string
	Summary, Description string
	Synopsis             string
	Flags                []Flag
	Commands             []Command
}

// Line is the command as it is typed.
func (c Command) Line() string { return strings.Join(c.Path, " ") }

// Name is the last word of the command.
func (c Command) Name() string { return c.Path[len(c.Path)-1] }

// All returns the command and all those beneath it.
func (c Command) All() []Command {
	all := []Command{c}
	for _, sub := range c.Commands {
		all = append(all, sub.All()...)
	}
	return all
}

// A Flag is one that help shows.
type Flag struct {
	Names    []string // with their dashes
	Value    string   // the placeholder, which is empty for a switch
	Usage    string   // with the placeholder in backquotes
	Category string   // empty if it has none
	Default  string   // empty if Usage gives it, or there is none
	Env      []string // the variables that set it; nil if none does
}

// Print replaces [cli.HelpPrinter], and writes a Command as JSON. It gives only the
// names of the subcommands, because a subcommand may not define its flags until it runs.
func Print(w io.Writer, _ string, data any) {
	var c Command
	from, ok := data.(*cli.Command)
	if !ok {
		app := data.(*cli.App)
		from = &cli.Command{Usage: app.Usage, UsageText: app.UsageText, Description: app.Description, Flags: app.Flags, Subcommands: app.Commands}
		c.Version = app.Version
	}
	c.Summary, c.Description, c.Synopsis = from.Usage, from.Description, from.UsageText
	for _, f := range from.VisibleFlags() {
		c.Flags = append(c.Flags, describeFlag(f))
	}
	for _, sub := range from.VisibleCommands() {
		if sub.Name == "help" {
			continue
		}
		for _, name := range sub.Names() {
			c.Commands = append(c.Commands, Command{Path: []string{name}})
		}
	}
	if err := json.NewEncoder(w).Encode(c); err != nil {
		panic(err)
	}
}

func describeFlag(from cli.Flag) Flag {
	doc := from.(cli.DocGenerationFlag)
	f := Flag{Usage: doc.GetUsage(), Category: from.(cli.CategorizableFlag).GetCategory(), Env: doc.GetEnvVars()}
	for _, name := range from.Names() {
		dashes := "--"
		if len(name) == 1 {
			dashes = "-"
		}
		f.Names = append(f.Names, dashes+name)
	}
	if doc.TakesValue() {
		f.Value, f.Default = "VALUE", doc.GetValue()
		if parts := strings.Split(f.Usage, "`"); len(parts) >= 3 {
			f.Value = parts[1]
		}
	}
	return f
}

// Load builds and describes cmd/name. The working directory must be the checkout.
func Load(name string) (Command, error) {
	tmp, err := os.MkdirTemp("", "describe")
	if err != nil {
		return Command{}, err
	}
	defer os.RemoveAll(tmp)
	binary := filepath.Join(tmp, name)
	// The flags of the released build, so that the build cache already holds most packages.
	build := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-tags", "urfave_cli_no_docs,describe", "-o", binary, "./cmd/"+name)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return Command{}, fmt.Errorf("build %s: %w\n%s", name, err, output)
	}
	return ask(binary, Command{Path: []string{name}})
}

// ask fills in a command, of which the path and the version are known, and its subcommands.
func ask(binary string, known Command) (c Command, err error) {
	output, err := exec.Command(binary, slices.Concat(known.Path[1:], []string{"--help"})...).Output()
	if err == nil {
		err = json.Unmarshal(output, &c)
	}
	if err != nil {
		return c, fmt.Errorf("describe %s: %w", known.Line(), err)
	}
	c.Path, c.Version = known.Path, cmp.Or(c.Version, known.Version)
	for i, sub := range c.Commands {
		c.Commands[i], err = ask(binary, Command{Path: slices.Concat(c.Path, sub.Path), Version: c.Version})
		if err != nil {
			return c, err
		}
	}
	if c.Commands != nil {
		c.Synopsis = cmp.Or(c.Synopsis, c.Line()+" COMMAND [flags]")
	}
	c.Synopsis = cmp.Or(c.Synopsis, c.Line()+" [flags]")
	return c, nil
}
