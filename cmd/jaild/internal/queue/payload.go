package queue

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"

	"github.com/google/uuid"

	"github.com/jail/jail/cmd/jaild/internal/jsonparts"
)

// maxInline bounds the JSON that a record holds itself. Packing less would save little.
const maxInline = 1 << 10

// maxInlineFormat1 keeps a key's value well below NATS's default message size of 1 MiB.
const maxInlineFormat1 = 64 << 10

// A Payload is JSON of any size, which [Queue.ReadPayload] and [Queue.ReadText] read.
// It has one of Inline, Packed and Object.
type Payload struct {
	// Bytes is the length of the JSON, with a line feed.
	Bytes  int64           `json:"bytes"`
	Inline json.RawMessage `json:"inline,omitempty"`
	Packed chunks          `json:"packed,omitzero"`
	// Object names plain JSON in the object store. Only format 1 has it.
	Object string `json:"object,omitempty"`
}

// TextSize returns the memory that the result of [Queue.ReadText] holds.
func (p Payload) TextSize() int64 {
	if p.Packed.Size > 0 {
		return p.Packed.Size
	}
	return p.Bytes
}

// sameAs reports whether two payloads are stored in the same place outside a record.
func (p Payload) sameAs(other Payload) bool {
	return p.Packed == other.Packed && p.Object == other.Object
}

// isLarge reports whether the payload is in the half of the storage for large ones.
func (p Payload) isLarge() bool { return p.Object != "" || p.Packed.stream() == objectStream }

// writePayload encodes a job's request or result, and stores it unless it is to be
// inline. It keeps to the job's format, which the server that took the job can read.
func (q *Queue) writePayload(ctx context.Context, job Record, value any) (Payload, error) {
	text, err := jsonparts.Split(value)
	if err != nil {
		return Payload{}, err
	}
	p := Payload{Bytes: text.Len() + 1}
	if p.Bytes > maxInline && job.Format > 1 {
		packed, size := text.Pack()
		p.Packed, err = q.writeChunks(ctx, job.ID, packed, size)
		return p, err
	}
	data, err := text.MarshalJSON()
	if err != nil || p.Bytes <= maxInlineFormat1 {
		p.Inline = data
		return p, err
	}
	// The name is random, so that a second run of a job cannot replace the first's result.
	p.Object = uuid.NewString()
	return p, q.writeObject(ctx, p.Object, data)
}

// writeResult is writePayload that lets old jobs give way, if they may, and that waits
// a while for a disk that is short of space.
func (q *Queue) writeResult(ctx context.Context, job Record, result any) (Payload, error) {
	p, err := q.writePayload(ctx, job, result)
	if errors.Is(err, errDiskShort) {
		q.awaitDisk(ctx, p.TextSize())
	} else if !errors.Is(err, ErrFull) || q.checkStorage(ctx) != nil {
		return p, err
	}
	return q.writePayload(ctx, job, result)
}

// awaitDisk waits until size bytes fit, but not for long, since they may never do.
func (q *Queue) awaitDisk(ctx context.Context, size int64) {
	ctx, cancel := context.WithTimeout(ctx, lease)
	defer cancel()
	for q.checkDisk(int(size)) != nil && ctx.Err() == nil {
		sleep(ctx, attemptDelay)
	}
}

// ReadPayload decodes a payload into a value.
func (q *Queue) ReadPayload(ctx context.Context, p Payload, into any) error {
	data, err := q.readStored(ctx, p)
	if err != nil {
		return err
	}
	if p.Packed.Size == 0 {
		return json.Unmarshal(data, into)
	}
	text, err := jsonparts.Unpack(data)
	if err != nil {
		return err
	}
	whole := bytes.NewBuffer(make([]byte, 0, p.Bytes))
	if _, err := text.WriteTo(whole); err != nil {
		return err
	}
	return json.Unmarshal(whole.Bytes(), into)
}

// ReadText reads a payload that is only to be passed on.
func (q *Queue) ReadText(ctx context.Context, p Payload) (*jsonparts.Text, error) {
	data, err := q.readStored(ctx, p)
	if err != nil {
		return nil, err
	}
	if p.Packed.Size == 0 {
		return jsonparts.Literal(data), nil
	}
	return jsonparts.Unpack(data)
}

// readStored returns the packed form if the payload has one, and otherwise its JSON.
func (q *Queue) readStored(ctx context.Context, p Payload) ([]byte, error) {
	if p.Packed.Size > 0 {
		return q.readChunks(ctx, p.Packed)
	} else if p.Object == "" {
		return p.Inline, nil
	}
	// A buffer that grew by doubling would take more memory than the caller has counted.
	data := bytes.NewBuffer(make([]byte, 0, p.Bytes))
	err := q.readObject(ctx, p.Object, data)
	return data.Bytes(), err
}

// removePayload frees what a payload takes outside its record.
func (q *Queue) removePayload(ctx context.Context, p Payload) error {
	if p.Packed.Size > 0 {
		return q.purge(ctx, p.Packed.stream(), p.Packed.subject("*"))
	} else if p.Object != "" {
		return q.removeObject(ctx, p.Object)
	}
	return nil
}
