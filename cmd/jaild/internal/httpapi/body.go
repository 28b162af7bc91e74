package httpapi

import (
	"bytes"
	"cmp"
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
		return engine.Invalidf("%.100s must be %s, not %.40s", key, jsonType(mistyped.Type), mistyped.Value)
	case err != nil && strings.HasPrefix(err.Error(), "json: unknown field"): // it has no type, and names no place
		return cmp.Or(unknownKey(json.NewDecoder(bytes.NewReader(data)), reflect.TypeOf(into), ""), error(engine.Invalid("a key is unknown: "+seeOpenAPI)))
	case err != nil:
		return engine.Invalidf("%.200s", strings.TrimPrefix(err.Error(), "json: "))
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
