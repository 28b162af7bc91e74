package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"

	"github.com/jail/jail/cmd/internal/callresult"
	"github.com/jail/jail/mount"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

// Call asks for the value of a plugin.
type Call struct {
	Language string `json:"language"`
	Code     string `json:"code"`
	// Files are in the working directory, and so is Code if Entry gives it a name.
	Files []File `json:"files,omitempty"`
	Entry string `json:"entry,omitempty"`
	// Function, Context and Bare are as in [runner.PluginCall].
	Function string          `json:"function,omitempty"`
	Context  json.RawMessage `json:"context,omitempty"`
	Bare     bool            `json:"bare,omitempty"`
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
		return Invalid("give code, which is the plugin's main file")
	case r.Bare && (len(r.Files) > 0 || r.Entry != ""):
		return Invalid("a bare plugin can load no files: give only code")
	case len(r.Context) > 0 && r.Context[0] != '{' && string(r.Context) != "null":
		return Invalid("context must be an object")
	}
	_, errFiles := r.files(languages)
	return cmp.Or(errLanguage, errLimits, errFiles)
}

// files returns what goes into the working directory.
func (r *Call) files(languages Languages) ([]nsjail.File, error) {
	if len(r.Files) == 0 && r.Entry == "" {
		return nil, nil
	}
	source := Source{Language: r.Language, Files: r.Files, Entry: r.Entry}
	if r.Entry != "" {
		source.Code = r.Code
	}
	converted, err := source.convert(languages)
	return converted.Files, err
}

// pluginCall returns the request as the runner takes it.
func (r *Call) pluginCall() runner.PluginCall {
	call := runner.PluginCall{Function: r.Function, Bare: r.Bare}
	if r.Entry == "" {
		call.Source = []byte(r.Code)
	} else {
		call.Path = path.Join(mount.Box, r.Entry)
	}
	if len(r.Context) > 0 && r.Context[0] == '{' {
		call.Context = r.Context
	}
	return call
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

// call uses a warm interpreter for the default limits and no files, and otherwise starts one.
func (r *Call) call(ctx context.Context, e *Engine) (runner.Reply, error) {
	limits, _ := e.Rules().Resolve(r.Limits, callDefaults.withWallTimeFor(r.Limits.CPUTimeMS))
	usual, _ := e.Rules().Resolve(Limits{}, callDefaults)
	files, err := r.files(e.languages)
	if err != nil {
		return runner.Reply{}, err
	}
	options := runner.PluginOptions{Language: r.Language, Config: e.options.Config, Limits: e.Rules().Sandbox(limits), In: files}
	if limits != usual || len(files) > 0 {
		return runner.InvokePlugin(ctx, options, r.pluginCall())
	}
	pool, err := e.pluginPool(r.Language)
	if callresult.IsPluginFault(err) {
		// No interpreter starts within these limits. Only a single call tells how it ends.
		return runner.InvokePlugin(ctx, options, r.pluginCall())
	} else if err != nil {
		return runner.Reply{}, err
	}
	return pool.Invoke(ctx, r.pluginCall())
}

// preloadPlugins starts the interpreters that have modules to load, so that a
// module that fails is reported to the operator and not to a client.
func (e *Engine) preloadPlugins() error {
	for language := range e.options.Preload {
		_, err := e.languages.require(language)
		if err == nil {
			_, err = e.pluginPool(language)
		}
		if err != nil {
			return fmt.Errorf("--preload: %w", err)
		}
	}
	return nil
}

func (e *Engine) pluginPool(language string) (*runner.PluginPool, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.plugins == nil {
		return nil, nsjail.ErrClosed
	}
	if pool := e.plugins[language]; pool != nil {
		return pool, nil
	}
	usual, _ := e.Rules().Resolve(Limits{}, callDefaults)
	options := runner.PluginOptions{
		Language: language, Config: e.options.Config, Limits: e.Rules().Sandbox(usual), Preload: e.options.Preload[language],
	}
	pool, err := runner.NewLazyPluginPool(options, e.options.Concurrency)
	if err != nil {
		return nil, err
	}
	e.plugins[language] = pool
	return pool, nil
}
