// Package execresult defines the result object of source code that is compiled and
// run, as `jail exec --json` prints it, the service sends it and runner.Result
// marshals to it.
package execresult

import "github.com/jail/jail/nsjail"

// An Object is a run's result object, with what the compiler printed.
type Object struct {
	nsjail.Report
	CompileOutput string `json:"compile_output"`
}

// New returns the object for a program's result and its compiler's output.
func New(result nsjail.Result, compileOutput []byte) Object {
	return Object{result.Report(), string(compileOutput)}
}
