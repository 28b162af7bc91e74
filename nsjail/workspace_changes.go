package nsjail

import (
	"context"
	"errors"
	"io"

	"github.com/jail/jail/internal/sandbox/early/wire"
)

// Changes is [Sandbox.Changes]. Commands go on running meanwhile.
func (w *Workspace) Changes(ctx context.Context) (changes []Change, err error) {
	err = w.compare(ctx, func() (err error) {
		changes, err = w.inst.changes(ctx)
		return err
	})
	return changes, err
}

// Diff is [Sandbox.Diff]. Commands go on running meanwhile.
func (w *Workspace) Diff(ctx context.Context, to io.Writer) error {
	return w.export(ctx, to, func(ctx context.Context, to io.Writer) error {
		return w.compare(ctx, func() error { return w.inst.diff(ctx, to) })
	})
}

// compare calls do, which reads the overlays, once nobody else reads or replaces them.
func (w *Workspace) compare(ctx context.Context, do func() error) error {
	return holding(ctx, w.comparing, func() error { return w.use(do) })
}

// Apply is [Sandbox.Apply]. It cancels every command first, since they would keep the old
// overlay. If it finds a conflict or a sensitive change before that, they go on running.
func (w *Workspace) Apply(ctx context.Context) (applied []Change, err error) {
	err = w.replaceOverlays(ctx, func() error {
		scans, _, err := w.inst.scanToApply(ctx)
		closeScans(scans)
		if err != nil {
			return err
		}
		if err := w.killAll(Canceled); err != nil {
			return err
		}
		applied, err = w.inst.apply(ctx)
		return err
	})
	return applied, err
}

// Discard is [Sandbox.Discard]. It cancels every command first, since they would keep the old overlay.
func (w *Workspace) Discard(ctx context.Context) error {
	return w.replaceOverlays(ctx, func() error { return w.killAll(Canceled) })
}

// replaceOverlays calls first, which must end every command, and then drops the changes. No
// command can start in between. Without a copy-on-write grant it does nothing.
func (w *Workspace) replaceOverlays(ctx context.Context, first func() error) error {
	replace := func() error {
		if len(w.inst.overlays) == 0 {
			return nil
		} else if err := first(); err != nil {
			return err
		}
		return w.inst.replaceOverlays(func(request *wire.Overlays, trees ...int) (dirs []int, err error) {
			err = w.ask(request, trees, func(_ wire.Message, files []int) { dirs = files })
			return dirs, err
		})
	}
	err := holding(ctx, w.comparing, func() error { return w.inTurn(ctx, replace) })
	if errors.Is(err, ErrBroken) { // The init may only have been closed, or have expired.
		w.endBecauseOf(err)
		if ended := w.Err(); errors.Is(ended, ErrClosed) {
			return ended
		}
	}
	return err
}
