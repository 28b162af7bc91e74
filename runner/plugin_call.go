package runner

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/jail/jail/internal/jsonenc"
	"github.com/jail/jail/runner/internal/pluginwire"
)

// A PluginCall says what to run in one call, and with which values.
type PluginCall struct {
	// Source is a script, whose last expression gives the value, or an ES module,
	// whose default export does. It is nil with Path.
	Source []byte
	// Path names a file or a folder in the sandbox to run in place of Source. It gets
	// there by [PluginOptions.In] or by a bind mount. A folder's main file is found as
	// docs/plugins.md describes. Empty means that Source is run.
	Path string
	// Function names a function that the plugin exports. It is called with Context
	// as its argument and gives the value. Empty means that no function is called.
	Function string
	// Context is anything that marshals to a JSON object. Nil is an empty one. Its
	// keys become globals, unless there is a Function.
	Context any
	// Bare leaves the plugin only its language, its context, the host functions and
	// a way to print. It has no modules, so it cannot have a Path. This keeps honest
	// plugins from depending on more. It is not a security boundary: a plugin can
	// get the rest back, and only the sandbox confines it.
	Bare bool
}

// A startFrame leaves out the optional keys that a call does not use.
type startFrame struct {
	Source         string          `json:"source"`
	Context        json.RawMessage `json:"context"`
	Functions      []string        `json:"functions"`
	AsyncFunctions []string        `json:"async_functions,omitempty"`
	Function       string          `json:"function,omitempty"`
	Path           string          `json:"path,omitempty"`
	Bare           bool            `json:"bare,omitempty"`
}

// encodeStartFrame checks a call and returns the frame that carries it.
func encodeStartFrame(call PluginCall, options PluginOptions) ([]byte, error) {
	if err := call.check(options); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadCall, err)
	}
	object, err := jsonenc.Marshal(call.Context)
	if err != nil {
		return nil, fmt.Errorf("%w: the context: %w", ErrBadCall, err)
	}
	if string(object) == "null" {
		object = []byte("{}")
	} else if object[0] != '{' {
		return nil, fmt.Errorf("%w: the context must be a JSON object", ErrBadCall)
	}
	frame := startFrame{
		Source: string(bytes.TrimPrefix(call.Source, []byte("\ufeff"))), Context: object,
		Functions: sortedNames(options.Functions), AsyncFunctions: sortedNames(options.AsyncFunctions),
		Function: call.Function, Path: call.Path, Bare: call.Bare,
	}
	if err := frame.checkGlobals(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadCall, err)
	}
	request, err := pluginwire.Encode("start", frame)
	if err != nil {
		return nil, fmt.Errorf("%w: the source with its context: %w", ErrBadCall, err)
	}
	return request, nil
}

func (c PluginCall) check(options PluginOptions) error {
	switch {
	case !utf8.Valid(c.Source):
		return errors.New("the source is not UTF-8")
	case !utf8.ValidString(c.Path):
		return fmt.Errorf("the path %q is not UTF-8", c.Path)
	case c.Path != "" && len(c.Source) > 0:
		return errors.New("a plugin has a source or a path, not both")
	case len(options.Program) > 0 && (c.Path != "" || c.Bare):
		return errors.New("only JavaScript and Python can be bare or be loaded from a path, and this plugin is a program")
	case c.Bare && c.Path != "":
		return errors.New("a bare plugin can load no files, so it must be a single source")
	}
	return nil
}

// checkGlobals refuses a frame that would give two globals the same name.
func (f startFrame) checkGlobals() error {
	names := slices.Concat(f.Functions, f.AsyncFunctions)
	if len(names) == 0 || f.Function != "" {
		return nil
	}
	var keys map[string]json.RawMessage
	_ = json.Unmarshal(f.Context, &keys) // cannot fail on an object that Marshal wrote
	for _, name := range names {
		if keys[name] != nil {
			return fmt.Errorf("%q is both a key of the context and a host function", name)
		}
	}
	return nil
}

// sortedNames never returns nil, which JSON would write as null.
func sortedNames(functions map[string]HostFunc) []string {
	names := slices.AppendSeq([]string{}, maps.Keys(functions))
	slices.Sort(names)
	return names
}
