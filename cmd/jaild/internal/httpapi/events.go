package httpapi

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/jail/jail/cmd/jaild/internal/engine"
	"github.com/jail/jail/cmd/jaild/internal/jsonparts"
)

const (
	eventStream = "text/event-stream"
	// maxEventOutput bounds the output in one event, which the client has to take
	// within its timeout.
	maxEventOutput = 64 << 10
)

// events sends server-sent events. The answer begins with the first, so that an
// error before it still has its HTTP status.
//
// A program never waits for the client: what it prints is held until it can be sent,
// within its output limit. The sandbox would not count such waiting as the program's
// time, so a slow client could keep a slot far beyond the wall time limit.
type events struct {
	c       *requestContext
	cancel  func()
	broken  atomic.Bool   // the client has gone, or was too slow
	printed chan struct{} // has a value if there may be new output

	mu    sync.Mutex // guards ended and the outputs
	ended bool       // no more output is taken
}

func (e *events) send(name string, value any) {
	if e.broken.Load() {
		return
	}
	text, err := jsonparts.Split(value)
	if err != nil {
		return
	}
	e.begin()
	fmt.Fprintf(e.c.w, "event: %s\ndata: ", name) // this only fills a buffer
	if e.c.writeText(text, "\n\n") != nil {
		e.broken.Store(true)
		e.cancel()
	}
}

func (e *events) begin() {
	if e.c.status == 0 {
		e.c.w.Header().Set("Cache-Control", "no-store")
		e.c.writeHeader(http.StatusOK, eventStream)
	}
}

// sendComment sends what clients ignore, to show that the answer goes on.
func (e *events) sendComment() {
	if e.broken.Load() {
		return
	}
	e.begin()
	if e.c.write([]byte(":\n\n")) != nil {
		e.broken.Store(true)
		e.cancel()
	}
}

// An output is one of the program's streams. Its events have the keys that the
// result object has for it.
type output struct {
	*events
	name   string
	unsent []byte
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.ended {
		return 0, io.ErrClosedPipe
	}
	o.c.streamed.Add(int64(len(p)))
	o.unsent = append(o.unsent, p...)
	select {
	case o.printed <- struct{}{}:
	default:
	}
	return len(p), nil
}

// take removes the output for one event. It leaves the first bytes of a character
// whose rest may still come.
func (o *output) take() []byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	n := min(len(o.unsent), maxEventOutput)
	if !o.ended || n < len(o.unsent) {
		n = jsonparts.WholeCharacters(o.unsent[:n])
	}
	data := o.unsent[:n]
	o.unsent = o.unsent[n:]
	if len(o.unsent) == 0 {
		o.unsent = nil // lets the array be collected
	}
	return data
}

// sendNext sends one event. It reports whether there was any output for it.
func (o *output) sendNext() bool {
	data := o.take()
	if len(data) == 0 {
		return false
	}
	event := map[string]any{o.name: string(data)}
	if !utf8.Valid(data) {
		event[o.name+"_base64"] = data
	}
	o.send(o.name, event)
	return true
}

// sendAll sends the output that is held. The streams take turns.
func sendAll(stdout, stderr *output) {
	for more := true; more; {
		sentStdout, sentStderr := stdout.sendNext(), stderr.sendNext()
		more = sentStdout || sentStderr
	}
}

// run runs a program on this machine, and returns once all its output is sent.
func (e *events) run(request *engine.Execute) (any, error) {
	stdout, stderr := &output{events: e, name: "stdout"}, &output{events: e, name: "stderr"}
	request.Stdout, request.Stderr = stdout, stderr
	var sender sync.WaitGroup
	sender.Go(func() {
		for range e.printed {
			sendAll(stdout, stderr)
		}
		sendAll(stdout, stderr)
	})
	result, err := e.c.runForClient(request)
	e.endOutput()
	defer e.limitRest().Stop()
	sender.Wait()
	return result, err
}

func (e *events) endOutput() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.ended = true
	close(e.printed)
}

// limitRest gives the client as long for all that is left as it would get for a whole
// answer. The caller stops the timer.
func (e *events) limitRest() *time.Timer {
	return time.AfterFunc(e.c.options.ClientTimeout, func() { e.broken.Store(true) })
}

// execute can send output as it comes only if this machine runs the job. Otherwise the job
// is queued, and its output comes in the result.
func (e *events) execute(request *engine.Execute) (any, error) {
	if here := e.c.engine; here != nil && request.Check(here.Rules(), here.Languages()) == nil {
		return e.run(request)
	}
	return e.c.awaitResult(request)
}

func (c *requestContext) wantsEvents() bool {
	return strings.Contains(c.r.Header.Get("Accept"), eventStream)
}

// stream answers with the events that produce sends, and then with its result or its error.
func (c *requestContext) stream(produce func(*events) (any, error)) error {
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	c.ctx = ctx
	e := &events{c: c, cancel: cancel, printed: make(chan struct{}, 1)}
	result, err := produce(e)
	if err == nil {
		e.send("result", result)
	} else if c.status != 0 {
		e.send("error", map[string]any{"error": errorMessage{c.clientError(err).message}})
	}
	return err
}
