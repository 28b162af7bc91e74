package httpapi

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/jail/jail/internal/units"
)

// A zipBody is the body of an upload. It may take any time as long as it moves, so the
// client's timeout is for each minProgress bytes, and leaves out the time of storing them.
// Its errors are meant for the client.
type zipBody struct {
	c    *requestContext
	from io.Reader
	// moved and waited count from the last time that minProgress bytes had arrived.
	moved  int
	waited time.Duration
	ended  bool
}

func (c *requestContext) zipBody() io.Reader {
	return &zipBody{c: c, from: http.MaxBytesReader(c.w, c.r.Body, c.options.MaxProblem)}
}

func (b *zipBody) Read(p []byte) (int, error) {
	// After the body's end, a deadline that passes would cancel the request.
	if b.ended {
		return 0, io.EOF
	}
	timeout, begun := b.c.options.ClientTimeout, time.Now()
	if err := http.NewResponseController(b.c.w).SetReadDeadline(begun.Add(timeout - b.waited)); err != nil {
		return 0, err
	}
	n, err := b.from.Read(p)
	b.moved += n
	b.waited += time.Since(begun)
	if b.moved >= minProgress {
		b.moved, b.waited = 0, 0
	}
	switch _, past := errors.AsType[*http.MaxBytesError](err); {
	case err == nil || err == io.EOF:
		b.ended = err == io.EOF
		return n, err
	case past:
		return n, b.c.errZipTooLarge()
	case errors.Is(err, os.ErrDeadlineExceeded):
		return n, &httpError{http.StatusRequestTimeout, fmt.Sprintf("the upload has stalled: less than %s arrived in %v", units.FormatSize(minProgress), timeout)}
	}
	return n, badRequest("the body is cut short")
}

// refuseUpload answers with an error, and then discards the rest of the body for a while.
// Many clients read no answer before they have sent it all, and would see only that the
// connection was reset.
func (c *requestContext) refuseUpload(cause error) {
	control := http.NewResponseController(c.w)
	err := control.EnableFullDuplex()
	c.w.Header().Set("Connection", "close")
	c.replyError(cause)
	if err == nil && control.SetReadDeadline(time.Now().Add(c.options.ClientTimeout)) == nil {
		_, _ = io.Copy(io.Discard, c.r.Body) // The connection is closed either way.
	}
}

func (c *requestContext) errZipTooLarge() error {
	return &httpError{http.StatusRequestEntityTooLarge, "the zip is larger than " + units.FormatSize(c.options.MaxProblem) + " (--max-problem)"}
}
