package httpapi

import (
	"context"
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
	x      *exchange
	cancel func()

	mu    sync.Mutex
	ended bool
}

func (e *events) send(name string, value any) {
	data, err := jsonenc.Line(value) // one line, with its end
	if e.ended || err != nil {
		return
	}
	if e.x.status == 0 {
		e.x.w.Header().Set("Cache-Control", "no-store")
		e.x.begin(http.StatusOK, eventStream)
	}
	if e.x.write(slices.Concat([]byte("event: "+name+"\ndata: "), data, []byte("\n"))) != nil {
		e.ended = true
		e.cancel()
	}
}

// An output is one of the program's streams. Its events have the keys that the
// result object has for it.
type output struct {
	*events
	name    string
	partial []byte // the start of a character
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

// stream runs a request here if this machine can. Otherwise the output comes in the result.
func (x *exchange) stream(o order, request *engine.Execute) (err error) {
	ctx, cancel := context.WithCancel(x.ctx)
	defer cancel()
	x.ctx = ctx
	e := &events{x: x, cancel: cancel}
	stdout, stderr := &output{events: e, name: "stdout"}, &output{events: e, name: "stderr"}
	var result any
	if x.engine != nil && request.Check(x.engine.Rules(), x.engine.Languages()) == nil {
		request.Stdout, request.Stderr = stdout, stderr
		result, err = x.runNow(o)
	} else {
		result, err = x.result(o)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	defer func() { e.ended = true }() // a write that outlasts the run must not touch the answer
	stdout.emit(stdout.partial)
	stderr.emit(stderr.partial)
	if err == nil {
		e.send("result", result)
	} else if x.status != 0 {
		e.send("error", map[string]any{"error": problem{x.explain(err).message}})
	}
	return err
}
