package nsjail

// This file keeps a caller's reader or writer, which may block, from holding up a workspace's end.

import (
	"cmp"
	"context"
	"io"
)

// whileAlive returns a context that also ends with the workspace.
func (w *Workspace) whileAlive(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(w.ctx, cancel)
	return ctx, func() { stop(); cancel() }
}

// export copies what produce writes. That runs in a goroutine of its own, where writing fails
// once ctx or the workspace has ended. So it releases what it holds even while to blocks.
func (w *Workspace) export(ctx context.Context, to io.Writer, produce func(context.Context, io.Writer) error) error {
	alive, cancel := w.whileAlive(ctx)
	from, pipe := io.Pipe()
	context.AfterFunc(alive, func() { pipe.CloseWithError(alive.Err()) })
	produced := make(chan struct{})
	defer func() { cancel(); <-produced }()
	go func() {
		defer close(produced)
		pipe.CloseWithError(produce(alive, pipe))
	}()
	if _, err := io.Copy(to, from); err != nil {
		return cmp.Or(w.Err(), ctx.Err(), err)
	}
	return nil
}

// A contextReader gives up on a Read when its context ends. That Read goes on in the background.
type contextReader struct {
	ctx  context.Context
	from io.Reader
}

func (r contextReader) Read(data []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	var n int
	own, read := make([]byte, len(data)), make(chan error, 1)
	go func() {
		var err error
		n, err = r.from.Read(own)
		read <- err
	}()
	select {
	case err := <-read:
		return copy(data, own[:n]), err
	case <-r.ctx.Done():
		return 0, r.ctx.Err()
	}
}
