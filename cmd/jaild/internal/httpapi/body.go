package httpapi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/jail/jail/cmd/jaild/internal/engine"
	"github.com/jail/jail/internal/units"
)

const maxValues = 100_000

// An upload reserves memory as the bytes arrive, so that a client cannot use up
// the budget merely by announcing a large body.
type upload struct {
	transfer
	from io.Reader
	ctx  context.Context
}

func (u *upload) Read(p []byte) (int, error) {
	n, err := u.from.Read(p)
	u.advance(n)
	bytes := int64(n) * 3 / 2 // a buffer that grows has room to spare
	if taken, _ := u.memory.try(bytes, 0); taken {
		return n, err
	}
	u.end()
	defer u.begin()
	if busy := u.memory.grow(u.ctx, bytes, 0); busy != nil {
		return 0, busy
	}
	return n, err
}

var errStalled = &httpError{http.StatusRequestTimeout, "the request stopped arriving while the service was short of memory"}

// receive reads the body, and reserves the memory for decoding it.
func (c *requestContext) receive(limit int64) ([]byte, error) {
	u := &upload{
		transfer: transfer{memory: &c.memory, setDeadline: http.NewResponseController(c.w).SetReadDeadline},
		from:     http.MaxBytesReader(c.w, c.r.Body, limit), ctx: c.ctx,
	}
	u.begin()
	data, err := io.ReadAll(u)
	if dropped := u.end(); dropped {
		return nil, errStalled
	} else if err != nil {
		return nil, err
	}
	return data, c.memory.grow(c.ctx, int64(len(data))*copiesInMemory/2, 0) // Read has reserved the other half
}

// body returns the request's text.
func (c *requestContext) body() ([]byte, error) {
	data, err := c.rawBody(c.options.MaxBody)
	if err != nil {
		return nil, err
	} else if !utf8.Valid(data) {
		return nil, badRequest("the body is not UTF-8: send other bytes in base64")
	}
	return bytes.TrimPrefix(data, []byte("\ufeff")), c.takePostSlot()
}

// rawBody is receive with errors for the client.
func (c *requestContext) rawBody(limit int64) (data []byte, err error) {
	if c.r.ContentLength <= limit {
		data, err = c.receive(limit)
	}
	switch _, past := errors.AsType[*http.MaxBytesError](err); {
	case past || c.r.ContentLength > limit:
		return nil, &httpError{http.StatusRequestEntityTooLarge, "the body is larger than " + units.FormatSize(limit)}
	case errors.Is(err, errBusy), errors.Is(err, errStalled):
		return nil, err
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, &httpError{http.StatusRequestTimeout, fmt.Sprint("the request did not arrive within ", c.options.ClientTimeout)}
	case err != nil:
		return nil, badRequest("the body is cut short")
	}
	return data, nil
}

// countValues returns an upper bound on the values nested in valid JSON, without
// the memory that decoding them would take.
func countValues(data []byte) (values int64) {
	inString := false
	for i := 0; i < len(data); i++ {
		switch b := data[i]; {
		case b == '"':
			inString = !inString
		case inString && b == '\\':
			i++
		case !inString && (b == ',' || b == '[' || b == '{'):
			values++
		}
	}
	return values
}

// readJSON is body and then decode.
func (c *requestContext) readJSON(into any, strict bool) error {
	data, err := c.body()
	if err != nil {
		return err
	}
	return c.decode(data, into, strict)
}

// decode reads a JSON body. If strict it refuses an unknown key, so that a misspelt
// limit is not silently ignored.
func (c *requestContext) decode(data []byte, into any, strict bool) error {
	values := countValues(data)
	if values > maxValues {
		values -= contextValues(data, into)
	}
	if values > maxValues {
		return &httpError{http.StatusRequestEntityTooLarge, fmt.Sprintf("the body has more than %d JSON values", maxValues)}
	} else if err := c.memory.grow(c.ctx, values*bytesPerValue, 0); err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	if strict {
		decoder.DisallowUnknownFields()
	}
	err := decoder.Decode(into)
	_, malformed := errors.AsType[*json.SyntaxError](err)
	_, badBase64 := errors.AsType[base64.CorruptInputError](err)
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
		return engine.Invalidf("%.100s must be %s, not %.40s", key, jsonType(mistyped.Type), mistyped.Value)
	case badBase64:
		return engine.Invalid(err.Error())
	case err != nil:
		// Only an unknown key is left. Its error has no type, and does not say where the key is.
		return cmp.Or(unknownKey(json.NewDecoder(bytes.NewReader(data)), reflect.TypeOf(into), ""), engine.Invalidf("a key is unknown: %s", seeOpenAPI))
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
