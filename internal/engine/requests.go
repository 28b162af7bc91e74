package engine

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/jail/jail/judge"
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

// An Executed is the result object, as `jail exec --json` prints it.
type Executed struct {
	nsjail.Report
	CompileOutput string `json:"compile_output"`
}

func (r *Execute) convert(p Policy, languages Languages) (source runner.Source, cmd nsjail.Cmd, err error) {
	source, errSource := r.Source.convert(languages)
	stdin, errStdin := either("stdin", r.Stdin, r.StdinBase64)
	limits, errLimits := p.Resolve(r.Limits, executeDefaults.withTimeFor(r.Limits.CPUTimeMS))
	cmd = nsjail.Cmd{Args: r.Args, Stdout: r.Stdout, Stderr: r.Stderr, Limits: limits.Sandbox()}
	if len(stdin) > 0 {
		cmd.Stdin = bytes.NewReader(stdin)
	}
	return source, cmd, cmp.Or(errSource, errStdin, errLimits, CheckWords("args", r.Args), p.checkNetwork(r.Network))
}

// Check finds what can be found wrong without running anything.
func (r *Execute) Check(p Policy, languages Languages) error {
	_, _, err := r.convert(p, languages)
	return err
}

// Run returns an [Executed] and its status.
func (r *Execute) Run(ctx context.Context, e *Engine) (result any, status string, err error) {
	source, cmd, err := r.convert(e.Policy(), e.languages)
	if err != nil {
		return nil, "", err
	}
	use := e.offline
	if r.Network {
		use = e.online
	}
	ran, err := use.Exec(ctx, source, cmd)
	return Executed{ran.Report(), string(ran.CompileOutput)}, string(ran.Status), err
}

// Judge asks for a solution's verdict.
type Judge struct {
	Source
	Tests     []Test  `json:"tests"`
	Tolerance float64 `json:"tolerance,omitempty"`
	FailFast  bool    `json:"fail_fast,omitempty"`
	Limits    Limits  `json:"limits,omitzero"`
}

// A Test is a [judge.Test].
type Test struct {
	Name         string `json:"name,omitempty"`
	Input        string `json:"input,omitempty"`
	InputBase64  []byte `json:"input_base64,omitempty"`
	Answer       string `json:"answer,omitempty"`
	AnswerBase64 []byte `json:"answer_base64,omitempty"`
}

func (r *Judge) convert(p Policy, languages Languages) (source runner.Source, tests []judge.Test, options judge.Options, err error) {
	const usualCPUTimeMS = 2000
	source, errSource := r.Source.convert(languages)
	// Output is compared as it comes and not kept, so it may be as long as any.
	defaults := Limits{CPUTimeMS: usualCPUTimeMS, MemoryBytes: executeDefaults.MemoryBytes, OutputBytes: p.Max.OutputBytes, Pids: executeDefaults.Pids}
	limits, errLimits := p.Resolve(r.Limits, defaults.withTimeFor(cmp.Or(r.Limits.CPUTimeMS, usualCPUTimeMS)))
	if len(r.Tests) == 0 || len(r.Tests) > p.MaxTests {
		return source, nil, options, invalid("there are %d tests, and must be between 1 and %d", len(r.Tests), p.MaxTests)
	} else if r.Tolerance < 0 {
		return source, nil, options, Invalid("tolerance is negative")
	}
	for _, t := range r.Tests {
		input, errInput := either("input", t.Input, t.InputBase64)
		answer, errAnswer := either("answer", t.Answer, t.AnswerBase64)
		tests, err = append(tests, judge.Test{Name: t.Name, Input: input, Answer: answer}), cmp.Or(err, errInput, errAnswer)
	}
	return source, tests, judge.Options{Limits: limits.Sandbox(), Tolerance: r.Tolerance, FailFast: r.FailFast}, cmp.Or(errSource, errLimits, err)
}

// Check finds what can be found wrong without running anything.
func (r *Judge) Check(p Policy, languages Languages) error {
	_, _, _, err := r.convert(p, languages)
	return err
}

// Run returns a [judge.Result] and its verdict.
func (r *Judge) Run(ctx context.Context, e *Engine) (result any, status string, err error) {
	source, tests, options, err := r.convert(e.Policy(), e.languages)
	if err != nil {
		return nil, "", err
	}
	j, err := judge.New(ctx, e.offline, judge.NewProblem(tests), options)
	if err != nil {
		return nil, "", err
	}
	judged, err := j.Run(ctx, r.Entry, source)
	return judged, string(judged.Verdict), errors.Join(err, j.Close())
}

// Call asks for the value of a plugin.
type Call struct {
	Language string          `json:"language"`
	Code     string          `json:"code"`
	Context  json.RawMessage `json:"context,omitempty"`
	Limits   Limits          `json:"limits,omitzero"`
}

// A Called is the result object, as `jail call --json` prints it.
type Called struct {
	nsjail.Report
	Value json.RawMessage     `json:"value,omitempty"`
	Error *runner.PluginError `json:"error,omitempty"`
}

// Check finds what can be found wrong without running anything.
func (r *Call) Check(p Policy, languages Languages) error {
	_, errLanguage := languages.find(r.Language)
	_, errLimits := p.Resolve(r.Limits, callDefaults)
	switch {
	case r.Language != "javascript" && r.Language != "python":
		return invalid("the language is %.100q, and a plugin's must be javascript or python", r.Language)
	case r.Code == "":
		return Invalid("give code")
	case len(r.Context) > 0 && r.Context[0] != '{' && string(r.Context) != "null":
		return Invalid("context must be an object")
	}
	return cmp.Or(errLanguage, errLimits)
}

// Run returns a [Called] and its status.
func (r *Call) Run(ctx context.Context, e *Engine) (result any, status string, err error) {
	if err := r.Check(e.Policy(), e.languages); err != nil {
		return nil, "", err
	}
	reply, err := r.call(ctx, e)
	called := Called{Report: reply.Result().Report(), Value: reply.Value}
	called.Error, _ = errors.AsType[*runner.PluginError](err)
	if _, silent := errors.AsType[*runner.NoAnswerError](err); silent || errors.Is(err, runner.ErrChannel) {
		called.Error = &runner.PluginError{Message: err.Error()}
	} else if err != nil && called.Error == nil {
		return nil, "", err
	}
	return called, string(called.Status), nil
}

// call takes a warm interpreter unless the limits are not those that it was started with.
func (r *Call) call(ctx context.Context, e *Engine) (runner.Reply, error) {
	limits, _ := e.Policy().Resolve(r.Limits, callDefaults.withTimeFor(r.Limits.CPUTimeMS))
	usual, _ := e.Policy().Resolve(Limits{}, callDefaults)
	options := runner.PluginOptions{Language: r.Language, Config: e.options.Config, Limits: limits.Sandbox()}
	var globals any
	if len(r.Context) > 0 && r.Context[0] == '{' {
		globals = r.Context
	}
	if limits != usual {
		return runner.CallPlugin(ctx, options, []byte(r.Code), globals)
	}
	pool, err := e.pluginPool(options)
	if err != nil {
		return runner.Reply{}, err
	}
	return pool.Call(ctx, []byte(r.Code), globals)
}

func (e *Engine) pluginPool(options runner.PluginOptions) (pool *runner.PluginPool, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.plugins == nil {
		return nil, nsjail.ErrClosed
	} else if pool = e.plugins[options.Language]; pool != nil {
		return pool, nil
	}
	if pool, err = runner.NewPluginPool(options, e.Concurrency()); err == nil {
		e.plugins[options.Language] = pool
	}
	return pool, err
}
