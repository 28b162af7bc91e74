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
	if err == nil {
		c.memory.add(2 * int64(len(data))) // value is in memory as well as its JSON
		c.replyBytes(status, "application/json", data)
	}
	return err
}

func (c *requestContext) replyText(text string) error {
	c.replyBytes(http.StatusOK, "text/plain", []byte(text))
	return nil
}

func (c *requestContext) replyBytes(status int, contentType string, data []byte) {
	c.w.Header().Set("Content-Length", strconv.Itoa(len(data)))
	c.writeHeader(status, contentType)
	_ = c.write(data) // if this fails, the client has gone and cannot be told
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
