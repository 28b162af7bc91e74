package nsjail

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"golang.org/x/sys/unix"

	"github.com/jail/jail/internal/sandbox/livefs"
	"github.com/jail/jail/mount"
)

// Snapshot writes the workspace's own files as a tar archive, for [WorkspaceOptions.Snapshot]:
// all that is in /box, /tmp and every other tmpfs, and the changes to its copy-on-write
// grants and its writable root. It holds no process, and nothing of any other grant.
//
// Commands go on running, so a file that one is writing may be caught halfway. A file
// that the program cannot read is an error.
func (w *Workspace) Snapshot(ctx context.Context, to io.Writer) error {
	return w.export(ctx, to, func(ctx context.Context, to io.Writer) error {
		return w.withOwnTrees(ctx, func(h *livefs.Helper, trees []livefs.Tree) error { return h.Save(to, trees) })
	})
}

func (w *Workspace) restore(ctx context.Context, from io.Reader) error {
	ctx, cancel := w.whileAlive(ctx)
	defer cancel()
	from = contextReader{ctx, from}
	return w.withOwnTrees(ctx, func(h *livefs.Helper, trees []livefs.Tree) error { return h.Restore(from, trees) })
}

func (w *Workspace) withOwnTrees(ctx context.Context, do func(*livefs.Helper, []livefs.Tree) error) error {
	var h *livefs.Helper
	var trees []livefs.Tree
	// In one turn, so that the helper is killed if the overlays are replaced.
	err := w.inTurn(ctx, func() (err error) {
		if trees, err = w.inst.ownTrees(); err == nil {
			h, err = w.startHelper(false)
		}
		return err
	})
	if err == nil {
		stop := context.AfterFunc(ctx, h.Interrupt)
		err = do(h, trees)
		stop()
		h.Close()
	}
	for _, tree := range trees {
		closeFD(&tree.Upper)
	}
	if err != nil {
		return fmt.Errorf("snapshot: %w", cmp.Or(w.Err(), err))
	}
	return nil
}

// ownTrees lists the mounts that keep their files in memory, parents first. The caller
// closes each Upper, also beside an error.
func (inst *instance) ownTrees() (trees []livefs.Tree, err error) {
	for _, e := range inst.plan {
		if e.Kind != mount.KindTmpfs && !e.CopyOnWrite {
			continue
		}
		tree := livefs.Tree{Path: e.Target, Size: e.Size, Upper: -1, Owner: inst.programUID}
		if e.CopyOnWrite {
			upper := inst.rootUpper
			for _, g := range inst.overlays {
				if g.entry == e {
					upper = g.Layers.Upper
				}
			}
			if tree.Upper, err = unix.FcntlInt(uintptr(upper), unix.F_DUPFD_CLOEXEC, 0); err != nil {
				return trees, err
			}
		}
		trees = append(trees, tree)
	}
	return trees, nil
}
