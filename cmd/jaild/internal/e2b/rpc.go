package e2b

// This file serves methods of call as procedures of the Connect protocol. Their messages
// are plain structs, tagged with the names that Protocol Buffers have in JSON.

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"connectrpc.com/connect"
)

const maxStreamedMessage = 1 << 20

// An empty is a message with no fields.
type empty struct{}

type jsonCodec struct{ name string }

func (c jsonCodec) Name() string                           { return c.name }
func (jsonCodec) Marshal(message any) ([]byte, error)      { return json.Marshal(message) }
func (jsonCodec) Unmarshal(data []byte, message any) error { return decode(data, message) }

var (
	rpcOptions = connect.WithHandlerOptions(
		connect.WithCodec(jsonCodec{"json"}), connect.WithCodec(jsonCodec{"json; charset=utf-8"}),
		connect.WithCompression("gzip", nil, nil), // it would take a megabyte for each stream
	)
	rpcErrors = connect.NewErrorWriter(rpcOptions)
)

func isRPC(r *http.Request) bool {
	return strings.HasPrefix(r.URL.Path, "/process.") || strings.HasPrefix(r.URL.Path, "/filesystem.")
}

type callKey struct{}

// callOf returns the call of a procedure, with the deadline that its client has set.
func callOf(ctx context.Context) *call {
	c, _ := ctx.Value(callKey{}).(*call)
	c.ctx = ctx
	return c
}

func (c *call) serveRPC(handler http.Handler, body io.Reader) error {
	r := c.r.WithContext(context.WithValue(c.ctx, callKey{}, c))
	r.Body = io.NopCloser(body)
	handler.ServeHTTP(c.w, r)
	return nil
}

func unary[In, Out any](method func(*call, *In) (*Out, error)) func(*call) error {
	handler := connect.NewUnaryHandlerSimple("", func(ctx context.Context, in *In) (*Out, error) {
		c := callOf(ctx)
		out, err := method(c, in)
		return out, c.rpcError(err)
	}, rpcOptions)
	return withToken(func(c *call) error {
		data, err := c.body(c.options.MaxBody)
		if err != nil {
			return err
		}
		return c.serveRPC(handler, bytes.NewReader(data))
	})
}

func serverStream[In, Out any](method func(*call, *In, func(*Out) error) error) func(*call) error {
	handler := connect.NewServerStreamHandlerSimple("", func(ctx context.Context, in *In, stream *connect.ServerStream[Out]) error {
		c := callOf(ctx)
		return c.rpcError(method(c, in, stream.Send))
	}, rpcOptions, connect.WithReadMaxBytes(maxSettings))
	return withToken(func(c *call) error {
		data, err := c.streamBody(maxSettings)
		if err != nil {
			return err
		}
		return c.serveRPC(handler, bytes.NewReader(data))
	})
}

// clientStream serves a request that may be silent for as long as its sandbox lives.
func clientStream[In any](method func(*call, *connect.ClientStream[In]) error) func(*call) error {
	handler := connect.NewClientStreamHandlerSimple("", func(ctx context.Context, stream *connect.ClientStream[In]) (*empty, error) {
		c := callOf(ctx)
		// If a deadline cannot be set, the connection is closed already.
		_ = c.w.control.SetReadDeadline(time.Time{})
		interrupt := func() { _ = c.w.control.SetReadDeadline(time.Now()) }
		defer context.AfterFunc(ctx, interrupt)()
		defer context.AfterFunc(c.draining, interrupt)()
		// Otherwise the server would wait for the rest of the request before it sends an error.
		c.w.Header().Set("Connection", "close")
		return &empty{}, c.rpcError(method(c, stream))
	}, rpcOptions, connect.WithReadMaxBytes(maxStreamedMessage))
	return withToken(func(c *call) error {
		if err := c.hold(c.box.clients, 3*maxStreamedMessage); err != nil {
			return err
		}
		return c.serveRPC(handler, c.r.Body)
	})
}

var rpcCodes = map[int]connect.Code{
	http.StatusBadRequest:            connect.CodeInvalidArgument,
	http.StatusUnauthorized:          connect.CodeUnauthenticated,
	http.StatusForbidden:             connect.CodePermissionDenied,
	http.StatusNotFound:              connect.CodeNotFound,
	http.StatusRequestTimeout:        connect.CodeDeadlineExceeded,
	http.StatusConflict:              connect.CodeAlreadyExists,
	http.StatusRequestEntityTooLarge: connect.CodeInvalidArgument,
	http.StatusTooManyRequests:       connect.CodeResourceExhausted,
	http.StatusNotImplemented:        connect.CodeUnimplemented,
	http.StatusBadGateway:            connect.CodeUnavailable,
	http.StatusServiceUnavailable:    connect.CodeUnavailable,
	http.StatusInsufficientStorage:   connect.CodeFailedPrecondition,
}

func (c *call) rpcError(err error) error {
	if _, isReady := errors.AsType[*connect.Error](err); err == nil || isReady && !c.box.hasEnded() {
		return err
	}
	failure := c.clientError(err)
	return connect.NewError(cmp.Or(rpcCodes[failure.Status], connect.CodeInternal), failure)
}
