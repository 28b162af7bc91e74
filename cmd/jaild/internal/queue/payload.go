package queue

import (
	"bytes"
	"context"
	"encoding/json"

	"github.com/google/uuid"

	"github.com/jail/jail/internal/jsonenc"
)

// maxInline keeps a key's value well below NATS's default message size of 1 MiB.
const maxInline = 64 << 10

// A Payload is JSON of any size, which [Queue.ReadPayload] reads. It has one of Inline
// and Object.
type Payload struct {
	Bytes  int64           `json:"bytes"`
	Inline json.RawMessage `json:"inline,omitempty"`
	Object string          `json:"object,omitempty"`
}

// writePayload encodes a value, and puts it into the object store if it is large.
func (q *Queue) writePayload(ctx context.Context, value any) (Payload, error) {
	data, err := jsonenc.Line(value)
	p := Payload{Bytes: int64(len(data))}
	if err != nil || len(data) <= maxInline {
		p.Inline = data
		return p, err
	}
	// The name is random, so that a second run of a job cannot replace the first's result.
	p.Object = uuid.NewString()
	return p, q.writeObject(ctx, p.Object, data)
}

// ReadPayload reads a payload into a value.
func (q *Queue) ReadPayload(ctx context.Context, p Payload, into any) error {
	if p.Object == "" {
		return json.Unmarshal(p.Inline, into)
	}
	// A buffer that grew by doubling would take more memory than the caller has counted.
	data := bytes.NewBuffer(make([]byte, 0, p.Bytes))
	if err := q.readObject(ctx, p.Object, data); err != nil {
		return err
	}
	return json.Unmarshal(data.Bytes(), into)
}
