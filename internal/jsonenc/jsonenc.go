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

// Marshal returns value's JSON, with no line feed after it.
func Marshal(value any) ([]byte, error) {
	var out bytes.Buffer
	err := Write(&out, value)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}
