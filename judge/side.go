package judge

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/jail/jail/internal/overrun"
	"github.com/jail/jail/nsjail"
)

// pollInterval is how often await looks at a side.
const pollInterval = 5 * time.Millisecond

// A side is the solution or the interactor. The judge keeps a side's ends of both
// pipes open until it has seen that side end. So the other side cannot react to the
// end before the judge knows which ended first, and neither gets SIGPIPE.
type side struct {
	stdin, stdout nsjail.PipeEnd

	process *nsjail.Process
	cpuWait time.Duration // its allowance
	kill    context.CancelFunc
	// lastSeen is its wall time when await last looked at it.
	lastSeen time.Duration

	ended chan struct{}
	run   nsjail.Result
	err   error
}

func (s *side) start(ctx context.Context, program program, cmd nsjail.Cmd) (err error) {
	ctx, s.kill = context.WithCancel(ctx)
	s.cpuWait = cmd.Limits.CPUWait
	cmd.Stdin, cmd.Stdout = s.stdin, s.stdout
	if s.process, err = program.Start(ctx, cmd); err != nil {
		return err
	}
	s.ended = make(chan struct{})
	go func() {
		s.run, s.err = s.process.Wait()
		close(s.ended)
	}()
	return nil
}

// await waits until the side has ended, or has been given limit in all, or has slept
// for maxSleep. Time in which it waits for a CPU counts toward neither.
func (s *side) await(limit, maxSleep time.Duration) (ended bool, err error) {
	if limit == nsjail.Unlimited {
		<-s.ended
		return true, nil
	}
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	before, err := s.process.Usage()
	for now := before; err == nil; now, err = s.process.Usage() {
		s.lastSeen = now.WallTime
		waited := now.CPUWait - before.CPUWait
		given := now.WallTime - before.WallTime - waited
		slept := given - (now.CPUTime - before.CPUTime)
		if overrun.Passed(given, limit) || overrun.Passed(slept, maxSleep) {
			return false, nil
		} else if overrun.Passed(waited, s.cpuWait) {
			return false, fmt.Errorf("%w: the program waited for a CPU longer than the %v allowed", nsjail.ErrOverloaded, s.cpuWait)
		}
		select {
		case <-s.ended:
			return true, nil
		case <-ticker.C:
		}
	}
	if !errors.Is(err, os.ErrProcessDone) {
		return false, err
	}
	<-s.ended
	return true, nil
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
