// Package mcp is the server behind `jaild mcp`. It gives a model sandboxed
// workspaces through tools of the Model Context Protocol, on stdin and stdout.
//
// A workspace is a named sandbox that keeps its files between calls. The operator's
// [Options] settle its grants and limits before the first call. No argument of a
// tool can change them, or name a path on the host.
package mcp

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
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
	// Version is told to clients, and may be empty.
	Version string
}

type server struct {
	*setup
	workspaces   *workspaces
	runner       *runner.Runner
	compileSlots chan struct{} // holds a token for each compile under way
	fills        *toolcache.Background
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
	closeAll := func() error { return errors.Join(s.runner.Close(), s.workspaces.close()) }
	// Run waits for the calls that are under way, so closing must end them first.
	defer context.AfterFunc(ctx, func() {
		if err := closeAll(); err != nil {
			slog.Error("cannot clean up", "error", err)
		}
	})()
	protocol := mcp.NewServer(&mcp.Implementation{Name: "jail", Version: options.Version},
		&mcp.ServerOptions{Instructions: s.instructions(), Capabilities: &mcp.ServerCapabilities{}})
	protocol.AddReceivingMiddleware(dropNullArguments)
	if err = s.addTools(protocol); err == nil {
		err = protocol.Run(ctx, stdioTransport{})
	}
	if ctx.Err() != nil {
		err = nil
	}
	return errors.Join(err, closeAll())
}

// addTools defines the tools. Clients' configurations and prompts depend on them:
// add tools and keys, and change none.
func (s *server) addTools(to *mcp.Server) error {
	running := &mcp.ToolAnnotations{OpenWorldHint: new(s.config.HostNetwork || len(s.config.AllowHosts) > 0)}
	changing := &mcp.ToolAnnotations{OpenWorldHint: new(false), IdempotentHint: true}
	err := errors.Join(
		addTool(to, s.runCommand, mcp.Tool{Name: "run_command", Annotations: running,
			Description: "Run a Bash command line in a sandboxed workspace. " + aboutRuns}),
		addTool(to, s.writeFile, mcp.Tool{Name: "write_file", Annotations: changing,
			Description: "Create or replace a file in a sandboxed workspace, with any folders that it needs."}),
		addTool(to, s.readFile, mcp.Tool{Name: "read_file", Annotations: &mcp.ToolAnnotations{OpenWorldHint: new(false), ReadOnlyHint: true},
			Description: "Read up to 20,000 bytes of a file in a sandboxed workspace. If there is more, call again with next_offset as the offset."}),
		addTool(to, s.reset, mcp.Tool{Name: "reset_workspace", Annotations: changing,
			Description: "Stop what runs in a workspace and discard its files. Folders of the host are left as they are."}),
	)
	if err != nil || len(s.languages) == 0 {
		return err
	}
	schema, err := schemaFor[codeInput]()
	if err != nil {
		return err
	}
	for _, name := range s.languageNames() {
		schema.Properties["language"].Enum = append(schema.Properties["language"].Enum, name)
	}
	return addTool(to, s.runCode, mcp.Tool{Name: "run_code", Annotations: running, InputSchema: schema,
		Description: "Run one source file in a sandboxed workspace, compiling it first if its language needs that. " + s.aboutImports() + aboutRuns})
}

const aboutRuns = "Files last between calls; processes, variables and the current folder do not. " +
	"The result has the status and the last 20,000 bytes of stdout and of stderr."

func addTool[In, Out any](to *mcp.Server, handle func(context.Context, In) (Out, error), tool mcp.Tool) (err error) {
	if tool.InputSchema == nil {
		tool.InputSchema, err = schemaFor[In]()
	}
	if err == nil {
		tool.OutputSchema, err = schemaFor[Out]()
	}
	if err != nil {
		return fmt.Errorf("describe %s: %w", tool.Name, err)
	}
	mcp.AddTool(to, &tool, func(ctx context.Context, _ *mcp.CallToolRequest, in In) (*mcp.CallToolResult, Out, error) {
		out, err := handle(ctx, in)
		if err != nil {
			err = errors.New(escapeControls([]byte(err.Error())))
		}
		return nil, out, err
	})
	return nil
}
