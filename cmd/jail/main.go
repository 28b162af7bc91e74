// Command jail runs untrusted programs in a sandbox.
package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/jail/jail/cmd/internal/flags"
	_ "github.com/jail/jail/cmd/jail/internal/headstart" // starts the init early
	"github.com/jail/jail/internal/imagestore"
	"github.com/jail/jail/internal/sandbox/launch"
	"github.com/jail/jail/internal/sandbox/transfer"
	"github.com/jail/jail/internal/timerslack"
	"github.com/jail/jail/nsjail"
)

// Exit statuses of jail's own, as the shell and env(1) use them.
const (
	exitFailure       = 125
	exitNotExecutable = 126
	exitNotFound      = 127
)

// An exitStatus ends jail with no further message.
type exitStatus int

func (s exitStatus) Error() string { return "exit status " + strconv.Itoa(int(s)) }

func main() {
	timerslack.SlowMonitor()
	imagestore.PinImages()
	status := statusOf(appFor(os.Args[1:]).Run(os.Args))
	launch.DropSpare()
	os.Exit(status)
}

func newApp() *cli.App {
	commands := []*cli.Command{
		runCommand(), execCommand(), profilesCommand(), callCommand(), judgeCommand(),
		doctorCommand(), psCommand(), killCommand(), pruneCommand(), cacheCommand(), imageCommand(),
	}
	return flags.App("jail", "run untrusted programs in a sandbox; jaild does so over HTTP and MCP",
		"`jail run -- PROGRAM` runs a program, and `jail --help` lists the rest", commands)
}

// appFor returns newApp, or for `jail run` an app with only that command. urfave/cli writes the
// help of every flag of every command as it sets up, which would slow down a cold run.
func appFor(args []string) *cli.App {
	if len(args) == 0 || args[0] != "run" || slices.ContainsFunc(args, isHelp) {
		return newApp()
	}
	run := runCommand()
	app := flags.App("jail", "", "", []*cli.Command{run})
	app.Commands = nil
	app.Setup()
	run.HelpName = app.HelpName + " run"
	app.Commands = append(app.Commands, run)
	return app
}

func isHelp(arg string) bool {
	name, _, _ := strings.Cut(arg, "=")
	return slices.Contains([]string{"-h", "--h", "-help", "--help"}, name)
}

// statusOf prints an error with its fix, and returns the exit status for it.
func statusOf(err error) int {
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	text := err.Error()
	if errors.Is(err, nsjail.ErrSensitive) && commandTakes("allow-sensitive") {
		text += "; grant a part of it, or add --allow-sensitive"
	} else if errors.Is(err, syscall.ENOSPC) && errors.Is(err, transfer.ErrIn) && commandTakes("disk") {
		text += "; raise it with --disk"
	} else if host, ok := errors.AsType[*nsjail.HostError](err); ok && host.Guard == "cgroup" && host.Fix != "" && commandTakes("best-effort") {
		text = "cgroup: " + host.Err.Error() + "; --best-effort runs without; to fix it: " + host.Fix
	}
	say("%s", text)
	switch {
	case errors.Is(err, nsjail.ErrNotFound):
		return exitNotFound
	case errors.Is(err, nsjail.ErrNotExecutable):
		return exitNotExecutable
	}
	return exitFailure
}

// commandTakes reports whether the command that was run has a flag, so that a hint may name it.
func commandTakes(flag string) bool {
	return slices.ContainsFunc(newApp().Commands, func(c *cli.Command) bool {
		return c.Name == os.Args[1] && slices.ContainsFunc(c.Flags, func(f cli.Flag) bool { return f.Names()[0] == flag })
	})
}

// say writes one line to stderr.
func say(format string, args ...any) {
	writeStderr("jail: "+flags.OneLine(fmt.Sprintf(format, args...))+"\n", 2*time.Second)
}

// writeStderr gives up after timeout, because a reader that has stopped may be the
// very reason why the run ended.
func writeStderr(text string, timeout time.Duration) {
	written := make(chan struct{})
	go func() {
		fmt.Fprint(os.Stderr, text)
		close(written)
	}()
	select {
	case <-written:
	case <-time.After(timeout):
	}
}
