package service

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jail/jail/internal/engine"
	"github.com/jail/jail/internal/queue"
	"github.com/jail/jail/internal/units"
)

const maxValues = 100_000

// An exchange is one request and its answer.
type exchange struct {
	*service
	w      http.ResponseWriter
	r      *http.Request
	ctx    context.Context
	memory share
	status int // zero until the answer has begun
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
	data, err := queue.Encode(value)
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

// metered charges for bytes as they arrive, so that announcing a large body costs
// the server nothing.
type metered struct {
	io.Reader
	memory *share
}

func (m metered) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	if busy := m.memory.take(int64(n) * copies); busy != nil {
		return 0, busy
	}
	return n, err
}

// body returns the request's text.
func (x *exchange) body() ([]byte, error) {
	var data []byte
	var err error
	if x.r.ContentLength <= x.options.MaxBody {
		data, err = io.ReadAll(metered{http.MaxBytesReader(x.w, x.r.Body, x.options.MaxBody), &x.memory})
	}
	switch _, past := errors.AsType[*http.MaxBytesError](err); {
	case past || x.r.ContentLength > x.options.MaxBody:
		return nil, &httpError{http.StatusRequestEntityTooLarge, "the body is larger than " + units.FormatSize(x.options.MaxBody)}
	case errors.Is(err, errBusy):
		return nil, err
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, &httpError{http.StatusRequestTimeout, fmt.Sprint("the request did not arrive within ", x.options.ClientTimeout)}
	case err != nil:
		return nil, badRequest("the body is cut short")
	case !utf8.Valid(data):
		return nil, badRequest("the body is not UTF-8: send other bytes in base64")
	}
	return bytes.TrimPrefix(data, []byte("\ufeff")), nil
}

// countValues is an upper bound for valid JSON.
func countValues(data []byte) (values int64) {
	inString := false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case !inString && (c == ',' || c == '[' || c == '{'):
			values++
		}
	}
	return values
}

// decode refuses an unknown key if strict: a misspelt limit must not pass for none.
func (x *exchange) decode(data []byte, into any, strict bool) error {
	values := countValues(data)
	if values > maxValues {
		return &httpError{http.StatusRequestEntityTooLarge, fmt.Sprintf("the body has more than %d JSON values", maxValues)}
	} else if err := x.memory.take(values * bytesPerValue); err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	if strict {
		decoder.DisallowUnknownFields()
	}
	err := decoder.Decode(into)
	_, malformed := errors.AsType[*json.SyntaxError](err)
	mistyped, _ := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case err == io.EOF:
		return badRequest("the body is empty: send a JSON object")
	case malformed || err == io.ErrUnexpectedEOF:
		return badRequest("the body is not JSON: %v", err)
	case mistyped != nil && mistyped.Field == "":
		return badRequest("the body is not a JSON object")
	case mistyped != nil:
		key := strings.ReplaceAll(mistyped.Field, "Source.", "") // the name of an embedded struct
		return engine.Invalid(fmt.Sprintf("%.100s must be %s, not %.40s", key, jsonType(mistyped.Type), mistyped.Value))
	case err != nil:
		return engine.Invalid(fmt.Sprintf("%.200s", strings.TrimPrefix(err.Error(), "json: ")))
	case len(bytes.TrimSpace(data[decoder.InputOffset():])) > 0:
		return badRequest("the body goes on after its JSON object")
	}
	return nil
}

func jsonType(t reflect.Type) string {
	switch kind := t.Kind(); {
	case kind == reflect.String || t == reflect.TypeFor[[]byte]():
		return "a string"
	case kind == reflect.Int64:
		return "a whole number"
	case kind == reflect.Float64:
		return "a number"
	case kind == reflect.Bool:
		return "true or false"
	case kind == reflect.Slice:
		return "an array"
	}
	return "an object"
}

// load reads a stored payload within the budget.
func (x *exchange) load(payload queue.Payload, into any) error {
	if err := x.memory.take(min(payload.Bytes*copies, x.memory.limit/2)); err != nil {
		return err
	}
	return x.queue.Unpack(x.ctx, payload, into)
}

// record returns a job of one API, which the other does not see.
func (x *exchange) record(id string, ofJudge0 bool) (queue.Record, error) {
	if !x.queue.Connected() {
		return queue.Record{}, errNoQueue
	}
	record, err := x.queue.Record(x.ctx, id)
	if err == nil && (record.Kind == kindJudge0) != ofJudge0 {
		err = queue.ErrNotFound
	}
	return record, err
}
