package judge

import (
	"context"
	"fmt"
	"slices"

	"github.com/jail/jail/internal/sandbox/transfer"
	"github.com/jail/jail/internal/units"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

// runWithOutputFile is runOnInput for a problem whose output is a named file. What the
// solution prints is dropped.
func (j *Judge) runWithOutputFile(ctx context.Context, solution *runner.Program, cmd nsjail.Cmd, t *pass) (evidence, []byte) {
	name, limit := j.problem.OutputFile, cmd.Limits.Output
	if limit == nsjail.Unlimited {
		limit = checkerDisk
	}
	cmd.Collect = nsjail.Collection{Patterns: []string{transfer.QuotePattern(name)}, Bytes: limit}
	e, run := j.runOnInput(ctx, solution, cmd, t)
	i := slices.IndexFunc(run.Files, func(f nsjail.File) bool { return f.Name == name })
	switch {
	case e.err != nil:
	case slices.Contains(run.OmittedFiles, name):
		// Writing without end also reaches the memory limit, which is then not the cause.
		e.solution.Verdict = OutputLimit
		e.solution.Message = fmt.Sprintf("%s is over the output limit of %s, or is no regular file", name, units.FormatSize(limit))
	case i >= 0:
		return e, run.Files[i].Data
	case len(run.Stdout) > 0:
		e.checker = &ruling{message: fmt.Sprintf("it printed its output, which must go to the file %s", name)}
	default:
		e.checker = &ruling{message: "it wrote no file " + name}
	}
	return e, nil
}

// withoutOutputFile drops the output that a solution's directory has from a run at home.
func (j *Judge) withoutOutputFile(solution runner.Source) (runner.Source, error) {
	if j.problem.OutputFile == "" {
		return solution, nil
	}
	files, err := j.runner.ReadFiles(solution.Files)
	solution.Files = slices.DeleteFunc(files, func(f nsjail.File) bool { return f.Name == j.problem.OutputFile })
	return solution, err
}
