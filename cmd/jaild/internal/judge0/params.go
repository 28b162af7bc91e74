package judge0

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/jail/jail/internal/jsonenc"
)

// maxFormFields has room for every field of a full batch.
const maxFormFields = 1000

// Params are a request's fields. As in Rails, a number may come as a string and a
// string as a number, and unknown keys are ignored.
type Params map[string]json.RawMessage

// String returns a field that is a string, and is empty for any other. Judge0 compares
// its switches with the string "true", so JSON's true does not set them.
func (p Params) String(key string) (text string) {
	_ = json.Unmarshal(p[key], &text) // text stays empty
	return text
}

// Batch returns the submissions of a batch.
func (p Params) Batch() (batch []Params, err error) {
	if raw := p["submissions"]; raw != nil && json.Unmarshal(raw, &batch) != nil {
		return nil, errors.New("submissions must be an array of objects")
	}
	return batch, nil
}

// FormParams reads a URL's query or a URL-encoded form. It keeps the order of the fields,
// which a batch depends on and [url.ParseQuery] loses.
func FormParams(text string) (Params, error) {
	var f form
	for field := range strings.SplitSeq(text, "&") {
		escapedKey, escapedValue, _ := strings.Cut(field, "=")
		key, errKey := url.QueryUnescape(escapedKey)
		value, errValue := url.QueryUnescape(escapedValue)
		if err := errors.Join(errKey, errValue, f.add(key, value)); err != nil {
			return nil, err
		}
	}
	return f.finish()
}

// MultipartParams reads a body of the type multipart/form-data.
func MultipartParams(body []byte, boundary string) (Params, error) {
	// The reader takes a body that ends within a part's header for a whole one.
	if !bytes.Contains(body, []byte("--"+boundary+"--")) {
		return nil, errors.New("its last boundary is missing")
	}
	var f form
	parts := multipart.NewReader(bytes.NewReader(body), boundary)
	for {
		part, err := parts.NextRawPart()
		if err == io.EOF {
			return f.finish()
		} else if err != nil {
			return nil, err
		}
		value, err := io.ReadAll(part)
		if err := errors.Join(err, f.add(part.FormName(), string(value))); err != nil {
			return nil, err
		}
	}
}

// A form gathers fields as Rails does. Of two with one key the last counts, but in
// submissions[][KEY] a key that comes again starts the next submission.
type form struct {
	params Params
	batch  []Params
	fields int
}

func (f *form) add(key, value string) error {
	f.fields++
	switch {
	case f.fields > maxFormFields:
		return fmt.Errorf("it has more than %d fields", maxFormFields)
	case !utf8.ValidString(value): // JSON would replace the bytes
		return fmt.Errorf("%.40q is not UTF-8: send other bytes with base64_encoded=true", key)
	case f.params == nil:
		f.params = Params{}
	}
	into := f.params
	if inner, inBatch := strings.CutPrefix(key, "submissions[]["); inBatch {
		key = strings.TrimSuffix(inner, "]")
		if len(f.batch) == 0 || f.batch[len(f.batch)-1][key] != nil {
			f.batch = append(f.batch, Params{})
		}
		into = f.batch[len(f.batch)-1]
	}
	into[key], _ = jsonenc.Marshal(value) // a string always encodes
	return nil
}

func (f *form) finish() (_ Params, err error) {
	if f.batch != nil {
		f.params["submissions"], err = jsonenc.Marshal(f.batch)
	}
	return f.params, err
}
