package scoreboard

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/jail/jail/judge"
)

// JSON prints r on one line, with rows as its tests, and holds one of them at a time.
func (b *Board) JSON(r judge.Result, rows *Rows) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	r.Tests = []judge.TestResult{}
	if err := encoder.Encode(r); err != nil {
		return err
	}
	// Within a string these quotes would be escaped, so this is the key.
	const key = `"tests":[`
	before, after, _ := strings.Cut(text.String(), key)
	b.out.WriteString(before + key)
	for i, t := range rows.All() {
		if text.Reset(); i > 0 {
			text.WriteByte(',')
		}
		if err := encoder.Encode(t); err != nil {
			return err
		}
		b.out.Write(bytes.TrimSpace(text.Bytes()))
	}
	b.out.WriteString(after)
	return b.out.Flush()
}
