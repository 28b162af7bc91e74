// Package mcp is the server behind `jaild mcp`. It gives a model sandboxed
// workspaces through tools of the Model Context Protocol, on stdin and stdout.
//
// A workspace is a named sandbox that keeps its files, background commands and notebooks between
// calls. The operator's [Options] settle its grants and limits before the first call. No
// argument of a tool can change them, or name a path on the host.
package mcp

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/jail/jail/cmd/jaild/internal/languages"
	"github.com/jail/jail/internal/toolcache"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

const (
	defaultIdle       = time.Hour
	defaultWorkspaces = 8
	maxCompilers      = 2
)

// Options are the operator's choices. The zero value is safe.
type Options struct {
	// Config is every workspace's. The zero value grants nothing.
	Config nsjail.Config
	// Cmd holds the Env, Dir and Limits of every run, and in In the files that a
	// workspace starts with. Its other fields must be zero.
	Cmd nsjail.Cmd
	// CompileLimits bound the compilers of run_code. Zero fields are the language's own.
	CompileLimits nsjail.Limits
	// Profile is a name or path, whose grants and limits apply where Config and Cmd
	// do not override them. Empty is none.
	Profile string
	// Languages are those that run_code accepts.
	Languages languages.Choice
	// Idle is how long an unused workspace is kept. Zero means an hour, and
	// [nsjail.Unlimited] for ever.
	Idle time.Duration
	// Workspaces is how many there may be at once. Zero means 8.
	Workspaces int
	// AllowApply lets the model write its changes in a copy-on-write grant to the host.
	AllowApply bool
	// PatchDir gets the changes that are left when the server ends. Empty means
	// jail/changes in $XDG_STATE_HOME.
	PatchDir string
	// Version is told to clients, and may be empty.
	Version string
}

type server struct {
	*setup
	workspaces   *workspaces
	runner       *runner.Runner
	compileSlots chan struct{} // holds a token for each compile under way
	fills        *toolcache.Background
	lastID       atomic.Int64 // of a background command, in any workspace
}

// Serve speaks on stdin and stdout until the client hangs up or ctx ends. It
// returns once nothing of the workspaces is left.
func Serve(ctx context.Context, options Options) error {
	setup, err := newSetup(options)
	if err != nil {
		return err
	}
	// Report a bad grant or limit to the operator at once, and not to the model in every call.
	if err := setup.checkStarts(ctx); err != nil {
		return err
	}
	s := &server{
		setup:        setup,
		runner:       runner.New(runner.Options{Config: setup.config, CompileLimits: options.CompileLimits, Cold: true}),
		compileSlots: make(chan struct{}, maxCompilers),
	}
	s.workspaces = newWorkspaces(s.open, options.Workspaces, options.Idle)
	stopFills := s.startFills(ctx)
	defer stopFills()
	closeAll := func() error { return errors.Join(s.runner.Close(), s.workspaces.close(s.saveChanges)) }
	// Run waits for the calls that are under way, so closing must end them first.
	defer context.AfterFunc(ctx, func() {
		if err := closeAll(); err != nil {
			slog.Error("cannot clean up", "error", err)
		}
	})()
	protocol := mcp.NewServer(&mcp.Implementation{Name: "jail", Version: options.Version},
		&mcp.ServerOptions{Instructions: s.instructions(), Capabilities: &mcp.ServerCapabilities{}})
	protocol.AddReceivingMiddleware(dropNullArguments, notifyProgress)
	if err = s.addTools(protocol); err == nil {
		err = protocol.Run(ctx, stdioTransport{})
	}
	if ctx.Err() != nil {
		err = nil
	}
	return errors.Join(err, closeAll())
}
