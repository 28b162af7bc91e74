// Package pluginwire reads and writes the frames of a plugin's channel. A frame is
// one line: a word that gives its kind, a space, and a JSON value.
//
// The other side is untrusted. Size and nesting are checked on the bytes, before
// anything parses them.
package pluginwire

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/jail/jail/internal/defaults"
	"github.com/jail/jail/internal/jsonenc"
)

// The bounds of a channel, the same in both directions.
const (
	MaxSize  = defaults.MaxPluginFrame // bytes in a frame's JSON
	MaxDepth = 128                     // arrays and objects within one another
	MaxCount = 10_000                  // frames from the plugin

	maxKind = 16 // bytes in the word that gives the kind
)

func tooLarge() error { return fmt.Errorf("it is larger than %d MiB", MaxSize>>20) }

// Encode returns the frame that carries value.
func Encode(kind string, value any) ([]byte, error) {
	line := bytes.NewBufferString(kind + " ")
	if err := jsonenc.Write(line, value); err != nil {
		return nil, err
	}
	return line.Bytes(), checkBounds(line.Bytes()[len(kind)+1 : line.Len()-1])
}

// A Reader reads at most MaxCount frames.
type Reader struct {
	from  *bufio.Reader
	count int
}

// NewReader returns a Reader that may read ahead in from.
func NewReader(from io.Reader) *Reader { return &Reader{from: bufio.NewReader(from)} }

// Read returns the next frame, whose value is valid JSON. The error is [io.EOF]
// if the input ends, also in the middle of a frame.
func (r *Reader) Read() (kind string, value json.RawMessage, err error) {
	line, err := r.readLine()
	if err == io.EOF {
		return "", nil, err
	}
	r.count++
	if r.count > MaxCount {
		return "", nil, fmt.Errorf("there are more than %d frames", MaxCount)
	}
	if err == nil {
		kind, value, err = split(line)
	}
	if err != nil {
		return "", nil, fmt.Errorf("frame %d: %w", r.count, err)
	}
	return kind, value, nil
}

func (r *Reader) readLine() (line []byte, err error) {
	for {
		part, err := r.from.ReadSlice('\n')
		line = append(line, part...)
		if len(line) > maxKind+MaxSize+len(" \r\n") {
			return nil, tooLarge()
		} else if err != bufio.ErrBufferFull {
			return line, err
		}
	}
}

func split(line []byte) (kind string, value []byte, err error) {
	word, value, found := bytes.Cut(line, []byte(" "))
	if !found || len(word) > maxKind {
		return "", nil, fmt.Errorf("%.40q is not a kind, a space and JSON", line)
	}
	value = bytes.Trim(value, " \t\r\n")
	if err := checkBounds(value); err != nil {
		return "", nil, err
	} else if !json.Valid(value) {
		return "", nil, fmt.Errorf("%.40q is not JSON", value)
	}
	return string(word), value, nil
}

func checkBounds(value []byte) error {
	if len(value) > MaxSize {
		return tooLarge()
	} else if !utf8.Valid(value) {
		return errors.New("it is not UTF-8")
	}
	depth, inString := 0, false
	for i := 0; i < len(value); i++ {
		switch c := value[i]; {
		case c == '"':
			inString = !inString
		case inString:
			if c == '\\' {
				i++
			}
		case c == '[' || c == '{':
			depth++
			if depth > MaxDepth {
				return fmt.Errorf("it is nested more than %d deep", MaxDepth)
			}
		case c == ']' || c == '}':
			depth--
		}
	}
	return nil
}
