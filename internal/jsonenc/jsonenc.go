// Package jsonenc encodes JSON as jail writes it everywhere: with <, > and & left
// as they are, since programs print many of them and an escape takes six bytes.
package jsonenc

import (
	"bytes"
	"encoding/json"
	"io"
)

// Write writes value as one line.
func Write(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// Line returns what [Write] writes: value's JSON and a line feed.
func Line(value any) ([]byte, error) {
	var out bytes.Buffer
	err := Write(&out, value)
	return out.Bytes(), err
}

// Marshal returns value's JSON, with no line feed after it.
func Marshal(value any) ([]byte, error) {
	line, err := Line(value)
	return bytes.TrimSuffix(line, []byte("\n")), err
}
