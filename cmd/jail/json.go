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
	"github.com/jail/jail/nsjail"
)

// An objectFunc makes a command's result object: a struct that is or embeds an
// [nsjail.Report].
type objectFunc func(nsjail.Result) any

// writeResult writes what jsonenc.Write would for object(result), one member at a
// time. Escaping can make a program's output six times larger, and encoding/json
// would hold several copies of that, outside any limit.
func writeResult(to io.Writer, result nsjail.Result, object objectFunc) error {
	outputs := map[string][]byte{"stdout": result.Stdout, "stderr": result.Stderr}
	result.Stdout, result.Stderr = nil, nil // or the object would hold a copy
	w := bufio.NewWriter(to)
	separator := "{"
	for _, m := range membersOf(object(result)) {
		w.WriteString(separator + `"` + m.key + `":`)
		separator = ","
		if output, ok := outputs[m.key]; ok {
			writeOutput(w, m.key, output)
			continue
		}
		encoded, err := jsonenc.Marshal(m.value)
		if err != nil {
			return err
		}
		w.Write(encoded)
	}
	w.WriteString("}\n")
	return w.Flush() // which reports any write that failed
}

type member struct {
	key   string
	value any
}

// membersOf lists a struct's JSON members in order. Of the options in a tag, it
// knows only omitempty.
func membersOf(object any) (members []member) {
	value := reflect.ValueOf(object)
	for _, field := range reflect.VisibleFields(value.Type()) {
		key, optional := strings.CutSuffix(field.Tag.Get("json"), ",omitempty")
		v := value.FieldByIndex(field.Index)
		empty := v.IsZero() || v.Kind() == reflect.Slice && v.Len() == 0
		if field.Anonymous || optional && empty {
			continue
		}
		members = append(members, member{key, v.Interface()})
	}
	return members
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
