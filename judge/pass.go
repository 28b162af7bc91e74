package judge

import (
	"context"
	"errors"
	"fmt"

	"github.com/jail/jail/judge/internal/problem"
	"github.com/jail/jail/nsjail"
)

// A pass is one run of a solution on a test. Only a multi-pass problem has more than one.
type pass struct {
	problem.Test
	// feedback is what the validator left in the passes before.
	feedback []nsjail.File
}

// runPasses runs a solution again for as long as the validator makes a new input. The
// evidence is that of the last pass, with the highest figures of any.
func (j *Judge) runPasses(ctx context.Context, solution *readySolution, t *problem.Test, limits nsjail.Limits) evidence {
	current := pass{Test: *t}
	var earlier TestResult
	for count := 1; ; count++ {
		e := j.gatherEvidence(ctx, solution, &current, limits)
		figures := &e.solution
		figures.CPUTimeMS, figures.WallTimeMS = max(figures.CPUTimeMS, earlier.CPUTimeMS), max(figures.WallTimeMS, earlier.WallTimeMS)
		figures.PeakMemoryBytes = max(figures.PeakMemoryBytes, earlier.PeakMemoryBytes)
		figures.countedWallTime = max(figures.countedWallTime, earlier.countedWallTime)
		if count > 1 && figures.Message != "" {
			figures.Message = fmt.Sprintf("in pass %d: %s", count, figures.Message)
		}
		r := e.lastRuling()
		switch {
		case r.nextInput == nil || !e.acceptedSoFar():
			return e
		case j.problem.Passes == 0:
			e.err = problemError{errors.New("the validator wrote nextpass.in, but the problem's type is not multi-pass")}
			return e
		case count >= j.problem.Passes:
			e.err = problemError{fmt.Errorf("the validator asked for more passes than the %d of validation_passes", j.problem.Passes)}
			return e
		}
		current.Input, current.feedback, earlier = *r.nextInput, r.feedback, e.solution
	}
}
