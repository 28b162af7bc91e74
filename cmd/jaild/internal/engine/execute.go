package engine

import (
	"bytes"
	"cmp"
	"context"
	"io"

	"github.com/jail/jail/internal/execresult"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

// Execute asks to compile a program and run it once.
type Execute struct {
	Source
	Args        []string `json:"args,omitempty"`
	Stdin       string   `json:"stdin,omitempty"`
	StdinBase64 []byte   `json:"stdin_base64,omitempty"`
	Network     bool     `json:"network,omitempty"`
	Limits      Limits   `json:"limits,omitzero"`

	// Stdout and Stderr receive output as it comes. Nil puts it into the result.
	Stdout, Stderr io.Writer `json:"-"`
}

func (r *Execute) convert(rules Rules, languages Languages) (source runner.Source, cmd nsjail.Cmd, err error) {
	source, errSource := r.Source.convert(languages)
	stdin, errStdin := textOrBase64("stdin", r.Stdin, r.StdinBase64)
	limits, errLimits := rules.Resolve(r.Limits, executeDefaults.withWallTimeFor(r.Limits.CPUTimeMS))
	cmd = nsjail.Cmd{Args: r.Args, Stdout: r.Stdout, Stderr: r.Stderr, Limits: rules.Sandbox(limits)}
	if len(stdin) > 0 {
		cmd.Stdin = bytes.NewReader(stdin)
	}
	return source, cmd, cmp.Or(errSource, errStdin, errLimits, CheckArgs("args", r.Args), rules.checkNetwork(r.Network))
}

// Labels returns the request's kind and language.
func (r *Execute) Labels() (kind, language string) { return "execute", r.Language }

// Check finds what can be found wrong without running anything.
func (r *Execute) Check(rules Rules, languages Languages) error {
	_, _, err := r.convert(rules, languages)
	return err
}

// Run returns an [execresult.Object] and its status.
func (r *Execute) Run(ctx context.Context, e *Engine) (result any, status string, err error) {
	source, cmd, err := r.convert(e.Rules(), e.languages)
	if err != nil {
		return nil, "", err
	}
	ran, err := e.runnerFor(r.Network).Exec(ctx, source, cmd)
	return execresult.New(ran.Result, ran.CompileOutput), string(ran.Status), err
}
