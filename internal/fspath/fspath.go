// Package fspath compares paths and names them in errors. It touches no file, so
// the init's early code may use it too.
package fspath

import (
	"strconv"
	"strings"
)

// Within reports whether the clean path p is dir or lies beneath it.
func Within(p, dir string) bool {
	rest, ok := strings.CutPrefix(p, dir)
	return ok && (rest == "" || rest[0] == '/' || dir == "/")
}

// Error returns an error that names an operation and its path, and wraps err.
func Error(op, path string, err error) error { return &pathError{op, path, err} }

type pathError struct {
	op, path string
	err      error
}

func (e *pathError) Error() string { return e.op + " " + strconv.Quote(e.path) + ": " + e.err.Error() }
func (e *pathError) Unwrap() error { return e.err }

// OwnNames are the top-level names that a sandbox never takes from a whole tree.
var OwnNames = [...]string{"box", "dev", "proc", "sys", "tmp"}
