package judge

import (
	"context"
	"io/fs"
	"path/filepath"
	"reflect"

	"github.com/jail/jail/runner"
)

// compiled is what the runner made of a solution.
type compiled struct {
	program *runner.Program
	err     error
}

// compileFirstSolution compiles Options.FirstSolution, unless Run would not get that far.
func (j *Judge) compileFirstSolution(ctx context.Context) {
	solution := j.options.FirstSolution
	if len(solution.Files) == 0 || j.checkNoTestsWithin(solution) != nil || j.overCodeLimit(solution) {
		return
	}
	program, err := j.compile(ctx, solution)
	if ctx.Err() == nil { // Run has a context of its own
		j.first.Store(&compiled{program, err})
	}
}

// compile uses the work of compileFirstSolution only once, so that a call which is made
// again sees neither an old failure of the host nor an old version of a file.
func (j *Judge) compile(ctx context.Context, solution runner.Source) (*runner.Program, error) {
	if j.first.Load() != nil && reflect.DeepEqual(solution, j.options.FirstSolution) {
		if first := j.first.Swap(nil); first != nil {
			return first.program, first.err
		}
	}
	solution.Hidden = append(j.hiddenPaths(), solution.Hidden...)
	return j.runner.Compile(ctx, solution)
}

func (j *Judge) overCodeLimit(solution runner.Source) bool {
	limit := j.problem.CodeLimit
	return limit > 0 && sourceSize(solution) > limit
}

// sourceSize adds up a source's files. It skips what cannot be read, which the
// runner reports.
func sourceSize(source runner.Source) (size int64) {
	for _, f := range source.Files {
		size += int64(len(f.Data))
	}
	for _, name := range hostPaths(source.Files) {
		_ = filepath.WalkDir(name, func(_ string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			info, err := entry.Info()
			if err == nil {
				size += info.Size()
			}
			return err
		})
	}
	return size
}
