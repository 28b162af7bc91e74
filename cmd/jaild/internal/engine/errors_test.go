package engine

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"testing"

	"github.com/jail/jail/internal/sandbox/transfer"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

// cannotExecute stands in for nsjail's error about a file. Its text is misleading on purpose.
type cannotExecute string

func (cannotExecute) Error() string               { return `cannot execute: "/box/a.out"` }
func (cannotExecute) Unwrap() error               { return nsjail.ErrNotExecutable }
func (e cannotExecute) NotExecutableFile() string { return string(e) }

func TestClassify(t *testing.T) {
	copyIn := func(errno syscall.Errno) error { return fmt.Errorf("%w: %w", transfer.ErrIn, errno) }
	for name, c := range map[string]struct {
		err     error
		invalid bool
	}{
		"a bad source":             {runner.ErrBadSource, true},
		"a bad call":               {runner.ErrBadCall, true},
		"a broken program":         {cannotExecute("/box/a.out"), true},
		"a broken toolchain":       {cannotExecute("/usr/bin/python3"), false},
		"a neighbour of /box":      {cannotExecute("/boxes/a.out"), false},
		"/box in the text alone":   {fmt.Errorf(`%w: "/box/a.out"`, nsjail.ErrNotExecutable), false},
		"files that do not fit":    {copyIn(syscall.ENOSPC), true},
		"a file that exists":       {copyIn(syscall.EEXIST), true},
		"a file over a directory":  {copyIn(syscall.EISDIR), true},
		"a file beneath a file":    {copyIn(syscall.ENOTDIR), true},
		"a copy that the host cut": {copyIn(syscall.EMFILE), false},
		"the host's full disk":     {syscall.ENOSPC, false},
		"a missing program":        {nsjail.ErrNotFound, false},
		"a cancellation":           {context.Canceled, false},
	} {
		err := fmt.Errorf("run: %w", c.err)
		want := err
		if c.invalid {
			want = Invalid(err.Error())
		}
		if got := Classify(err); !errors.Is(got, want) {
			t.Errorf("%s: got %T %v, want %T", name, got, got, want)
		}
	}
	if err := Classify(nil); err != nil {
		t.Errorf("no error became %v", err)
	}
}
