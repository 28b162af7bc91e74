package httpapi

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/jail/jail/cmd/jaild/internal/engine"
	"github.com/jail/jail/cmd/jaild/internal/queue"
	"github.com/jail/jail/internal/jsonenc"
)

// An exchange is one request and its answer.
type exchange struct {
	*service
	w      http.ResponseWriter
	r      *http.Request
	ctx    context.Context
	memory share
	status int // zero until the answer has begun
	ran    run // counted once the answer is out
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

// explain says what a client may know of an error. The rest goes to the log.
func (x *exchange) explain(err error) *httpError {
	if known, ok := errors.AsType[*httpError](err); ok {
		return known
	}
	switch _, invalid := errors.AsType[engine.Invalid](err); {
	case invalid:
		return &httpError{http.StatusUnprocessableEntity, err.Error()}
	case errors.Is(err, queue.ErrFull):
		return &httpError{http.StatusServiceUnavailable, err.Error()}
	case errors.Is(err, queue.ErrNotFound):
		return &httpError{http.StatusNotFound, err.Error()}
	case errors.Is(err, queue.ErrNewer):
		return &httpError{http.StatusInternalServerError, err.Error()}
	case x.ctx.Err() != nil:
		return &httpError{http.StatusServiceUnavailable, "the request was canceled: the server is stopping, or the client has gone"}
	case !x.queue.Connected():
		return errNoQueue
	}
	slog.Error("a request failed", "route", x.r.Pattern, "error", err)
	return &httpError{http.StatusInternalServerError, "the service failed; its log has the cause"}
}

// problem is the native API's error, which has the shape of a plugin's.
type problem struct {
	Message string `json:"message"`
}

func (x *exchange) fail(err error) {
	failure := x.explain(err)
	if failure.status == http.StatusServiceUnavailable {
		x.w.Header().Set("Retry-After", "1")
	}
	var body any = failure.message
	if strings.HasPrefix(x.r.URL.Path, "/v1/") {
		body = problem{failure.message}
	}
	_ = x.reply(failure.status, map[string]any{"error": body}) // strings always encode
}

func (x *exchange) reply(status int, value any) error {
	data, err := jsonenc.Line(value)
	if err == nil {
		x.memory.owe(2 * int64(len(data))) // the value, too
		x.send(status, "application/json", data)
	}
	return err
}

func (x *exchange) send(status int, contentType string, data []byte) {
	x.w.Header().Set("Content-Length", strconv.Itoa(len(data)))
	x.begin(status, contentType)
	_ = x.write(data) // the client has gone
}

func (x *exchange) begin(status int, contentType string) {
	x.w.Header().Set("Content-Type", contentType)
	x.w.Header().Set("X-Content-Type-Options", "nosniff")
	x.status = status
	x.w.WriteHeader(status)
}

func (x *exchange) write(data []byte) error {
	control := http.NewResponseController(x.w)
	if err := control.SetWriteDeadline(time.Now().Add(x.options.ClientTimeout)); err != nil {
		return err
	}
	if _, err := x.w.Write(data); err != nil {
		return err
	}
	return control.Flush()
}
