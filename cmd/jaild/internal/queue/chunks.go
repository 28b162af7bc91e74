package queue

// This file stores the packed form of a payload, as compressed messages.
//
// Their subjects begin with the job's id, so one purge frees all that was ever written
// for a job, whether or not a record refers to it. JetStream's object store cannot do
// that: it puts chunks under a random subject, which is lost if the writer dies.

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/nats-io/nats-server/v2/server"
)

// These values are on users' disks.
const (
	// chunkSize is how much of the packed form one message holds.
	chunkSize = 128 << 10
	// maxSmall is the most that is stored beside the records, in their half of the storage.
	maxSmall = 64 << 10
)

// chunkPrefixes begin the subjects that each of the two streams takes.
var chunkPrefixes = map[string]string{recordStream: keyPrefix, objectStream: chunkPrefix}

// A chunks says where a packed payload is.
type chunks struct {
	// Name is the job's id and a random word, so that a second run of a job cannot
	// replace the first's result.
	Name string `json:"name"`
	// Size is in bytes, before compression.
	Size int64 `json:"size"`
}

func (c chunks) stream() string {
	if c.Size <= maxSmall {
		return recordStream
	}
	return objectStream
}

// subject takes a chunk's index, or a wildcard.
func (c chunks) subject(index any) string {
	return fmt.Sprint(chunkPrefixes[c.stream()], c.Name, ".", index)
}

// Each coder works on two chunks at a time at most, which bounds its memory.
var (
	compressor = sync.OnceValues(func() (*zstd.Encoder, error) {
		return zstd.NewWriter(nil, zstd.WithEncoderConcurrency(2), zstd.WithWindowSize(chunkSize),
			zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithAllLitEntropyCompression(true))
	})
	decompressor = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecoderConcurrency(2), zstd.WithDecodeAllCapLimit(true))
	})
)

// writeChunks stores size bytes for the job with that id.
func (q *Queue) writeChunks(ctx context.Context, id string, packed io.Reader, size int64) (chunks, error) {
	c := chunks{Name: id + "." + rand.Text(), Size: size}
	if err := q.checkDisk(int(size)); err != nil {
		return c, err
	}
	if c.stream() == recordStream {
		if err := q.checkRoomBesideRecords(ctx, size); err != nil {
			return c, err
		}
	}
	encoder, err := compressor()
	if err != nil {
		return c, err
	}
	buffer := make([]byte, min(size, chunkSize))
	var compressed []byte
	for index := int64(0); index*chunkSize < size; index++ {
		chunk := buffer[:min(size-index*chunkSize, chunkSize)]
		if _, err := io.ReadFull(packed, chunk); err != nil {
			return c, err
		}
		compressed = encoder.EncodeAll(chunk, compressed[:0])
		if err := q.publish(ctx, c.subject(index), fmt.Sprint(c.Name, "/", index), compressed); err != nil {
			q.cleanUp(func(ctx context.Context) error { return q.purge(ctx, c.stream(), c.subject("*")) })
			return c, err
		}
	}
	return c, nil
}

func (q *Queue) readChunks(ctx context.Context, c chunks) ([]byte, error) {
	decoder, err := decompressor()
	if err != nil {
		return nil, err
	}
	packed := make([]byte, 0, c.Size)
	for index := 0; int64(len(packed)) < c.Size; index++ {
		message, err := q.getMessage(ctx, c.stream(), server.JSApiMsgGetRequest{LastFor: c.subject(index)})
		if err != nil {
			return nil, err
		}
		if packed, err = decoder.DecodeAll(message.Data, packed); err != nil {
			return nil, fmt.Errorf("a stored payload is damaged: %w", err)
		}
	}
	return packed, nil
}
