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

// A party is one side of a conversation. We hold its ends of both pipes for as
// long as it runs, so the other side learns of its end only after we have. That
// keeps cause and effect in order, and spares everybody SIGPIPE.
type party struct {
	stdin, stdout nsjail.PipeEnd

	kill  context.CancelFunc
	ended chan struct{}
	run   nsjail.Result
	err   error
}

func newParties() (solution, jury *party, err error) {
	solution, jury = &party{}, &party{}
	if solution.stdin, jury.stdout, err = nsjail.Pipe(); err == nil {
		jury.stdin, solution.stdout, err = nsjail.Pipe()
	}
	return solution, jury, err
}

func (p *party) start(ctx context.Context, program program, cmd nsjail.Cmd) error {
	ctx, p.kill = context.WithCancel(ctx)
	cmd.Stdin, cmd.Stdout = p.stdin, p.stdout
	process, err := program.Start(ctx, cmd)
	if err != nil {
		return err
	}
	p.ended = make(chan struct{})
	go func() {
		p.run, p.err = process.Wait()
		close(p.ended)
	}()
	return nil
}

// hangUp lets the other side read end-of-file, and write without blocking.
func (p *party) hangUp() {
	p.stdout.Close()
	// The flag is shared with the program, which may have changed it.
	_ = syscall.SetNonblock(int(p.stdin.Fd()), false)
	go io.Copy(io.Discard, p.stdin.File) //nolint:errcheck // it ends when the pipe is closed
}

func (p *party) close() {
	if p.kill != nil {
		p.kill()
	}
	if p.ended != nil {
		<-p.ended
	}
	p.stdin.Close()
	p.stdout.Close()
}

// interact runs a solution against the interactor. What counts is, in order: the
// interactor's failure, its rejection if it ended first, the solution's own
// failure, and the interactor's ruling.
func (j *Judge) interact(ctx context.Context, program *runner.Program, cmd nsjail.Cmd, t *problem.Test) (TestResult, error) {
	juryCmd, err := j.command(j.interactor, t, nil)
	if err != nil {
		return TestResult{}, err
	}
	if j.checker != nil {
		juryCmd.Out = []nsjail.File{{Name: outputFile}}
	}
	// Waiting for the solution is not its fault: its clock starts when that ends.
	juryCmd.Limits.WallTime = nsjail.Unlimited

	solution, jury, err := newParties()
	defer solution.close()
	defer jury.close()
	if err != nil {
		return TestResult{}, err
	}
	if err := jury.start(ctx, j.interactor, juryCmd); err != nil {
		_, err = j.interactor.rule(nsjail.Result{}, err)
		return TestResult{}, err
	} else if err := solution.start(ctx, program, cmd); err != nil {
		return TestResult{}, err
	}
	ruling, decisive, juryErr := j.converse(solution, jury)
	result := outcome(program, solution.run, cmd.Limits)
	if err := errors.Join(juryErr, solution.err); err != nil {
		return result, err
	} else if !decisive && solution.run.Status == nsjail.Canceled {
		return result, errCanceled
	} else if !decisive && result.Verdict != Accepted {
		return result, nil
	}
	if ruling.accepted && j.checker != nil {
		if len(jury.run.Files) != 1 {
			return result, fault{errors.New("the interactor left no output file")}
		} else if ruling, err = j.check(ctx, t, jury.run.Files[0].Data); err != nil {
			return result, err
		}
	}
	return result, j.award(&result, t, ruling)
}

// converse waits for both sides. The ruling is decisive if it was made while the
// solution ran, and nothing that this did afterwards can matter.
func (j *Judge) converse(solution, jury *party) (r ruling, decisive bool, err error) {
	select {
	case <-jury.ended:
		r, err = j.interactor.rule(finished(jury.run, jury.err))
		if decisive = err != nil || !r.accepted; decisive {
			solution.kill()
		} else {
			jury.hangUp()
		}
		<-solution.ended
		return r, decisive, err
	case <-solution.ended:
		solution.hangUp()
	}
	var late <-chan time.Time
	if limit := j.interactor.limits.WallTime; limit != nsjail.Unlimited {
		late = time.After(limit)
	}
	select {
	case <-jury.ended:
		r, err = j.interactor.rule(finished(jury.run, jury.err))
	case <-late:
		err = fault{fmt.Errorf("the %s was still running %v after the solution had ended", j.interactor.role, j.interactor.limits.WallTime)}
	}
	return r, false, err
}
