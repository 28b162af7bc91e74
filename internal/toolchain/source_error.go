package toolchain

import (
	"errors"
	"io/fs"

	"github.com/jail/jail/nsjail"
)

// A SourceError is the reason for which the runner refused a source.
type SourceError struct{ Err error }

func (e *SourceError) Error() string { return e.Err.Error() }

func (e *SourceError) Unwrap() error { return e.Err }

// UnusableSource returns the message of a CE verdict, if err says that a source
// was refused for what it holds. A source that the caller may not read, or may not
// put in a sandbox, is not its author's fault.
func UnusableSource(err error) (message string, ok bool) {
	refused, ok := errors.AsType[*SourceError](err)
	if !ok || errors.Is(err, fs.ErrPermission) || errors.Is(err, nsjail.ErrSensitive) {
		return "", false
	}
	return refused.Error(), true
}

// An UnclearError says that a source's files do not show its language or its main
// file. Each front end adds advice in its own terms, such as a flag's name.
type UnclearError struct {
	// Reason is never empty, and suggests no remedy.
	Reason string
	// Entry and Language say whether naming that would help. One at least is true.
	Entry, Language bool
}

func (e *UnclearError) Error() string {
	switch {
	case !e.Language:
		return e.Reason + ", so name one as the entry"
	case !e.Entry:
		return e.Reason + ", so name one"
	}
	return e.Reason + ", so name the language or the main file"
}

// An IncludedError is a syntax error in a file that a problem has added to a source.
type IncludedError struct {
	Name   string
	Output []byte
}

func (e *IncludedError) Error() string { return "the problem's own " + e.Name + " has a syntax error" }
