// Package jsonparts holds a JSON text with its long strings unescaped.
//
// A program's output can take more than seven times its size as JSON: a byte that is
// not UTF-8 becomes \ufffd, and is repeated in base64. A [Text] holds such output once,
// as its bytes, and escapes it piece by piece as it is written. What it writes is
// exactly what [jsonenc.Marshal] returns.
package jsonparts

import (
	"bytes"
	"encoding/base64"
	"io"
	"unicode/utf8"

	"github.com/jail/jail/internal/jsonenc"
)

// pieceSize is how much of a string is escaped at a time.
const pieceSize = 16 << 10

// A Text is one JSON value. It never changes, so it is safe for concurrent use.
type Text struct{ parts []part }

type part struct {
	kind    kind
	content content
}

// A content is a string or a byte slice, which has not been copied.
type content interface {
	io.ReaderAt
	Size() int64
}

// A kind says how a part's content becomes JSON. The values are on users' disks.
type kind byte

const (
	literal  kind = 'j' // it is JSON already
	escaped  kind = 's' // as a string
	inBase64 kind = 'b' // as a string in base64
	// repeated occurs only in the packed form. It is inBase64 with the content of the
	// last escaped part.
	repeated kind = 'r'
)

// Literal returns the Text of what is JSON already.
func Literal(data []byte) *Text {
	return &Text{[]part{{literal, bytes.NewReader(bytes.TrimSpace(data))}}}
}

// Len returns how many bytes [Text.WriteTo] writes. It takes as long as writing them.
func (t *Text) Len() int64 {
	n, _ := t.WriteTo(io.Discard) // which cannot fail
	return n
}

// MarshalJSON returns the whole escaped form. [Split] does not call it.
func (t *Text) MarshalJSON() ([]byte, error) {
	out := bytes.NewBuffer(make([]byte, 0, t.Len()))
	_, err := t.WriteTo(out)
	return out.Bytes(), err
}

// Reader returns a reader of the JSON, which the caller must close.
func (t *Text) Reader() io.ReadCloser {
	r, w := io.Pipe()
	go func() {
		_, err := t.WriteTo(w)
		w.CloseWithError(err)
	}()
	return r
}

// WriteTo writes the JSON in many writes, some of them tiny.
func (t *Text) WriteTo(w io.Writer) (int64, error) {
	out := &tally{to: w}
	for _, p := range t.parts {
		if p.kind == literal {
			out.copy(out, p.content)
			continue
		}
		out.quote()
		if p.kind == escaped {
			out.escape(p.content)
		} else {
			encoder := base64.NewEncoder(base64.StdEncoding, out)
			out.copy(encoder, p.content)
			encoder.Close()
		}
		out.quote()
	}
	return out.written, out.err
}

// A tally counts what is written and keeps the first error, so that its methods need
// not return it.
type tally struct {
	to      io.Writer
	written int64
	err     error
}

func (t *tally) Write(data []byte) (n int, err error) {
	if t.err == nil {
		n, t.err = t.to.Write(data)
		t.written += int64(n)
	}
	return n, t.err
}

func (t *tally) quote() { _, _ = t.Write([]byte{'"'}) }

// copy writes c to a writer that ends in t. The LimitReader makes io.Copy choose a
// buffer no larger than c.
func (*tally) copy(through io.Writer, c content) {
	_, _ = io.Copy(through, io.LimitReader(io.NewSectionReader(c, 0, c.Size()), c.Size()))
}

// escape writes c as the inside of a JSON string.
func (t *tally) escape(c content) {
	buffer := make([]byte, min(c.Size(), pieceSize))
	var quoted bytes.Buffer
	for at := int64(0); at < c.Size() && t.err == nil; {
		n, _ := c.ReadAt(buffer, at) // only the end can be an error
		if at+int64(n) < c.Size() {
			n = WholeCharacters(buffer[:n])
		}
		at += int64(n)
		quoted.Reset()
		_ = jsonenc.Write(&quoted, string(buffer[:n])) // a string always encodes
		_, _ = t.Write(quoted.Bytes()[len(`"`) : quoted.Len()-len("\"\n")])
	}
}

// WholeCharacters returns the length of data without an unfinished last character.
func WholeCharacters(data []byte) int {
	for i := max(0, len(data)-utf8.UTFMax+1); i < len(data); i++ {
		if !utf8.FullRune(data[i:]) {
			return i
		}
	}
	return len(data)
}
