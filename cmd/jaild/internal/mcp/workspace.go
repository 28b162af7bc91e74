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

	"github.com/jail/jail/nsjail"
)

const maxNameLength = 64

// A workspaceInput is the argument that every tool has.
type workspaceInput struct {
	Workspace string `json:"workspace,omitempty" jsonschema:"a name of your choice, to keep separate sets of files; leave it out for the usual one"`
}

func (in workspaceInput) name() string { return cmp.Or(in.Workspace, "default") }

// A workspaceOutput is part of every result that comes from a workspace.
type workspaceOutput struct {
	NewWorkspace bool `json:"new_workspace,omitempty" jsonschema:"the workspace was made for this call: it is new, was reset or had expired"`
}

// workspaces are sandboxes by name, made on first use.
type workspaces struct {
	open  func(context.Context) (*workspace, error)
	limit int
	idle  time.Duration

	// mu is held while a sandbox opens or closes, so that close cannot miss one.
	mu   sync.Mutex
	live map[string]*workspace // nil once closed
}

type workspace struct {
	*nsjail.Sandbox
	caches []*mountedCache
	users  int
	expiry *time.Timer // nil while it is in use
}

func newWorkspaces(open func(context.Context) (*workspace, error), limit int, idle time.Duration) *workspaces {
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
	if errors.Is(err, nsjail.ErrClosed) {
		err = errors.New("the workspace was reset or died while this call waited for its turn, and its files are gone")
	} else if errors.Is(err, nsjail.ErrBroken) {
		ws.dropBroken(in.name(), w)
		err = fmt.Errorf("the workspace has died, and its files are gone (%w); the next call gets a new one", err)
	} else if err != nil && made {
		err = fmt.Errorf("%w (the workspace is new: it had not been used, was reset or had expired)", err)
	}
	return workspaceOutput{NewWorkspace: made}, err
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
		w, err = ws.open(ctx)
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
		if err := ws.drop(name); err != nil {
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

func (ws *workspaces) close() (err error) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for name := range ws.live {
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
	existed := ws.live[in.name()] != nil
	return resetOutput{existed}, ws.drop(in.name())
}
