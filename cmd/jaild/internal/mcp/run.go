package mcp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

const (
	// The code is saved in /box, where it finds the workspace's modules, under a name
	// that is unlikely to replace one of them.
	snippetName = "jail_snippet"
	// The kernel's bound on one argument, less its NUL.
	maxCommand = 128<<10 - 1
	// outputDelay lets a script's tee or sed pass on its last lines after the shell has exited.
	outputDelay = 500 * time.Millisecond
)

type timeoutInput struct {
	TimeoutMS int64 `json:"timeout_ms,omitempty" jsonschema:"a wall time limit below the server's own"`
}

type runInput struct {
	Stdin string `json:"stdin,omitempty" jsonschema:"the program's input"`
	timeoutInput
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
	omittedOutput
	CompileOutput string `json:"compile_output,omitempty"`
	workspaceOutput
}

func checkCommand(line string) error {
	if len(line) > maxCommand {
		return errors.New("a command must be shorter than 128 KiB: put it in a file with write_file")
	}
	return nil
}

// shellCmd lacks only a command line as its last argument.
func (s *setup) shellCmd() nsjail.Cmd {
	cmd := s.cmd
	cmd.Args = []string{s.shell, "-c", "--"}
	return cmd
}

func (s *server) runCommand(ctx context.Context, in commandInput) (runOutput, error) {
	if err := checkCommand(in.Command); err != nil {
		return runOutput{}, err
	}
	return s.run(ctx, s.shellCmd(), []string{in.Command}, in.runInput)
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

// timeout returns the wall time limit of one call, which may be [nsjail.Unlimited].
func (s *setup) timeout(in timeoutInput) (time.Duration, error) {
	limit := s.cmd.Limits.WithDefaults().WallTime
	longest := limit
	if longest < 0 {
		longest = forever
	}
	if in.TimeoutMS < 0 || in.TimeoutMS > longest.Milliseconds() {
		return 0, fmt.Errorf("timeout_ms must be from 1 to %d, which is this server's limit", longest.Milliseconds())
	}
	return cmp.Or(time.Duration(in.TimeoutMS)*time.Millisecond, limit), nil
}

// run runs cmd in a workspace, with the model's args after its own.
func (s *server) run(ctx context.Context, cmd nsjail.Cmd, args []string, in runInput) (out runOutput, err error) {
	timeout, err := s.timeout(in.timeoutInput)
	if err != nil {
		return out, err
	}
	out.workspaceOutput, err = s.workspaces.useInTurn(ctx, in.workspaceInput, func(w *workspace) error {
		if err := w.copyIn(cmd.In); err != nil {
			return err
		}
		baseline, err := w.RenewMemory(ctx)
		if err != nil {
			return err
		}
		m := s.newMeter(ctx, w)
		defer m.cancel(nil)
		showProgress(ctx, m)
		job, err := s.start(ctx, w, cmd, args, nsjail.Command{Input: []byte(in.Stdin), Timeout: timeout})
		if err != nil {
			return err
		}
		result, err := m.follow(job, baseline)
		result.Stdout, result.Stderr, out.omittedOutput = m.take(false)
		out.Report = result.Report()
		out.Stdout, out.Stderr = escapeControls(result.Stdout), escapeControls(result.Stderr)
		return err
	})
	return out, err
}

// start completes command from cmd and args, and starts it. The caller must attach to the job.
func (s *server) start(ctx context.Context, w *workspace, cmd nsjail.Cmd, args []string, command nsjail.Command) (*nsjail.Job, error) {
	if err := s.removeDeadLinks(ctx, w); err != nil {
		return nil, err
	}
	command.Args = slices.Concat(w.withoutLostCaches(cmd.Args), args)
	command.Env, command.Dir = w.withoutLostCaches(cmd.Env), cmd.Dir
	command.LeaveNothing, command.KeepOutput, command.WaitDelay = true, true, outputDelay
	return w.Start(ctx, command)
}

func isRunning(job *nsjail.Job) bool { return !isClosed(job.Done()) }

func isClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// copyIn puts a program's files into /box. It replaces a link instead of following it.
func (w *workspace) copyIn(files []nsjail.File) error {
	for _, f := range files {
		var err error
		if old, missing := w.Lstat(f.Name); missing != nil {
			err = w.MkdirAll(path.Dir(f.Name), 0o755)
		} else if !old.IsDir() {
			err = w.RemoveAll(f.Name)
		}
		if err != nil {
			return err
		} else if err := w.WriteFile(f.Name, bytes.NewReader(f.Data), cmp.Or(f.Mode.Perm(), 0o644)); err != nil {
			return err
		}
	}
	return nil
}
