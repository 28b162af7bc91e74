package queue

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go/jetstream"
)

// maxInline keeps a key's value well below NATS's default message size of 1 MiB.
const maxInline = 64 << 10

// A Payload is JSON of any size, which [Queue.Unpack] reads. It has one of Inline
// and Object.
type Payload struct {
	Bytes  int64           `json:"bytes"`
	Inline json.RawMessage `json:"inline,omitempty"`
	Object string          `json:"object,omitempty"`
}

// Encode is json.Marshal without the escapes for HTML, which make text larger.
func Encode(value any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return out.Bytes(), err
}

func (q *Queue) pack(ctx context.Context, value any) (Payload, error) {
	data, err := Encode(value)
	p := Payload{Bytes: int64(len(data))}
	if err != nil || len(data) <= maxInline {
		p.Inline = data
		return p, err
	}
	// A name of its own, so that a second run of a job cannot replace the first's answer.
	p.Object = uuid.NewString()
	_, err = q.objects.PutBytes(ctx, p.Object, data)
	return p, orFull(err)
}

// Unpack reads a payload into a value.
func (q *Queue) Unpack(ctx context.Context, p Payload, into any) error {
	if p.Object == "" {
		return json.Unmarshal(p.Inline, into)
	}
	ctx, cancel := context.WithTimeout(ctx, storeTime)
	defer cancel()
	object, err := q.objects.Get(ctx, p.Object)
	if errors.Is(err, jetstream.ErrObjectNotFound) {
		return ErrNotFound
	} else if err != nil {
		return err
	}
	defer object.Close()
	data := bytes.NewBuffer(make([]byte, 0, p.Bytes+bytes.MinRead))
	if _, err := io.Copy(data, object); err != nil {
		return err
	}
	return json.Unmarshal(data.Bytes(), into)
}
