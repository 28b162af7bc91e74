package e2b

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"syscall"

	"github.com/jail/jail/internal/units"
)

// An Error is one whose text is meant for the client. The SDKs choose the class of
// their exception by its status.
type Error struct {
	Status    int    `json:"code"`
	Message   string `json:"message"`
	SandboxID string `json:"sandboxId,omitempty"`
}

func (e *Error) Error() string { return e.Message }

func errorf(status int, format string, args ...any) *Error {
	return &Error{Status: status, Message: fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) error { return errorf(http.StatusBadRequest, format, args...) }

func notFound(format string, args ...any) error { return errorf(http.StatusNotFound, format, args...) }

func tooMany(format string, args ...any) error {
	return errorf(http.StatusTooManyRequests, format, args...)
}

func unsupported(what string) error {
	return errorf(http.StatusNotImplemented, "jaild does not support %s", what)
}

// The SDKs look for these very words.
func sandboxNotFound(id string) error {
	return &Error{http.StatusBadGateway, "The sandbox was not found", id}
}

func portNotOpen(id string) error {
	return &Error{http.StatusBadGateway, "The sandbox is running but port is not open", id}
}

var (
	errEnded    = errorf(http.StatusBadGateway, "the sandbox was killed or reached its end of life")
	errDraining = errorf(http.StatusServiceUnavailable, "the server is stopping")
)

// clientError gives an error its status and the message that a client may see. An
// unexpected error goes only to the log.
func (c *call) clientError(err error) *Error {
	tooLarge, _ := errors.AsType[*http.MaxBytesError](err)
	_, isFileError := errors.AsType[*fs.PathError](err)
	known, _ := errors.AsType[*Error](err)
	with := func(status int) *Error { return errorf(status, "%.1000s", err) }
	switch {
	case c.box != nil && c.box.hasEnded() && c.route.Access != APIKey:
		return errEnded
	case known != nil:
		return known
	case tooLarge != nil:
		return errorf(http.StatusRequestEntityTooLarge, "the body is larger than %s", units.FormatSize(tooLarge.Limit))
	case errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, context.DeadlineExceeded):
		return errorf(http.StatusRequestTimeout, "the request timed out")
	case c.r.Context().Err() != nil:
		return errorf(http.StatusServiceUnavailable, "the request was canceled: the server is stopping, or the client has gone")
	case c.box == nil: // the host has failed to make one
	case c.box.hasEnded():
		return errorf(http.StatusNotFound, "%s", errEnded)
	case errors.Is(err, fs.ErrNotExist):
		return with(http.StatusNotFound)
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		return with(http.StatusForbidden)
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.ENOMEM):
		return with(http.StatusInsufficientStorage)
	case errors.Is(err, syscall.EAGAIN):
		return with(http.StatusTooManyRequests)
	case isFileError:
		return with(http.StatusBadRequest)
	}
	slog.Error("a request failed", "route", c.route.Name, "error", err)
	return errorf(http.StatusInternalServerError, "the service failed; its log has the cause")
}
