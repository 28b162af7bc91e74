package httpapi

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"

	"github.com/jail/jail/cmd/jaild/internal/engine"
	"github.com/jail/jail/cmd/jaild/internal/queue"
)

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
	case errors.Is(err, queue.ErrFull):
		return &httpError{http.StatusServiceUnavailable, err.Error()}
	case errors.Is(err, queue.ErrNotFound):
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
