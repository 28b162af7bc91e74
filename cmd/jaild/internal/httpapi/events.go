package httpapi

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/jail/jail/cmd/jaild/internal/engine"
	"github.com/jail/jail/internal/jsonenc"
)

const eventStream = "text/event-stream"

// events sends server-sent events. The answer begins with the first, so that an
// error before it still has its HTTP status.
type events struct {
	c      *requestContext
	cancel func()

	mu    sync.Mutex
	ended bool
}

func (e *events) send(name string, value any) {
	data, err := jsonenc.Line(value)
	if e.ended || err != nil {
		return
	}
	if e.c.status == 0 {
		e.c.w.Header().Set("Cache-Control", "no-store")
		e.c.writeHeader(http.StatusOK, eventStream)
	}
	if err := e.c.write(fmt.Appendf(nil, "event: %s\ndata: %s\n", name, data)); err != nil {
		e.ended = true
		e.cancel()
	}
}

// An output is one of the program's streams. Its events have the keys that the
// result object has for it.
type output struct {
	*events
	name    string
	partial []byte // the first bytes of a character whose rest has not come yet
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	data := append(o.partial, p...)
	whole := len(data)
	for i := max(0, whole-utf8.UTFMax+1); i < whole; i++ {
		if !utf8.FullRune(data[i:]) {
			whole = i
		}
	}
	o.emit(data[:whole])
	o.partial = slices.Clone(data[whole:])
	if o.ended {
		return 0, io.ErrClosedPipe
	}
	return len(p), nil
}

func (o *output) emit(data []byte) {
	if len(data) == 0 {
		return
	}
	event := map[string]any{o.name: string(data)}
	if !utf8.Valid(data) {
		event[o.name+"_base64"] = data
	}
	o.send(o.name, event)
}

// stream answers with events. It can send output as it comes only if this machine runs
// the job. Otherwise the job is queued, and its output comes in the result.
func (c *requestContext) stream(request *engine.Execute) (err error) {
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	c.ctx = ctx
	e := &events{c: c, cancel: cancel}
	stdout, stderr := &output{events: e, name: "stdout"}, &output{events: e, name: "stderr"}
	var result any
	if c.engine != nil && request.Check(c.engine.Rules(), c.engine.Languages()) == nil {
		request.Stdout, request.Stderr = stdout, stderr
		result, err = c.runForClient(request)
	} else {
		result, err = c.awaitResult(request)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	defer func() { e.ended = true }() // a late Write must not use the ResponseWriter after the handler returns
	stdout.emit(stdout.partial)
	stderr.emit(stderr.partial)
	if err == nil {
		e.send("result", result)
	} else if c.status != 0 {
		e.send("error", map[string]any{"error": errorMessage{c.clientError(err).message}})
	}
	return err
}
