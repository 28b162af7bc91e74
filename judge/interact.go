package judge

import (
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"
	"time"

	"github.com/jail/jail/judge/internal/problem"
	"github.com/jail/jail/nsjail"
	"github.com/jail/jail/runner"
)

// A side is the solution or the interactor. The judge keeps a side's ends of both
// pipes open until it has seen that side end. So the other side cannot react to the
// end before the judge knows which ended first, and neither gets SIGPIPE.
type side struct {
	stdin, stdout nsjail.PipeEnd

	kill  context.CancelFunc
	ended chan struct{}
	run   nsjail.Result
	err   error
}

func (s *side) start(ctx context.Context, program program, cmd nsjail.Cmd) error {
	ctx, s.kill = context.WithCancel(ctx)
	cmd.Stdin, cmd.Stdout = s.stdin, s.stdout
	process, err := program.Start(ctx, cmd)
	if err != nil {
		return err
	}
	s.ended = make(chan struct{})
	go func() {
		s.run, s.err = process.Wait()
		close(s.ended)
	}()
	return nil
}

// hangUp lets the other side read end-of-file, and write without blocking.
func (s *side) hangUp() {
	s.stdout.Close()
	// The program shared this open file, and may have made it non-blocking.
	_ = syscall.SetNonblock(int(s.stdin.Fd()), false)
	go io.Copy(io.Discard, s.stdin.File) //nolint:errcheck // it ends when the pipe is closed
}

func (s *side) close() {
	if s.kill != nil {
		s.kill()
	}
	if s.ended != nil {
		<-s.ended
	}
	s.stdin.Close()
	s.stdout.Close()
}

// interact runs a solution against the interactor, and then asks the checker, if
// there is one, about the file that the interactor wrote.
func (j *Judge) interact(ctx context.Context, program *runner.Program, cmd nsjail.Cmd, t *problem.Test) evidence {
	interactorCmd, err := j.command(j.interactor, t, cmd.Limits, nil)
	if err != nil {
		return evidence{err: err}
	}
	if j.checker != nil {
		interactorCmd.Out = []nsjail.File{{Name: outputFile}}
	}
	// The interactor must not time out while it waits for a slow solution, so
	// converse applies its wall time from when the solution has ended.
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
	if err := solution.start(ctx, program, cmd); err != nil {
		return evidence{err: err}
	}
	e := j.converse(solution, interactor)
	e.solution = outcome(program, solution.run, cmd.Limits)
	if j.checker == nil || !e.acceptedSoFar() {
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
		solution.hangUp()
		r, err := j.awaitRuling(interactor)
		_, solutionErr := finished(solution.run, solution.err)
		return evidence{err: errors.Join(err, solutionErr), interactor: r}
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

// awaitRuling gives the interactor its wall time to end in.
func (j *Judge) awaitRuling(interactor *side) (*ruling, error) {
	var timeout <-chan time.Time
	if limit := j.interactor.limits.WallTime; limit != nsjail.Unlimited {
		timeout = time.After(limit)
	}
	select {
	case <-interactor.ended:
		return j.interactor.rule(finished(interactor.run, interactor.err))
	case <-timeout:
		return nil, problemError{fmt.Errorf("the %s was still running %v after the solution had ended", j.interactor.role, j.interactor.limits.WallTime)}
	}
}
