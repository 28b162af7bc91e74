package engine

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/jail/jail/cmd/internal/callresult"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

// Call asks for the value of a plugin.
type Call struct {
	Language string          `json:"language"`
	Code     string          `json:"code"`
	Context  json.RawMessage `json:"context,omitempty"`
	Limits   Limits          `json:"limits,omitzero"`
}

// Labels returns the request's kind and language.
func (r *Call) Labels() (kind, language string) { return "call", r.Language }

// Check finds what can be found wrong without running anything.
func (r *Call) Check(rules Rules, languages Languages) error {
	_, errLanguage := languages.require(r.Language)
	_, errLimits := rules.Resolve(r.Limits, callDefaults)
	switch {
	case r.Language != "javascript" && r.Language != "python":
		return Invalidf("the language is %.100q, and a plugin's must be javascript or python", r.Language)
	case r.Code == "":
		return Invalid("give code")
	case len(r.Context) > 0 && r.Context[0] != '{' && string(r.Context) != "null":
		return Invalid("context must be an object")
	}
	return cmp.Or(errLanguage, errLimits)
}

// Run returns a [callresult.Object] and its status.
func (r *Call) Run(ctx context.Context, e *Engine) (result any, status string, err error) {
	if err := r.Check(e.Rules(), e.languages); err != nil {
		return nil, "", err
	}
	reply, err := r.call(ctx, e)
	if err != nil && !callresult.IsPluginFault(err) {
		return nil, "", err
	}
	called := callresult.New(reply.Result(), reply.Value, err)
	return called, string(called.Status), nil
}

// call uses a warm interpreter for the default limits, and starts one for any others.
func (r *Call) call(ctx context.Context, e *Engine) (runner.Reply, error) {
	limits, _ := e.Rules().Resolve(r.Limits, callDefaults.withWallTimeFor(r.Limits.CPUTimeMS))
	usual, _ := e.Rules().Resolve(Limits{}, callDefaults)
	options := runner.PluginOptions{Language: r.Language, Config: e.options.Config, Limits: e.Rules().Sandbox(limits)}
	var globals any
	if len(r.Context) > 0 && r.Context[0] == '{' {
		globals = r.Context
	}
	if limits != usual {
		return runner.CallPlugin(ctx, options, []byte(r.Code), globals)
	}
	pool, err := e.pluginPool(options)
	if callresult.IsPluginFault(err) {
		// No interpreter starts within these limits. Only a single call tells how it ends.
		return runner.CallPlugin(ctx, options, []byte(r.Code), globals)
	} else if err != nil {
		return runner.Reply{}, err
	}
	return pool.Call(ctx, []byte(r.Code), globals)
}

func (e *Engine) pluginPool(options runner.PluginOptions) (*runner.PluginPool, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.plugins == nil {
		return nil, nsjail.ErrClosed
	}
	if pool := e.plugins[options.Language]; pool != nil {
		return pool, nil
	}
	pool, err := runner.NewLazyPluginPool(options, e.options.Concurrency)
	if err != nil {
		return nil, err
	}
	e.plugins[options.Language] = pool
	return pool, nil
}
