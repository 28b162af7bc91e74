package judge

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

const (
	// failureGrace bounds each wait for an interactor once the solution has failed.
	failureGrace = time.Second
	// An interactor that sleeps this long is taken to be waiting for the solution.
	idleTime = 20 * time.Millisecond
)

// interact runs a solution against the interactor, and then asks the checker, if
// there is one, about the file that the interactor wrote.
func (j *Judge) interact(ctx context.Context, program *runner.Program, cmd nsjail.Cmd, t *pass) evidence {
	interactorCmd, err := j.command(j.interactor, t, cmd.Limits, nil)
	if err != nil {
		return evidence{err: err}
	}
	if j.checkers != nil {
		interactorCmd.Out = []nsjail.File{{Name: outputFile}}
	}
	// The interactor must not time out while it waits for a slow solution, so
	// awaitRuling applies its wall time from when the solution has ended.
	interactorCmd.Limits.WallTime = nsjail.Unlimited

	solution, interactor := &side{}, &side{}
	defer solution.close()
	defer interactor.close()
	if solution.stdin, interactor.stdout, err = nsjail.Pipe(); err != nil {
		return evidence{err: err}
	}
	if interactor.stdin, solution.stdout, err = nsjail.Pipe(); err != nil {
		return evidence{err: err}
	}
	if err := interactor.start(ctx, j.interactor, interactorCmd); err != nil {
		_, err = j.interactor.rule(nsjail.Result{}, err)
		return evidence{err: err}
	}
	cmd.Peer = interactor.process
	if err := solution.start(ctx, program, cmd); err != nil {
		return evidence{err: err}
	}
	e := j.converse(solution, interactor)
	e.solution = outcome(program, solution.run, cmd.Limits)
	if j.checkers == nil || !e.acceptedSoFar() {
		return e
	}
	if len(interactor.run.Files) != 1 {
		e.err = problemError{errors.New("the interactor left no output file")}
		return e
	}
	e.checker, e.err = j.check(ctx, t, cmd.Limits, interactor.run.Files[0].Data)
	return e
}

// converse waits for both sides, and returns the interactor's part of the evidence
// with either side's error.
func (j *Judge) converse(solution, interactor *side) evidence {
	select {
	case <-solution.ended:
		if _, err := finished(solution.run, solution.err); err != nil {
			return evidence{err: err}
		} else if solution.run.Status != nsjail.OK {
			return j.awaitLastWord(solution, interactor)
		}
		return j.awaitRuling(solution, interactor)
	case <-interactor.ended:
	}
	r, err := j.interactor.rule(finished(interactor.run, interactor.err))
	if err != nil || !r.accepted {
		solution.kill() // nothing that it does from here on can matter
		<-solution.ended
		return evidence{err: errors.Join(err, solution.err), interactor: r, interactorFirst: true}
	}
	interactor.hangUp()
	<-solution.ended
	_, err = finished(solution.run, solution.err)
	return evidence{err: err, interactor: r, interactorFirst: true}
}

// awaitRuling gives the interactor its wall time to end in, after a solution that ended well.
func (j *Judge) awaitRuling(solution, interactor *side) evidence {
	solution.hangUp()
	limit := j.interactor.limits.WallTime
	ended, err := interactor.await(limit, nsjail.Unlimited)
	if err != nil {
		return evidence{err: fmt.Errorf("the %s: %w", j.interactor.role, err)}
	} else if !ended {
		return evidence{err: problemError{fmt.Errorf("the %s was still running %v after the solution had ended", j.interactor.role, limit)}}
	}
	r, err := j.interactor.rule(finished(interactor.run, interactor.err))
	return evidence{err: err, interactor: r}
}

// awaitLastWord waits briefly for the interactor after a solution that failed. That
// failure is the verdict, unless the interactor rejects what came before it or fails too.
func (j *Judge) awaitLastWord(solution, interactor *side) evidence {
	// The interactor first catches up, unaware of the end. Otherwise the scheduler would
	// choose the verdict of a solution that gives a wrong answer and then crashes.
	first, err := interactor.await(failureGrace, idleTime)
	ended, hungUpAt := first, interactor.lastSeen
	if err == nil && !ended {
		solution.hangUp()
		ended, err = interactor.await(failureGrace, nsjail.Unlimited)
	}
	if err != nil {
		return evidence{err: fmt.Errorf("the %s: %w", j.interactor.role, err)}
	} else if !ended || interactor.run.Status == nsjail.CPUTimeLimit {
		return evidence{} // It would have gone on, which a broken conversation may explain.
	}
	r, err := j.interactor.rule(finished(interactor.run, interactor.err))
	return evidence{err: err, interactor: r, interactorFirst: first || interactor.run.WallTime <= hungUpAt}
}
