package engine

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"slices"
	"strings"

	"github.com/jail/jail/internal/execresult"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

// Execute asks to compile a program and run it once.
type Execute struct {
	Source
	Args        []string          `json:"args,omitempty"`
	Env         map[string]string `json:"env,omitempty"`
	Stdin       string            `json:"stdin,omitempty"`
	StdinBase64 []byte            `json:"stdin_base64,omitempty"`
	Network     bool              `json:"network,omitempty"`
	Limits      Limits            `json:"limits,omitzero"`
	// Out holds the patterns of an [nsjail.Collection]. The files have the output
	// limit, as if together they were a third stream.
	Out []string `json:"out,omitempty"`

	// Stdout and Stderr receive output as it comes. Nil puts it into the result.
	Stdout, Stderr io.Writer `json:"-"`
}

// Executed is the result of an [Execute].
type Executed struct {
	execresult.Object
	// Files is nil unless the request has a pattern in Out.
	Files        []OutFile `json:"files,omitzero"`
	OmittedFiles []string  `json:"omitted_files,omitempty"`
}

func (r *Execute) convert(rules Rules, languages Languages) (source runner.Source, cmd nsjail.Cmd, err error) {
	source, errSource := r.Source.convert(languages)
	stdin, errStdin := textOrBase64("stdin", r.Stdin, r.StdinBase64)
	limits, errLimits := rules.Resolve(r.Limits, executeDefaults.withWallTimeFor(r.Limits.CPUTimeMS))
	env, errEnv := environment(r.Env)
	cmd = nsjail.Cmd{Args: r.Args, Env: env, Stdout: r.Stdout, Stderr: r.Stderr, Limits: rules.Sandbox(limits)}
	cmd.Collect = nsjail.Collection{Patterns: r.Out, Bytes: limits.OutputBytes}
	if len(stdin) > 0 {
		cmd.Stdin = bytes.NewReader(stdin)
	}
	return source, cmd, cmp.Or(errSource, errStdin, errLimits, errEnv, CheckArgs("args", r.Args), checkPatterns(r.Out), rules.checkNetwork(r.Network))
}

// environment returns NAME=VALUE entries, sorted so that every run sees one order.
func environment(variables map[string]string) (env []string, err error) {
	for name, value := range variables {
		if name == "" || strings.Contains(name, "=") {
			return nil, Invalidf("env has the name %.100q, and a name must not be empty or hold =", name)
		}
		env = append(env, name+"="+value)
	}
	slices.Sort(env)
	return env, CheckArgs("env", env)
}

// Labels returns the request's kind and language.
func (r *Execute) Labels() (kind, language string) { return "execute", r.Language }

// Check finds what can be found wrong without running anything.
func (r *Execute) Check(rules Rules, languages Languages) error {
	_, _, err := r.convert(rules, languages)
	return err
}

// Run returns an [Executed] and its status.
func (r *Execute) Run(ctx context.Context, e *Engine) (result any, status string, err error) {
	source, cmd, err := r.convert(e.Rules(), e.languages)
	if err != nil {
		return nil, "", err
	}
	source.LiveOutput = cmd.Stdout != nil
	ran, err := e.runnerFor(r.Network).Exec(ctx, source, cmd)
	executed := Executed{Object: execresult.New(ran.Result, ran.CompileOutput), OmittedFiles: ran.OmittedFiles}
	if len(r.Out) > 0 {
		executed.Files = outFiles(ran.Files)
	}
	return executed, string(ran.Status), err
}
