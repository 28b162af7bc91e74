package jsonparts

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
)

// The packed form is on users' disks. Each part is its kind, the length of its content
// as a varint, and that content.

var errDamaged = errors.New("packed JSON is damaged")

// Pack returns a reader of the packed form, and its size.
func (t *Text) Pack() (packed io.Reader, size int64) {
	var readers []io.Reader
	var lastEscaped content
	for _, p := range t.parts {
		length := p.content.Size()
		if p.kind == escaped {
			lastEscaped = p.content
		} else if p.kind == inBase64 && p.content == lastEscaped {
			p.kind, length = repeated, 0
		}
		header := binary.AppendUvarint([]byte{byte(p.kind)}, uint64(length))
		readers = append(readers, bytes.NewReader(header), io.NewSectionReader(p.content, 0, length))
		size += int64(len(header)) + length
	}
	return io.MultiReader(readers...), size
}

// Unpack is the reverse of [Text.Pack]. The result shares packed.
func Unpack(packed []byte) (*Text, error) {
	text := new(Text)
	var lastEscaped content
	for len(packed) > 0 {
		p := part{kind: kind(packed[0])}
		length, n := binary.Uvarint(packed[1:])
		if n <= 0 || length > uint64(len(packed)-1-n) {
			return nil, errDamaged
		}
		packed = packed[1+n:]
		p.content = bytes.NewReader(packed[:length])
		packed = packed[length:]
		switch {
		case p.kind == escaped:
			lastEscaped = p.content
		case p.kind == repeated && lastEscaped != nil:
			p = part{inBase64, lastEscaped}
		case p.kind != literal && p.kind != inBase64:
			return nil, errDamaged
		}
		text.parts = append(text.parts, p)
	}
	return text, nil
}
