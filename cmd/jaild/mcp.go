package main

import (
	"os/signal"
	"slices"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/jail/jail/cmd/internal/flags"
	"github.com/jail/jail/cmd/internal/version"
	"github.com/jail/jail/cmd/jaild/internal/mcp"
	"github.com/jail/jail/internal/units"
)

func mcpCommand() *cli.Command {
	o := mcp.Options{Version: version.String()}
	const workspaces = "Workspaces"
	shared := slices.DeleteFunc(flags.Sandbox(&o.Config, &o.Cmd), func(f cli.Flag) bool {
		return slices.Contains([]string{"out", "out-optional", "rootfs"}, f.Names()[0])
	})
	return &cli.Command{
		Name:      "mcp",
		Usage:     "give an AI agent sandboxed workspaces, over MCP on stdin and stdout",
		UsageText: "jaild mcp [flags]",
		Description: "The flags fix what every workspace sees and what every run may use.\n" +
			"No tool call can widen that.",
		Flags: append(slices.Concat(shared, compilerFlags(workspaces, &o.CompileLimits)),
			flags.Profile(&o.Profile, "take grants and limits from the profile `NAME` or file"),
			flags.Value(workspaces, "lang", "offer the language `NAME` or file; repeatable (default: the built-in ones that are installed)", flags.Append(&o.Languages.Only)),
			flags.Value(workspaces, "add-lang", "offer the language `NAME` or file beside the others; repeatable", flags.Append(&o.Languages.Added)),
			flags.Value(workspaces, "idle", "discard a workspace that is unused for `TIME` (default: 1h)", flags.Parsed(&o.Idle, units.Duration)),
			flags.Value(workspaces, "workspaces", "`COUNT` of workspaces at once (default: 8)", flags.Parsed(&o.Workspaces, units.Count)),
			flags.Switch(workspaces, "allow-apply", "let the model write its changes in a --cow grant to the host", &o.AllowApply),
			flags.Value(workspaces, "save-changes", "at the end, save unapplied changes as a patch in `DIR` (default: ~/.local/state/jail/changes)", flags.Text(&o.PatchDir)),
		),
		Action: func(c *cli.Context) error {
			signal.Ignore(syscall.SIGPIPE) // a client that goes away must not skip the clean-up
			ctx, stop := signal.NotifyContext(c.Context, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			return mcp.Serve(ctx, o)
		},
	}
}
