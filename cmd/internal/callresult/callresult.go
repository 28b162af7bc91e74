// Package callresult defines the result object of a plugin call, as
// `jail call --json` prints it and the service sends it.
package callresult

import (
	"encoding/json"
	"errors"

	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

// An Object is a run's result object, with the plugin's value or why it has none.
type Object struct {
	nsjail.Report
	Value json.RawMessage     `json:"value,omitempty"`
	Error *runner.PluginError `json:"error,omitempty"`
}

// New returns the object for a call that gave value or failure.
func New(result nsjail.Result, value json.RawMessage, failure error) Object {
	thrown, _ := errors.AsType[*runner.PluginError](failure)
	if failure != nil && thrown == nil {
		thrown = &runner.PluginError{Message: failure.Error()}
	}
	return Object{result.Report(), value, thrown}
}

// IsPluginFault reports whether the plugin is to blame for a call's failure, which
// then belongs in an Object. Any other failure is the caller's or the host's.
func IsPluginFault(failure error) bool {
	_, thrown := errors.AsType[*runner.PluginError](failure)
	_, unanswered := errors.AsType[*runner.NoAnswerError](failure)
	return thrown || unanswered || errors.Is(failure, runner.ErrChannel)
}
