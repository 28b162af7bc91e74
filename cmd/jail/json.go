package main

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"unicode/utf8"

	"github.com/jail/jail/nsjail"
)

func writeJSON(w io.Writer, object any) error {
	if result, ok := object.(piecewise); ok {
		return result.write(w)
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(object)
}

// A piecewise is a result object whose output is encoded a piece at a time.
// Escaping can make output six times larger, and encoding/json would hold several
// copies of that, outside any limit and at the program's choice.
type piecewise struct {
	result nsjail.Result
	object func(nsjail.Result) any
}

func (p piecewise) write(to io.Writer) error {
	bare := p.result
	bare.Stdout, bare.Stderr = nil, nil
	var frame bytes.Buffer
	err := writeJSON(&frame, p.object(bare))
	w, rest := bufio.NewWriter(to), frame.Bytes()
	for i, output := range [][]byte{p.result.Stdout, p.result.Stderr} {
		key := []string{`"stdout`, `"stderr`}[i]
		// Within a string these quotes would be escaped, so this is the key.
		before, after, _ := bytes.Cut(rest, []byte(key+`":""`))
		rest = after
		w.Write(before)
		w.WriteString(key + `":"`)
		err = errors.Join(err, writeEscaped(w, output))
		if !utf8.Valid(output) {
			w.WriteString(`",` + key + `_base64":"`)
			encoder := base64.NewEncoder(base64.StdEncoding, w)
			_, _ = encoder.Write(output) // into w
			encoder.Close()
		}
		w.WriteString(`"`)
	}
	w.Write(rest)
	return errors.Join(err, w.Flush()) // which reports any write that failed
}

// writeEscaped writes text as the inside of a JSON string.
func writeEscaped(w *bufio.Writer, text []byte) error {
	const piece = 32 << 10
	var quoted bytes.Buffer
	for len(text) > 0 {
		end := min(piece, len(text))
		for end < len(text) && end < piece+utf8.UTFMax && !utf8.RuneStart(text[end]) {
			end++
		}
		quoted.Reset()
		if err := writeJSON(&quoted, string(text[:end])); err != nil {
			return err
		}
		w.Write(quoted.Bytes()[1 : quoted.Len()-len("\"\n")])
		text = text[end:]
	}
	return nil
}
