package httpapi

// This file puts the service's guards and its memory budget around package e2b.

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/jail/jail/cmd/jaild/internal/e2b"
	"github.com/jail/jail/internal/units"
)

// fitWorkspaces lowers their number to what fits into size beside the largest job, and
// returns what is left for jobs. Theirs is set aside for good, since a job cannot wait
// for a workspace to end.
func fitWorkspaces(options *Options, size int64) (int64, error) {
	asked, each := options.Workspaces.Count, options.Workspaces.MemoryEach()
	spare := max(size-options.Engine.Rules.Max.MemoryBytes, 0)
	fit := int(min(int64(asked), spare/each))
	if asked > 0 && fit == 0 {
		return 0, fmt.Errorf("--workspaces: one takes up to %s, and %s is free beside one job: lower --workspace-memory or --max-memory",
			units.FormatSize(each), units.FormatSize(spare))
	} else if fit < asked {
		slog.Warn("fewer than --workspaces fit into the memory that is free: lower --workspace-memory for more",
			"asked", asked, "workspaces", fit, "each", units.FormatSize(each))
	}
	options.Workspaces.Count = fit
	return size - int64(fit)*each, nil
}

func (s *service) startWorkspaces(stop context.Context) (err error) {
	o, engine := s.options.Workspaces, s.options.Engine
	o.Token, o.ClientTimeout, o.MaxBody = s.options.Token, s.options.ClientTimeout, s.options.MaxBody
	o.Config, o.Languages = engine.Config, engine.Languages
	o.Config.AllowHosts, o.Config.Relay = engine.Rules.AllowHosts, engine.Rules.Relay
	s.workspaces, err = e2b.New(stop, o)
	return err
}

func (s *service) serveWorkspace(w http.ResponseWriter, r *http.Request, route e2b.Route) {
	start := time.Now()
	c := s.newRequest(w, r)
	defer c.memory.release()
	defer c.count(route.Name, start)
	var answered bool
	var err error
	if route.Access != e2b.Website {
		answered, err = c.guardOrigin()
	}
	if err == nil && route.Access == e2b.APIKey && !c.isToken(r.Header.Get("X-Api-Key")) && !c.hasToken() {
		err = &httpError{http.StatusUnauthorized, "the API key must be this server's token"}
	}
	if !answered {
		c.status = http.StatusOK // for an answer that ends in a panic, as a proxy's does when it is cut short
		c.status = route.Serve(workspaceWriter{w, &c.memory}, r, workspaceBudget{c}, workspaceError(err))
	}
}

func workspaceError(err error) error {
	if known, ok := errors.AsType[*httpError](err); ok {
		return &e2b.Error{Status: known.status, Message: known.message}
	}
	return err
}

type workspaceBudget struct{ request *requestContext }

func (b workspaceBudget) Body(limit int64) ([]byte, error) {
	data, err := b.request.rawBody(min(limit, b.request.options.MaxBody))
	return data, workspaceError(err)
}

func (b workspaceBudget) Reserve(bytes int64) error {
	return workspaceError(b.request.memory.grow(b.request.ctx, bytes, 0))
}

func (b workspaceBudget) Release() { b.request.memory.release() }

// A workspaceWriter lets the budget drop a client that holds memory and has stopped reading.
type workspaceWriter struct {
	http.ResponseWriter
	memory *reservation
}

func (w workspaceWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w workspaceWriter) Write(p []byte) (written int, err error) {
	d := &download{transfer{memory: w.memory, setDeadline: http.NewResponseController(w).SetWriteDeadline}, w.ResponseWriter}
	d.begin()
	defer d.end()
	for part := range slices.Chunk(p, minProgress) {
		n, err := d.Write(part)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}
