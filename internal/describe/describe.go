// Package describe reads a program's commands and flags from its own definitions,
// for the man pages, the completions and the recorded surface.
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
	"strings"

	"github.com/urfave/cli/v2"
)

// A Command is a program or one of its commands. What it lacks is empty.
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

// Name is the last word of that.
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

// Print takes the place of [cli.HelpPrinter].
func Print(w io.Writer, _ string, data any) {
	app := data.(*cli.App)
	root := &cli.Command{
		Name: app.Name, Usage: app.Usage, UsageText: app.UsageText, Description: app.Description,
		Flags: app.Flags, Subcommands: app.Commands,
	}
	if err := json.NewEncoder(w).Encode(command(nil, root, app.Version)); err != nil {
		panic(err)
	}
}

func command(parent []string, from *cli.Command, version string) Command {
	c := Command{
		Path: append(parent[:len(parent):len(parent)], from.Name), Version: version,
		Summary: from.Usage, Description: from.Description, Synopsis: from.UsageText,
	}
	for _, f := range from.VisibleFlags() {
		c.Flags = append(c.Flags, flag(f))
	}
	if parent != nil && !from.HideHelp {
		c.Flags = append(c.Flags, flag(cli.HelpFlag)) // cli adds it only once the command runs
	}
	for _, sub := range from.VisibleCommands() {
		if sub.Name != "help" {
			c.Commands = append(c.Commands, command(c.Path, sub, version))
		}
	}
	if c.Commands != nil {
		c.Synopsis = cmp.Or(c.Synopsis, c.Line()+" COMMAND [flags]")
	}
	c.Synopsis = cmp.Or(c.Synopsis, c.Line()+" [flags]")
	return c
}

func flag(from cli.Flag) Flag {
	doc := from.(cli.DocGenerationFlag)
	f := Flag{Usage: doc.GetUsage(), Category: from.(cli.CategorizableFlag).GetCategory(), Env: doc.GetEnvVars()}
	for _, name := range from.Names() {
		f.Names = append(f.Names, "--"[:min(len(name), 2)]+name)
	}
	if doc.TakesValue() {
		f.Value, f.Default = "VALUE", doc.GetValue()
		if parts := strings.Split(f.Usage, "`"); len(parts) >= 3 {
			f.Value = parts[1]
		}
	}
	return f
}

// Load describes cmd/name of the module in dir.
func Load(dir, name string) (c Command, err error) {
	// The flags of the released build, so that its compiled packages are used again.
	cmd := exec.Command("go", "run", "-trimpath", "-buildvcs=false", "-tags", "urfave_cli_no_docs,describe", "./cmd/"+name, "--help")
	cmd.Dir, cmd.Stderr = dir, os.Stderr
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOARCH=")
	output, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(output, &c)
	}
	if err != nil {
		return c, fmt.Errorf("describe %s: %w", name, err)
	}
	return c, nil
}
