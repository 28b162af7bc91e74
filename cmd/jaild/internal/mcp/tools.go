package mcp

import (
	"context"
	"errors"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/jail/jail/internal/jsonenc"
)

const (
	aboutRuns = "Files last between calls; processes, variables and the current folder do not. " +
		"The result has the status and the last 20,000 bytes of stdout and of stderr."
	aboutStopping = " This stops all commands and notebooks of the workspace."
)

// addTools defines the tools. Clients' configurations and prompts depend on them:
// add tools and keys, and change none.
func (s *server) addTools(to *mcp.Server) error {
	running := &mcp.ToolAnnotations{OpenWorldHint: new(s.config.HostNetwork || len(s.config.AllowHosts) > 0)}
	changing := &mcp.ToolAnnotations{OpenWorldHint: new(false), IdempotentHint: true}
	reading := &mcp.ToolAnnotations{OpenWorldHint: new(false), ReadOnlyHint: true}
	errs := []error{
		addTool(to, s.runCommand, mcp.Tool{Name: "run_command", Annotations: running,
			Description: "Run a Bash command line in a sandboxed workspace. " + aboutRuns + " For a server or a long task, use start_command."}),
		addTool(to, s.startCommand, mcp.Tool{Name: "start_command", Annotations: running,
			Description: "Start a Bash command line that keeps running in a sandboxed workspace, with no time limit: a server, a watcher or a long build. " +
				"Other calls reach its ports on localhost. The result has its id and its first output."}),
		addTool(to, s.readCommand, mcp.Tool{Name: "read_command", Annotations: running,
			Description: "Get the status and the new output of a command from start_command, optionally after sending it input or waiting."}),
		addTool(to, s.stopCommand, mcp.Tool{Name: "stop_command", Annotations: &mcp.ToolAnnotations{OpenWorldHint: new(false)},
			Description: "Stop a command from start_command, with all that it started, and get its last output."}),
		addTool(to, s.writeFile, mcp.Tool{Name: "write_file", Annotations: changing,
			Description: "Create or replace a file in a sandboxed workspace, with any folders that it needs."}),
		addTool(to, s.editFile, mcp.Tool{Name: "edit_file", Annotations: &mcp.ToolAnnotations{OpenWorldHint: new(false)},
			Description: "Replace a piece of text in a file of a sandboxed workspace."}),
		addTool(to, s.readFile, mcp.Tool{Name: "read_file", Annotations: reading,
			Description: "Read up to 20,000 bytes of a file in a sandboxed workspace. If there is more, call again with next_offset as the offset. " +
				"To look at a PNG, JPEG or GIF file, always set as_picture."}),
		addTool(to, s.listFiles, mcp.Tool{Name: "list_files", Annotations: reading,
			Description: "List a folder of a sandboxed workspace, and those beneath it, apart from .git, node_modules and the like."}),
		addTool(to, s.reset, mcp.Tool{Name: "reset_workspace", Annotations: changing,
			Description: "Stop what runs in a workspace and discard its files. Folders of the host are left as they are."}),
	}
	if names := s.languageNames(); len(names) > 0 {
		errs = append(errs, addTool(to, s.runCode, mcp.Tool{Name: "run_code", Annotations: running,
			Description: "Run one source file in a sandboxed workspace, compiling it first if its language needs that. " + s.aboutImports() + aboutRuns}, names...))
	}
	if names := s.notebookLanguages(); len(names) > 0 {
		errs = append(errs, addTool(to, s.runCell, mcp.Tool{Name: "run_cell", Annotations: running,
			Description: "Run code as a notebook's cell in a sandboxed workspace. Variables and imports last between calls, also through an exception or " +
				"a time-out. The last expression is the result, and await works at the top level. matplotlib figures and PIL images come back as pictures."}, names...))
	}
	if s.copyOnWriteGrants() > 0 {
		errs = append(errs,
			addTool(to, s.listChanges, mcp.Tool{Name: "list_changes", Annotations: reading,
				Description: "Show how the workspace's copy-on-write folder differs from the user's own: the paths, and a diff."}),
			addTool(to, s.discardChanges, mcp.Tool{Name: "discard_changes", Annotations: changing,
				Description: "Drop all changes to the copy-on-write folder, so that it shows the user's own again." + aboutStopping}))
	}
	if s.allowApply {
		errs = append(errs, addTool(to, s.applyChanges, mcp.Tool{Name: "apply_changes", Annotations: changing,
			Description: "Write all changes in the copy-on-write folder to the user's own. Check them with list_changes first." + aboutStopping}))
	}
	return errors.Join(errs...)
}

// addTool takes the values of the argument "language", if the tool has that.
func addTool[In, Out any](to *mcp.Server, handle func(context.Context, In) (Out, error), tool mcp.Tool, languages ...string) error {
	input, inputErr := schemaFor[In]()
	output, outputErr := schemaFor[Out]()
	if err := errors.Join(inputErr, outputErr); err != nil {
		return fmt.Errorf("describe %s: %w", tool.Name, err)
	}
	for _, name := range languages {
		input.Properties["language"].Enum = append(input.Properties["language"].Enum, name)
	}
	tool.InputSchema, tool.OutputSchema = input, output
	mcp.AddTool(to, &tool, func(ctx context.Context, _ *mcp.CallToolRequest, in In) (*mcp.CallToolResult, Out, error) {
		out, err := handle(ctx, in)
		if err != nil {
			return nil, out, errors.New(escapeControls([]byte(err.Error())))
		}
		// The SDK's own text would spell <, > and & as escapes, which makes code hard to read.
		text, err := jsonenc.Marshal(out)
		content := []mcp.Content{&mcp.TextContent{Text: string(text)}}
		if shown, ok := any(out).(interface{ pictures() []mcp.Content }); ok {
			content = append(content, shown.pictures()...)
		}
		return &mcp.CallToolResult{Content: content}, out, err
	})
	return nil
}
