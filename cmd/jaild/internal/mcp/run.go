package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

const (
	shell = "bash"
	// The code is saved in /box, where it finds the workspace's modules, under a name
	// that is unlikely to replace one of them.
	snippetName = "jail_snippet"
	// The kernel's bound on one argument, less its NUL.
	maxCommand = 128<<10 - 1
)

type runInput struct {
	Stdin     string `json:"stdin,omitempty" jsonschema:"the program's input"`
	TimeoutMS int64  `json:"timeout_ms,omitempty" jsonschema:"a wall time limit below the server's own"`
	workspaceInput
}

type commandInput struct {
	Command string `json:"command" jsonschema:"one or more lines for Bash"`
	runInput
}

type codeInput struct {
	Language string   `json:"language"`
	Code     string   `json:"code" jsonschema:"a whole program; only what it prints comes back"`
	Args     []string `json:"args,omitempty" jsonschema:"the program's arguments"`
	runInput
}

// A runOutput is the result object, with the ends of the streams.
type runOutput struct {
	nsjail.Report
	StdoutOmitted int64  `json:"stdout_omitted_bytes,omitempty" jsonschema:"how much came before what stdout holds"`
	StderrOmitted int64  `json:"stderr_omitted_bytes,omitempty" jsonschema:"how much came before what stderr holds"`
	CompileOutput string `json:"compile_output,omitempty"`
	workspaceOutput
}

func (s *server) runCommand(ctx context.Context, in commandInput) (runOutput, error) {
	if len(in.Command) > maxCommand {
		return runOutput{}, errors.New("a command must be shorter than 128 KiB: put it in a file with write_file")
	}
	cmd := s.cmd
	cmd.Args = []string{shell, "-c", "--"}
	return s.run(ctx, cmd, []string{in.Command}, in.runInput)
}

func (s *server) runCode(ctx context.Context, in codeInput) (runOutput, error) {
	// The runner never gets the caller's own text, which it could take for a profile's path.
	language := s.languages[in.Language]
	if language == nil {
		return runOutput{}, fmt.Errorf("the languages are %s", strings.Join(s.languageNames(), ", "))
	}
	program, err := s.compile(ctx, runner.Source{
		Language:   cmp.Or(language.File, language.Name),
		Files:      []nsjail.File{{Name: snippetName + language.Extensions[0], Data: []byte(in.Code)}},
		LiveOutput: true,
	})
	if failure, ok := errors.AsType[*runner.CompileError](err); ok {
		return runOutput{Report: failure.AsResult().Report(), CompileOutput: abridged(failure.Output)}, nil
	} else if err != nil {
		return runOutput{}, err
	}
	_, cmd := program.Command(s.cmd)
	cmd.Env = s.withImports(language, cmd.Env)
	out, err := s.run(ctx, cmd, in.Args, in.runInput)
	out.CompileOutput = abridged(program.CompileOutput())
	return out, err
}

func (s *server) compile(ctx context.Context, source runner.Source) (*runner.Program, error) {
	select {
	case s.compileSlots <- struct{}{}:
		defer func() { <-s.compileSlots }()
		return s.runner.Compile(s.fills.Attach(ctx), source)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// run runs cmd in a workspace, with the model's args after its own.
func (s *server) run(ctx context.Context, cmd nsjail.Cmd, args []string, in runInput) (out runOutput, err error) {
	longest := cmd.Limits.WithDefaults().WallTime
	if longest < 0 {
		longest = math.MaxInt64 / 2
	}
	if in.TimeoutMS < 0 || in.TimeoutMS > longest.Milliseconds() {
		return out, fmt.Errorf("timeout_ms must be from 1 to %d, which is this server's limit", longest.Milliseconds())
	}
	cmd.Limits.WallTime = cmp.Or(time.Duration(in.TimeoutMS)*time.Millisecond, cmd.Limits.WallTime)
	var stdout, stderr tail
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(in.Stdin), &stdout, &stderr
	var result nsjail.Result
	out.workspaceOutput, err = s.workspaces.use(ctx, in.workspaceInput, func(w *workspace) (err error) {
		if err := s.removeDeadLinks(ctx, w); err != nil {
			return err
		}
		cmd.Args = slices.Concat(w.withoutLostCaches(cmd.Args), args)
		cmd.Env = w.withoutLostCaches(cmd.Env)
		result, err = w.Run(ctx, cmd)
		return err
	})
	if err != nil {
		return out, err
	}
	result.Stdout, out.StdoutOmitted = stdout.end()
	result.Stderr, out.StderrOmitted = stderr.end()
	out.Report = result.Report()
	out.Stdout, out.Stderr = escapeControls(result.Stdout), escapeControls(result.Stderr)
	return out, nil
}
