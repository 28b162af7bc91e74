package httpapi

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/jail/jail/internal/jsonenc"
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
}

// reply answers with JSON.
func (c *requestContext) reply(status int, value any) error {
	data, err := jsonenc.Line(value)
	if err != nil {
		return err
	}
	c.memory.add(2 * int64(len(data))) // value is in memory as well as its JSON
	return c.replyBytes(status, "application/json", data)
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
