package httpapi

import (
	"bytes"
	"maps"
	"mime"

	"github.com/jail/jail/cmd/jaild/internal/judge0"
)

// params returns the parameters of a request to Judge0's API. As in Rails, they are
// those of the body, whatever the method, with those of the URL laid over them.
func (c *requestContext) params() (judge0.Params, error) {
	inURL, err := judge0.FormParams(c.r.URL.RawQuery)
	if err != nil {
		return nil, badRequest("the URL's query cannot be read: %.200v", err)
	} else if c.r.ContentLength == 0 {
		return inURL, nil
	}
	params, err := c.bodyParams()
	if params == nil || err != nil {
		return inURL, err
	}
	maps.Copy(params, inURL)
	return params, nil
}

// bodyParams reads JSON or a form. curl labels JSON as a form unless it is told otherwise.
func (c *requestContext) bodyParams() (params judge0.Params, err error) {
	body, err := c.body()
	if len(body) == 0 || err != nil {
		return nil, err
	}
	mediaType, options, _ := mime.ParseMediaType(c.r.Header.Get("Content-Type")) // anything else is read as JSON
	isMultipart := mediaType == "multipart/form-data"
	isForm := mediaType == "application/x-www-form-urlencoded" && !bytes.HasPrefix(bytes.TrimSpace(body), []byte("{"))
	if isMultipart || isForm {
		if err := c.memory.grow(c.ctx, escapingMemory(body), 0); err != nil {
			return nil, err
		}
	}
	switch {
	case isMultipart:
		params, err = judge0.MultipartParams(body, options["boundary"])
	case isForm:
		params, err = judge0.FormParams(string(body))
	default:
		err = c.decode(body, &params, false)
		return params, err
	}
	if err != nil {
		return nil, badRequest("the body is not a form: %.200v", err)
	}
	return params, nil
}

// escapingMemory is what a form's control characters add when its fields become JSON.
func escapingMemory(form []byte) (size int64) {
	for _, b := range form {
		if b < ' ' {
			size += int64(len(`\u0000`)-1) * copiesInMemory
		}
	}
	return size
}

// A query holds the parameters that say how to answer for a submission.
type query struct {
	fields              judge0.Fields
	base64Encoded, wait bool
}

// query returns those, and all of the request's parameters.
func (c *requestContext) query() (query, judge0.Params, error) {
	params, err := c.params()
	if err != nil {
		return query{}, nil, err
	}
	fields, err := judge0.ParseFields(params.String("fields"))
	if err != nil {
		return query{}, nil, badRequest("%.1000v", err)
	}
	return query{fields, isBase64Encoded(params), params.String("wait") == "true"}, params, nil
}

func isBase64Encoded(params judge0.Params) bool { return params.String("base64_encoded") == "true" }
