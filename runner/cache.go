package runner

import (
	"context"

	"github.com/jail/jail/internal/toolchain"
	"github.com/jail/jail/nsjail"
)

// prepareCache sees to it that the language's cache has what a source needs. cmd and
// inputs are those of its compile, and are unused if the language has no compiler.
func (r *Runner) prepareCache(ctx context.Context, l *language, cmd nsjail.Cmd, inputs toolchain.Inputs) error {
	if l.cache == nil {
		return nil
	}
	fillCtx, finish, err := r.untilClosed(ctx)
	if err != nil {
		return err
	}
	defer finish()
	var query func() ([]byte, error)
	if missing := l.steps.Cache.Missing; missing != nil {
		query = func() ([]byte, error) {
			result, err := l.compilers.run(fillCtx, l.cache.View(), allowWaiting(missing.Cmd(cmd, inputs)))
			if result.Status != nsjail.OK {
				return nil, err // if only the command has failed, the compiler will explain why
			}
			return result.Stdout, err
		}
	}
	err = l.cache.Prepare(fillCtx, query)
	if fillCtx.Err() != nil {
		return cancelCause(ctx)
	}
	return err
}
