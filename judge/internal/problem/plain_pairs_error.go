package problem

import (
	"fmt"
	"io/fs"
	"strings"
)

// A plainPairsError says that a directory has a package's settings, but tests that
// are laid out as plain pairs.
type plainPairsError struct {
	cause    error
	settings string // the file's path
}

func (e plainPairsError) Error() string {
	return fmt.Sprintf("%v; %s is for a Kattis package, with tests in data/secret, and plain pairs need no such file", e.cause, e.settings)
}

func (e plainPairsError) Unwrap() error { return e.cause }

// PlainPairs lets the command line, which cannot import this package, recognise
// the error and add its advice.
func (plainPairsError) PlainPairs() bool { return true }

// hintAtPlainPairs adds to err that the file settings may be there by mistake.
func (p *Problem) hintAtPlainPairs(err error, top listing, settings entry) error {
	loose, packaged := false, false
	_ = p.walkAll(top, func(e entry) error { // only for a hint
		if name := strings.ToLower(e.path); name == "data/sample" || name == "data/secret" {
			packaged = true
			return fs.SkipAll
		}
		loose = loose || !e.isDir && classify(e).role == inputRole
		return nil
	})
	if packaged || !loose {
		return err
	}
	return plainPairsError{err, settings.path}
}
