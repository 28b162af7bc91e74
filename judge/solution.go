package judge

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/jail/jail/profiles"
	"github.com/jail/jail/runner"
)

// A readySolution is one whose tests can be run.
type readySolution struct {
	*runner.Program              // nil if the problem is output-only
	outputs         *sentOutputs // nil unless it is
	timeFactor      float64
}

// compiled is what became of a solution's source.
type compiled struct {
	program *readySolution
	err     error
}

// compileFirstSolution compiles Options.FirstSolution, unless Run would not get that far.
func (j *Judge) compileFirstSolution(ctx context.Context) {
	solution := j.options.FirstSolution
	if len(solution.Files) == 0 || j.checkNoTestsWithin(solution) != nil || j.overCodeLimit(solution) {
		return
	}
	program, err := j.compile(ctx, solution, false)
	if ctx.Err() == nil { // Run has a context of its own
		j.first.Store(&compiled{program, err})
	}
}

// compile uses the work of compileFirstSolution only once, so that a call which is made
// again sees neither an old failure of the host nor an old version of a file.
func (j *Judge) compile(ctx context.Context, solution runner.Source, isExample bool) (*readySolution, error) {
	if j.first.Load() != nil && reflect.DeepEqual(solution, j.options.FirstSolution) {
		if first := j.first.Swap(nil); first != nil {
			return first.program, first.err
		}
	}
	if j.problem.OutputOnly {
		outputs, err := j.readOutputs(solution)
		return &readySolution{outputs: outputs, timeFactor: 1}, err
	}
	solution, err := j.withoutOutputFile(solution)
	if err != nil {
		return nil, err
	}
	if solution.Language, err = j.runner.Language(solution); err != nil {
		return nil, err
	}
	if isExample {
		err = j.checkOwnLanguage(solution.Language)
	} else {
		err = j.checkContestantsLanguage(solution.Language)
	}
	if err = cmp.Or(err, j.include(&solution)); err != nil {
		return nil, err
	}
	solution.Hidden = append(j.hiddenPaths(), solution.Hidden...)
	program, err := j.runner.Compile(ctx, solution)
	return &readySolution{Program: program, timeFactor: j.timeFactor(solution)}, err
}

// checkContestantsLanguage applies the problem's list of languages.
func (j *Judge) checkContestantsLanguage(language string) error {
	allowed := j.problem.Languages
	if allowed == nil || slices.ContainsFunc(namesOf(language), func(name string) bool { return slices.Contains(allowed, name) }) {
		return nil
	}
	return refusal("the problem allows only %s, and not %s", strings.Join(allowed, ", "), namesOf(language)[0])
}

// checkOwnLanguage applies Options.Languages to a program of the problem's.
func (j *Judge) checkOwnLanguage(language string) error {
	if j.options.Languages == nil || slices.Contains(j.options.Languages, language) {
		return nil
	}
	return fmt.Errorf("%w %q: it is not offered here", profiles.ErrUnknown, language)
}

func (j *Judge) overCodeLimit(solution runner.Source) bool {
	limit := j.problem.CodeLimit
	return limit > 0 && !j.problem.OutputOnly && sourceSize(solution) > limit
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
