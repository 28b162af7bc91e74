package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jail/jail/cmd/jaild/internal/notebook"
	"github.com/jail/jail/nsjail"
)

const (
	maxNameLength = 64
	defaultName   = "default"
	// A workspace's own time to live is never reached, since it expires here when it is idle.
	forever = 99 * 365 * 24 * time.Hour
)

// A workspaceInput is the argument that every tool has.
type workspaceInput struct {
	Workspace string `json:"workspace,omitempty" jsonschema:"a name of your choice, to keep separate sets of files; leave it out for the usual one"`
}

func (in workspaceInput) name() string { return cmp.Or(in.Workspace, defaultName) }

// A workspaceOutput is part of every result that comes from a workspace.
type workspaceOutput struct {
	NewWorkspace bool `json:"new_workspace,omitempty" jsonschema:"the workspace was made for this call: it is new, was reset or had expired"`
}

// workspaces are sandboxes by name, made on first use.
type workspaces struct {
	open  func(ctx context.Context, name string) (*workspace, error)
	limit int
	idle  time.Duration

	// mu is held while a sandbox opens or closes, so that close cannot miss one.
	mu   sync.Mutex
	live map[string]*workspace // nil once closed
}

type workspace struct {
	*nsjail.Workspace
	caches []*mountedCache

	// These two are guarded by the mutex of workspaces.
	users  int
	expiry *time.Timer // nil while it is in use

	turn    chan struct{}               // full while a call has its turn
	kernels map[string]*notebook.Kernel // by language; for the call that has the turn

	mu         sync.Mutex
	background []*background // oldest first
}

// inTurn runs work when no other call that takes turns is under way.
func (w *workspace) inTurn(ctx context.Context, work func() error) error {
	select {
	case w.turn <- struct{}{}:
		defer func() { <-w.turn }()
		if err := cmp.Or(w.Err(), ctx.Err()); err != nil {
			return err
		} else if _, err := w.RenewMemory(ctx); err != nil {
			return err
		}
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// stopAll ends every process. Each belongs to a job, since none outlives its own.
func (w *workspace) stopAll() {
	for _, job := range w.Jobs() {
		if isRunning(job) && job.Kill() == nil {
			<-job.Done()
		}
	}
}

func newWorkspaces(open func(context.Context, string) (*workspace, error), limit int, idle time.Duration) *workspaces {
	return &workspaces{open: open, limit: cmp.Or(limit, defaultWorkspaces), idle: cmp.Or(idle, defaultIdle), live: map[string]*workspace{}}
}

// use runs work in a workspace, which it makes if need be and keeps from expiring meanwhile.
func (ws *workspaces) use(ctx context.Context, in workspaceInput, work func(*workspace) error) (workspaceOutput, error) {
	w, made, err := ws.acquire(ctx, in.name())
	if err != nil {
		return workspaceOutput{}, err
	}
	defer ws.release(in.name(), w)
	err = work(w)
	if ended := w.Err(); ended != nil && err != nil {
		ws.dropBroken(in.name(), w)
		err = fmt.Errorf("the workspace was reset or has died, and its files are gone (%w); the next call gets a new one", ended)
	} else if err != nil && made {
		err = fmt.Errorf("%w (the workspace is new: it had not been used, was reset or had expired)", err)
	}
	return workspaceOutput{NewWorkspace: made}, err
}

// useInTurn is like use, and first waits for the workspace's earlier calls.
func (ws *workspaces) useInTurn(ctx context.Context, in workspaceInput, work func(*workspace) error) (workspaceOutput, error) {
	return ws.use(ctx, in, func(w *workspace) error {
		return w.inTurn(ctx, func() error { return work(w) })
	})
}

func (ws *workspaces) acquire(ctx context.Context, name string) (w *workspace, made bool, err error) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	w = ws.live[name]
	switch {
	case w != nil:
		w.stopExpiry()
	case ws.live == nil:
		return nil, false, errors.New("the server is shutting down")
	case len(name) > maxNameLength:
		return nil, false, fmt.Errorf("a workspace's name has at most %d bytes", maxNameLength)
	case len(ws.live) == ws.limit:
		return nil, false, fmt.Errorf("there can be only %d workspaces: use or reset one of %s",
			ws.limit, strings.Join(slices.Sorted(maps.Keys(ws.live)), ", "))
	default:
		w, err = ws.open(ctx, name)
		if err != nil {
			return nil, false, fmt.Errorf("make the workspace: %w", err)
		}
		ws.live[name], made = w, true
	}
	w.users++
	return w, made, nil
}

func (w *workspace) stopExpiry() {
	if w.expiry != nil {
		w.expiry.Stop()
		w.expiry = nil
	}
}

func (ws *workspaces) release(name string, w *workspace) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	w.users--
	if w.users > 0 || ws.idle < 0 || ws.live[name] != w {
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(ws.idle, func() {
		ws.mu.Lock()
		defer ws.mu.Unlock()
		if w.expiry != timer { // a call got the lock first
			return
		}
		w.stopAll()
		if w.hasChanges() {
			slog.Info("an idle workspace is kept for its changes, and its commands are stopped", "workspace", name)
		} else if err := ws.drop(name); err != nil {
			slog.Error("cannot clean up an idle workspace", "workspace", name, "error", err)
		} else {
			slog.Info("an idle workspace has expired", "workspace", name)
		}
	})
	w.expiry = timer
}

// dropBroken makes way for a new workspace, unless another call has done so.
func (ws *workspaces) dropBroken(name string, w *workspace) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.live[name] != w {
		return
	}
	slog.Warn("a workspace has died", "workspace", name)
	if err := ws.drop(name); err != nil {
		slog.Error("cannot clean up a dead workspace", "workspace", name, "error", err)
	}
}

// drop closes a workspace, if there is one of that name. The caller holds ws.mu.
func (ws *workspaces) drop(name string) error {
	w := ws.live[name]
	if w == nil {
		return nil
	}
	delete(ws.live, name)
	w.stopExpiry()
	return w.Close()
}

// close calls last on each workspace before it closes that.
func (ws *workspaces) close(last func(name string, w *workspace)) (err error) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for name, w := range ws.live {
		last(name, w)
		err = errors.Join(err, ws.drop(name))
	}
	ws.live = nil
	return err
}

type resetOutput struct {
	Existed bool `json:"existed" jsonschema:"false if there was no such workspace"`
}

func (s *server) reset(_ context.Context, in workspaceInput) (resetOutput, error) {
	ws := s.workspaces
	ws.mu.Lock()
	defer ws.mu.Unlock()
	w := ws.live[in.name()]
	if w != nil && w.hasChanges() {
		return resetOutput{}, errors.New("the workspace has changes that are not applied: if they may be lost, call discard_changes first")
	}
	return resetOutput{w != nil}, ws.drop(in.name())
}
