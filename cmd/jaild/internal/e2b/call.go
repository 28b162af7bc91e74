package e2b

// This file holds what every route shares: tokens, bodies, answers, and the bounds on a client.

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// maxSettings bounds a request that holds no data or code, and so what is kept of a
	// sandbox's variables and of a command's arguments.
	maxSettings = 256 << 10
	// decodedSize is how many times its length JSON can take once it is decoded.
	decodedSize = 8
	// keepAliveInterval is below the time after which proxies drop an idle connection.
	keepAliveInterval = 25 * time.Second
)

// A Budget counts a request's memory against what the service has for all requests.
// Its errors are of the type [*Error].
type Budget interface {
	// Body reads the request's body, up to limit or the service's own.
	Body(limit int64) ([]byte, error)
	// Reserve counts more bytes, until the request ends or Release is called.
	Reserve(bytes int64) error
	Release()
}

// A call is one request and its answer. The handlers are its methods.
type call struct {
	*Server
	route  Route
	w      *answer
	r      *http.Request
	budget Budget
	// box is nil until the request's sandbox is known. After enter, ctx ends with it.
	box     *sandbox
	ctx     context.Context
	cleanup []func()
}

// Serve answers a request, with refusal if that is not nil. It returns the status.
func (route Route) Serve(w http.ResponseWriter, r *http.Request, budget Budget, refusal error) int {
	c := &call{Server: route.server, route: route, r: r, budget: budget, ctx: r.Context()}
	c.w = &answer{ResponseWriter: w, control: http.NewResponseController(w), call: c}
	defer func() {
		for _, undo := range c.cleanup {
			undo()
		}
	}()
	err := refusal
	if err == nil {
		err = route.handle(c)
	}
	if err != nil && c.w.status == 0 { // an answer that has begun cannot be replaced
		c.replyError(err)
	}
	c.w.extendDeadline() // for what the server writes last
	return cmp.Or(c.w.status, http.StatusOK)
}

func withID(handle func(*call) error) func(*call) error {
	return func(c *call) error {
		c.box = c.find(c.r.PathValue("id"))
		if c.box == nil {
			return notFound("there is no sandbox %.100q: it was killed, has timed out or lives in another server", c.r.PathValue("id"))
		}
		return handle(c)
	}
}

func withToken(handle func(*call) error) func(*call) error {
	return withSecret("X-Access-Token", func(box *sandbox) string { return box.accessToken }, handle)
}

func withTrafficToken(handle func(*call) error) func(*call) error {
	return withSecret(trafficHeader, func(box *sandbox) string { return box.trafficToken }, handle)
}

func withSecret(header string, secret func(*sandbox) string, handle func(*call) error) func(*call) error {
	return func(c *call) error {
		id := targetOf(c.r).id
		box := c.find(id)
		if box == nil {
			return sandboxNotFound(id)
		} else if !sameSecret(c.r.Header.Get(header), secret(box)) {
			return errorf(http.StatusUnauthorized, "send this sandbox's token as %s", header)
		}
		return c.serveUser(box, handle)
	}
}

// serveUser calls handle for a client that has shown its right to the sandbox.
func (c *call) serveUser(box *sandbox, handle func(*call) error) error {
	name, _, _ := c.r.BasicAuth()
	if name = cmp.Or(c.r.URL.Query().Get("username"), name, userName); name != userName {
		return invalid("jaild does not support the user %.100q: a sandbox has only %q, and no root or sudo", name, userName)
	}
	if err := c.enter(box, box.clients); err != nil {
		return err
	}
	return handle(c)
}

// enter ties the request to a sandbox and to one of its allowances.
func (c *call) enter(box *sandbox, allowance *semaphore.Weighted) error {
	ctx, cancel := context.WithCancel(c.ctx)
	stop := context.AfterFunc(box.ctx, cancel)
	c.box, c.ctx = box, ctx
	c.cleanup = append(c.cleanup, cancel, func() { stop() })
	return c.hold(allowance, requestMemory)
}

func (c *call) hold(allowance *semaphore.Weighted, bytes int64) error {
	if !allowance.TryAcquire(bytes) {
		return tooMany("this sandbox has too many requests in progress")
	}
	c.cleanup = append(c.cleanup, func() { allowance.Release(bytes) })
	return nil
}

// body returns a JSON body of at most limit bytes, and reserves the memory to decode it.
func (c *call) body(limit int64) ([]byte, error) {
	data, err := c.budget.Body(limit)
	if err != nil {
		return nil, err
	}
	return data, c.budget.Reserve(decodedSize * int64(len(data)))
}

// streamBody is body for a request that may last as long as its sandbox. Its memory
// moves to the sandbox's allowance, so that it cannot shut out other clients.
func (c *call) streamBody(limit int64) ([]byte, error) {
	data, err := c.body(limit)
	if err != nil {
		return nil, err
	}
	return data, c.chargeSandbox(decodedSize * int64(len(data)))
}

// chargeSandbox counts a request's memory against its sandbox in place of the service.
func (c *call) chargeSandbox(bytes int64) error {
	c.budget.Release()
	if bytes <= requestMemory/8 {
		return nil
	}
	return c.hold(c.box.clients, bytes)
}

// readJSON reads a body of settings.
func (c *call) readJSON(into any) error {
	data, err := c.body(maxSettings)
	if err != nil || len(data) == 0 {
		return err
	}
	return decode(data, into)
}

func decode(data []byte, into any) error {
	err := json.Unmarshal(data, into)
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return invalid("%.100s cannot be %.40s", cmp.Or(mistyped.Field, "the body"), mistyped.Value)
	} else if err != nil {
		return invalid("the body is not valid: %.200s", err)
	}
	return nil
}

// A pacedBody is a body that may take any time, as long as it keeps arriving.
type pacedBody struct {
	io.ReadCloser
	call *call
	// err is the first error. Past it the server reads the connection itself, and
	// would take a deadline for a client that has gone.
	err error
}

// pacedBody returns the request's body, for a handler that does not hold it in memory.
func (c *call) pacedBody() (*pacedBody, error) {
	if c.r.ContentLength > c.options.MaxBody {
		return nil, &http.MaxBytesError{Limit: c.options.MaxBody}
	}
	return &pacedBody{ReadCloser: http.MaxBytesReader(c.w.ResponseWriter, c.r.Body, c.options.MaxBody), call: c}, nil
}

func (b *pacedBody) Read(p []byte) (n int, err error) {
	b.err = cmp.Or(b.err, b.call.ctx.Err())
	if b.err == nil {
		_ = b.call.w.control.SetReadDeadline(time.Now().Add(b.call.options.ClientTimeout)) // if this fails, so does the read
		n, b.err = b.ReadCloser.Read(p)
	}
	return n, b.err
}

func (c *call) reply(status int, value any) error {
	c.w.Header().Set("Content-Type", "application/json")
	c.w.Header().Set("X-Content-Type-Options", "nosniff")
	c.w.WriteHeader(status)
	return json.NewEncoder(c.w).Encode(value)
}

func (c *call) replyNothing() error {
	c.w.WriteHeader(http.StatusNoContent)
	return nil
}

func (c *call) replyError(err error) {
	failure := c.clientError(err)
	if failure.Status == http.StatusRequestEntityTooLarge && c.r.Header.Get("Expect") == "" {
		// A client that is still sending would get a broken connection in place of the
		// error. The deadline for reading bounds this.
		_, _ = io.Copy(io.Discard, c.r.Body)
	}
	// If the writing fails, the client has gone.
	switch {
	case failure.Status == http.StatusBadGateway: // E2B's proxy gives this one, in one shape on every route
		_ = c.reply(failure.Status, failure)
	case isRPC(c.r):
		_ = rpcErrors.Write(c.w, c.r, c.rpcError(failure))
	case targetOf(c.r).port == interpreterPort:
		http.Error(c.w, failure.Message, failure.Status)
	default:
		_ = c.reply(failure.Status, failure)
	}
}

// An answer may take any time, as long as its client keeps taking it.
type answer struct {
	http.ResponseWriter
	control *http.ResponseController
	call    *call
	status  int // zero until it has begun
}

func (a *answer) extendDeadline() {
	_ = a.control.SetWriteDeadline(time.Now().Add(a.call.options.ClientTimeout)) // if this fails, so does the write
}

func (a *answer) WriteHeader(status int) {
	a.extendDeadline()
	if status >= http.StatusOK {
		a.status = status
	}
	a.ResponseWriter.WriteHeader(status)
}

func (a *answer) Write(p []byte) (int, error) {
	a.extendDeadline()
	a.status = cmp.Or(a.status, http.StatusOK)
	return a.ResponseWriter.Write(p)
}

func (a *answer) Flush() {
	a.extendDeadline()
	_ = a.control.Flush() // if this fails, so does the next write
}

// Hijack is for a WebSocket, which then ends with the sandbox.
func (a *answer) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := a.control.Hijack()
	if err == nil {
		a.status = http.StatusSwitchingProtocols
		context.AfterFunc(a.call.ctx, func() { conn.Close() })
	}
	return conn, buffers, err
}

// abort closes the connection, so that the client does not take the answer as whole.
func (a *answer) abort() {
	if conn, _, err := a.control.Hijack(); err == nil {
		conn.Close()
	}
}

// keepAlive returns send for a stream on which it also sends ping now and then, until stop.
func keepAlive[T any](send func(T) error, ping T) (_ func(T) error, stop func()) {
	var mu sync.Mutex
	var timer *time.Timer // nil once stopped
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(keepAliveInterval, func() {
		mu.Lock()
		defer mu.Unlock()
		if timer != nil && send(ping) == nil {
			timer.Reset(keepAliveInterval)
		}
	})
	stop = func() {
		mu.Lock()
		defer mu.Unlock()
		timer.Stop()
		timer = nil
	}
	return func(message T) error {
		mu.Lock()
		defer mu.Unlock()
		return send(message)
	}, stop
}
