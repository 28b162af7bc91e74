package nsjail

import (
	"context"
	"errors"
	"sync"
)

// A Sandbox runs commands over the same files. Each has its own limits and
// figures, and leaves no process behind.
//
// It is safe for concurrent use: commands and copies take turns. For commands
// that run side by side, use a [Pool].
type Sandbox struct {
	turn   chan *box // holds the box while nobody uses it
	ctx    context.Context
	cancel context.CancelFunc
	close  func() error
}

// NewSandbox starts a sandbox, which the caller must Close. The context covers
// only the start.
func NewSandbox(ctx context.Context, config Config) (*Sandbox, error) {
	return newSandbox(ctx, config, Limits{}.WithDefaults())
}

func newSandbox(ctx context.Context, config Config, first Limits) (*Sandbox, error) {
	site, b, err := openSite(ctx, config, first)
	if err != nil {
		return nil, err
	}
	s := &Sandbox{turn: make(chan *box, 1)}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.close = sync.OnceValue(func() error {
		s.cancel()
		return errors.Join((<-s.turn).close(), site.close())
	})
	s.turn <- b
	return s, nil
}

// Run runs cmd and waits for it. If ctx ends while it runs, the status is Canceled.
func (s *Sandbox) Run(ctx context.Context, cmd Cmd) (Result, error) { return runCmd(ctx, s, cmd) }

// Start returns once the program runs. The context covers the whole run.
func (s *Sandbox) Start(ctx context.Context, cmd Cmd) (*Process, error) { return startCmd(ctx, s, cmd) }

// CopyIn copies files into /box, as [Cmd.In] does.
func (s *Sandbox) CopyIn(ctx context.Context, files ...File) error {
	return s.withFiles(ctx, files, (*box).copyIn)
}

// CopyOut copies files out of /box, as [Cmd.Out] does, and returns those that
// have no Host.
func (s *Sandbox) CopyOut(ctx context.Context, files ...File) (read []File, err error) {
	err = s.withFiles(ctx, files, func(b *box, files []File) (err error) {
		read, err = b.copyOut(files, true)
		return err
	})
	return read, err
}

func (s *Sandbox) withFiles(ctx context.Context, files []File, use func(*box, []File) error) error {
	files, err := checkFiles(files)
	if err != nil {
		return err
	}
	b, _, err := s.borrow(ctx)
	if err != nil {
		return err
	}
	defer s.giveBack(b)
	return use(b, files)
}

// Close cancels a running command and returns once nothing of the sandbox is
// left. Further calls do nothing.
func (s *Sandbox) Close() error { return s.close() }

func (s *Sandbox) borrow(ctx context.Context) (*box, context.Context, error) {
	b, err := takeBox(ctx, s.ctx, s.turn)
	return b, s.ctx, err
}

func (s *Sandbox) giveBack(b *box) { s.turn <- b }

// takeBox waits for a box, unless the caller has given up or the lender is closed.
func takeBox(ctx, lenderCtx context.Context, boxes chan *box) (*box, error) {
	if ctx.Err() == nil && lenderCtx.Err() == nil {
		select {
		case b := <-boxes:
			return b, nil
		case <-ctx.Done():
		case <-lenderCtx.Done():
		}
	}
	if lenderCtx.Err() != nil {
		return nil, ErrClosed
	}
	return nil, ctx.Err()
}
