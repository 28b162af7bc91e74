package main

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"io"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/jail/jail/internal/jsonenc"
	"github.com/jail/jail/judge"
	"github.com/jail/jail/nsjail"
)

// An objectFunc makes a command's result object: a struct that is or embeds an
// [nsjail.Report].
type objectFunc func(nsjail.Result) any

// writeResult writes what jsonenc.Write would for object(result).
func writeResult(to io.Writer, result nsjail.Result, object objectFunc) error {
	outputs := map[string][]byte{"stdout": result.Stdout, "stderr": result.Stderr}
	result.Stdout, result.Stderr = nil, nil // or the object would hold a copy
	return writeObject(to, object(result), outputs)
}

// writeObject writes a struct as jsonenc.Write would, but in pieces, and with outputs
// in place of the members that have their keys. encoding/json would hold several
// copies of the whole, outside any limit, and escaping can make a program's output six
// times larger. Of the options in a tag, it knows only omitempty and omitzero.
func writeObject(to io.Writer, object any, outputs map[string][]byte) error {
	w := bufio.NewWriter(to)
	separator := "{"
	value := reflect.ValueOf(object)
	for _, field := range reflect.VisibleFields(value.Type()) {
		key, option, _ := strings.Cut(field.Tag.Get("json"), ",")
		member := value.FieldByIndex(field.Index)
		empty := member.IsZero() || member.Kind() == reflect.Slice && member.Len() == 0
		if field.Anonymous || !field.IsExported() || key == "-" || option == "omitempty" && empty || option == "omitzero" && member.IsZero() {
			continue
		}
		w.WriteString(separator + `"` + key + `":`)
		separator = ","
		if output, ok := outputs[key]; ok {
			writeOutput(w, key, output)
		} else if err := writeValue(w, member.Interface()); err != nil {
			return err
		}
	}
	w.WriteString("}\n")
	return w.Flush() // which reports any write that failed
}

// writeValue writes a solution's tests one at a time, and any other value at once.
func writeValue(w *bufio.Writer, value any) error {
	tests, ok := value.([]judge.TestResult)
	if !ok {
		encoded, err := jsonenc.Marshal(value)
		w.Write(encoded)
		return err
	}
	w.WriteString("[")
	for i := range tests {
		if i > 0 {
			w.WriteString(",")
		}
		if err := writeValue(w, &tests[i]); err != nil {
			return err
		}
	}
	w.WriteString("]")
	return nil
}

// writeOutput writes a stream's output as a string. If it is not UTF-8, a second
// member follows with the exact bytes.
func writeOutput(w *bufio.Writer, key string, output []byte) {
	writeLongString(w, output)
	if utf8.Valid(output) {
		return
	}
	w.WriteString(`,"` + key + `_base64":"`)
	encoder := base64.NewEncoder(base64.StdEncoding, w)
	_, _ = encoder.Write(output) // w keeps the error
	encoder.Close()
	w.WriteString(`"`)
}

// writeLongString writes a JSON string in pieces that end between characters.
func writeLongString(w *bufio.Writer, text []byte) {
	const pieceSize = 32 << 10
	var quoted bytes.Buffer
	w.WriteString(`"`)
	for len(text) > 0 {
		end := min(pieceSize, len(text))
		for end < len(text) && end < pieceSize+utf8.UTFMax && !utf8.RuneStart(text[end]) {
			end++
		}
		quoted.Reset()
		_ = jsonenc.Write(&quoted, string(text[:end])) // any string can be encoded
		w.Write(quoted.Bytes()[len(`"`) : quoted.Len()-len("\"\n")])
		text = text[end:]
	}
	w.WriteString(`"`)
}
