package nsjail

import (
	"context"
	"sync"

	"github.com/jail/jail/internal/imagestore"
)

// A Sandbox runs commands over the same files. Each has its own limits and
// figures, and leaves no process behind.
//
// It is safe for concurrent use: commands and copies take turns. For commands
// that run side by side, use a [Pool].
//
// If its init dies, commands and CopyIn fail with [ErrBroken]. CopyOut, Changes,
// Diff and Apply still work.
type Sandbox struct {
	idle   chan *instance // holds the instance while nobody uses it
	ctx    context.Context
	cancel context.CancelFunc
	close  func() error
	image  *imagestore.Image // nil without one
}

// NewSandbox starts a sandbox, which the caller must Close. The context covers
// only the start.
func NewSandbox(ctx context.Context, config Config) (*Sandbox, error) {
	return newSandbox(ctx, &factory{keepsChanges: true}, config, Limits{}.WithDefaults())
}

func newSandbox(ctx context.Context, f *factory, config Config, first Limits) (*Sandbox, error) {
	f, inst, err := f.open(ctx, config, first)
	if err != nil {
		return nil, err
	}
	s := &Sandbox{idle: make(chan *instance, 1), image: f.image}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.close = sync.OnceValue(func() error {
		s.cancel()
		(<-s.idle).close()
		return f.close()
	})
	s.idle <- inst
	return s, nil
}

// Run runs cmd and waits for it. If ctx ends while it runs, the status is Canceled.
func (s *Sandbox) Run(ctx context.Context, cmd Cmd) (Result, error) {
	return runCmd(ctx, s, withDefaults(cmd, s.image))
}

// Start returns once the program runs. The context covers the whole run.
func (s *Sandbox) Start(ctx context.Context, cmd Cmd) (*Process, error) {
	return startCmd(ctx, s, withDefaults(cmd, s.image))
}

// CopyIn copies files into /box, as [Cmd.In] does.
func (s *Sandbox) CopyIn(ctx context.Context, files ...File) error {
	return s.withFiles(ctx, files, func(inst *instance, files []File) error {
		if inst.broken == nil && !inst.alive() {
			inst.broken = errInitDied
		}
		if err := inst.checkUsable(); err != nil {
			return err
		}
		return inst.copyIn(files)
	})
}

// CopyOut copies files out of /box, as [Cmd.Out] does, and returns those that
// have no Host.
func (s *Sandbox) CopyOut(ctx context.Context, files ...File) (read []File, err error) {
	err = s.withFiles(ctx, files, func(inst *instance, files []File) (err error) {
		read, err = inst.copyOut(files, true)
		return err
	})
	return read, err
}

func (s *Sandbox) withFiles(ctx context.Context, files []File, use func(*instance, []File) error) error {
	files, err := checkFiles(files)
	if err != nil {
		return err
	}
	return s.withInstance(ctx, func(inst *instance) error { return use(inst, files) })
}

func (s *Sandbox) withInstance(ctx context.Context, use func(*instance) error) error {
	inst, _, err := s.acquire(ctx)
	if err != nil {
		return err
	}
	defer s.release(inst)
	return use(inst)
}

// Close cancels a running command and returns once nothing of the sandbox is
// left. Its error includes any failure to clean up after an earlier command.
// Further calls do nothing.
func (s *Sandbox) Close() error { return s.close() }

func (s *Sandbox) acquire(ctx context.Context) (*instance, context.Context, error) {
	inst, err := takeInstance(ctx, s.ctx, s.idle)
	return inst, s.ctx, err
}

func (s *Sandbox) release(inst *instance) { s.idle <- inst }

// takeInstance waits for an idle one, unless the caller has given up or the owner is closed.
func takeInstance(ctx, ownerCtx context.Context, idle chan *instance) (*instance, error) {
	if ctx.Err() == nil && ownerCtx.Err() == nil {
		select {
		case inst := <-idle:
			return inst, nil
		case <-ctx.Done():
		case <-ownerCtx.Done():
		}
	}
	if ownerCtx.Err() != nil {
		return nil, ErrClosed
	}
	return nil, ctx.Err()
}
