package httpapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jail/jail/cmd/jaild/internal/engine"
	"github.com/jail/jail/cmd/jaild/internal/jsonparts"
	"github.com/jail/jail/cmd/jaild/internal/problemcache"
	"github.com/jail/jail/cmd/jaild/internal/queue"
	"github.com/jail/jail/internal/jsonenc"
	"github.com/jail/jail/nsjail"
)

// A requestContext is what a handler works with: one request, its answer, and the
// service. The handlers are its methods.
type requestContext struct {
	*service
	w      http.ResponseWriter
	r      *http.Request
	ctx    context.Context
	memory reservation
	status int // zero until the answer has begun
	// hasPostSlot is true once the request counts among the POSTs in progress.
	hasPostSlot bool
	// streamed counts the bytes that a program has printed to go out as events.
	streamed atomic.Int64
}

// maxEncodedAtOnce is the most that a request may hold for its answer to be escaped in
// one piece, which is quicker. The body counts, since an answer can repeat it.
const maxEncodedAtOnce = 16 << 10

// reply answers with JSON. A large value must have its memory reserved. Its long
// strings are escaped as they are sent.
func (c *requestContext) reply(status int, value any) error {
	if c.memory.total() <= maxEncodedAtOnce {
		data, err := jsonenc.Line(value)
		if err != nil {
			return err
		}
		return c.replyBytes(status, "application/json", data)
	}
	text, err := jsonparts.Split(value)
	if err != nil {
		return err
	}
	c.w.Header().Set("Content-Length", strconv.FormatInt(text.Len()+1, 10))
	c.writeHeader(status, "application/json")
	return c.writeText(text, "\n")
}

// A download is the writing of a large answer.
type download struct {
	transfer
	to io.Writer
}

func (d *download) Write(p []byte) (int, error) {
	n, err := d.to.Write(p)
	d.advance(n)
	return n, err
}

// writeText sends text and then end, within the client's timeout.
func (c *requestContext) writeText(text *jsonparts.Text, end string) error {
	control := http.NewResponseController(c.w)
	if err := control.SetWriteDeadline(time.Now().Add(c.options.ClientTimeout)); err != nil {
		return err
	}
	d := &download{transfer{memory: &c.memory, setDeadline: control.SetWriteDeadline}, c.w}
	d.begin()
	defer d.end()
	if _, err := text.WriteTo(d); err != nil {
		return err
	}
	if _, err := io.WriteString(d, end); err != nil {
		return err
	}
	return control.Flush()
}

func (c *requestContext) replyText(text string) error {
	return c.replyBytes(http.StatusOK, "text/plain", []byte(text))
}

func (c *requestContext) replyBytes(status int, contentType string, data []byte) error {
	c.w.Header().Set("Content-Length", strconv.Itoa(len(data)))
	c.writeHeader(status, contentType)
	return c.write(data)
}

func (c *requestContext) writeHeader(status int, contentType string) {
	c.w.Header().Set("Content-Type", contentType)
	c.w.Header().Set("X-Content-Type-Options", "nosniff")
	c.status = status
	c.w.WriteHeader(status)
}

func (c *requestContext) write(data []byte) error {
	control := http.NewResponseController(c.w)
	if err := control.SetWriteDeadline(time.Now().Add(c.options.ClientTimeout)); err != nil {
		return err
	}
	if _, err := c.w.Write(data); err != nil {
		return err
	}
	return control.Flush()
}

// An httpError is one whose text is meant for the client.
type httpError struct {
	status  int
	message string
}

func (e *httpError) Error() string { return e.message }

func badRequest(format string, args ...any) error {
	return &httpError{http.StatusBadRequest, fmt.Sprintf(format, args...)}
}

var errNoQueue = &httpError{http.StatusServiceUnavailable, "the queue cannot be reached"}

// clientError gives an error its status and the message that a client may see. An
// unexpected error goes only to the log.
func (c *requestContext) clientError(err error) *httpError {
	if known, ok := errors.AsType[*httpError](err); ok {
		return known
	}
	switch _, invalid := errors.AsType[engine.Invalid](err); {
	case invalid:
		return &httpError{http.StatusUnprocessableEntity, err.Error()}
	case errors.Is(err, queue.ErrFull), errors.Is(err, queue.ErrUnavailable):
		return &httpError{http.StatusServiceUnavailable, err.Error()}
	case errors.Is(err, nsjail.ErrOverloaded):
		return &httpError{http.StatusServiceUnavailable, queue.OverloadedMessage}
	case errors.Is(err, queue.ErrNoRoom), errors.Is(err, problemcache.ErrDiskFull):
		return &httpError{http.StatusInsufficientStorage, err.Error()}
	case errors.Is(err, queue.ErrNotFound), errors.Is(err, queue.ErrNoProblem):
		return &httpError{http.StatusNotFound, err.Error()}
	case errors.Is(err, queue.ErrNewer):
		return &httpError{http.StatusInternalServerError, err.Error()}
	case c.ctx.Err() != nil:
		return &httpError{http.StatusServiceUnavailable, "the request was canceled: the server is stopping, or the client has gone"}
	case !c.queue.Connected():
		return errNoQueue
	}
	slog.Error("a request failed", "route", c.r.Pattern, "error", err)
	return &httpError{http.StatusInternalServerError, "the service failed; its log has the cause"}
}

// An errorMessage is the value of "error" in the native API. It has the shape of a
// plugin's error. Judge0's API has a plain string there.
type errorMessage struct {
	Message string `json:"message"`
}

func (c *requestContext) replyError(err error) {
	failure := c.clientError(err)
	if failure.status == http.StatusServiceUnavailable {
		c.w.Header().Set("Retry-After", "1")
	}
	var body any = failure.message
	if strings.HasPrefix(c.r.URL.Path, "/v1/") {
		body = errorMessage{failure.message}
	}
	_ = c.reply(failure.status, map[string]any{"error": body}) // if this fails, the client has gone
}
