package pluginwire

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"
)

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
func sized(size int) string   { return `"` + strings.Repeat("x", size-2) + `"` }

func TestBoundsHoldInBothDirections(t *testing.T) {
	for name, c := range map[string]struct{ value, refusal string }{
		"deepest":              {nested(MaxDepth), ""},
		"too deep":             {nested(MaxDepth + 1), "nested"},
		"deep after an escape": {`["\\",` + nested(MaxDepth) + "]", "nested"},
		"brackets in a string": {`"\"` + nested(1000) + `"`, ""},
		"side by side":         {"[" + strings.Repeat("[],", 1000) + "1]", ""},
		"largest":              {sized(MaxSize), ""},
		"too large":            {sized(MaxSize + 1), "larger"},
		"not UTF-8":            {"\"\xff\"", "UTF-8"},
	} {
		_, encodeErr := Encode("result", json.RawMessage(c.value))
		kind, value, readErr := NewReader(strings.NewReader("result " + c.value + "\r\n")).Read()
		for _, err := range []error{encodeErr, readErr} {
			if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
				t.Errorf("%s: got %v, want %q", name, err, c.refusal)
			}
		}
		if readErr == nil && (kind != "result" || string(value) != c.value) {
			t.Errorf("%s: read %s %.40s", name, kind, value)
		}
	}
}

func TestALineWithNoEndIsNotReadToItsEnd(t *testing.T) {
	input := bytes.NewReader(make([]byte, 2*MaxSize))
	if _, _, err := NewReader(input).Read(); err == nil || err == io.EOF || input.Len() < MaxSize-1<<16 {
		t.Fatalf("got %v with %d bytes left", err, input.Len())
	}
}

func TestFramesAreCounted(t *testing.T) {
	r := NewReader(strings.NewReader(strings.Repeat("call 1\n", MaxCount+1)))
	for i := range MaxCount + 1 {
		if _, _, err := r.Read(); (err == nil) != (i < MaxCount) {
			t.Fatalf("frame %d: %v", i+1, err)
		}
	}
}

func TestHalfAFrameIsNoFrame(t *testing.T) {
	if _, value, err := NewReader(strings.NewReader("result 12")).Read(); err != io.EOF {
		t.Fatalf("got %s, %v", value, err)
	}
}

func FuzzWhatIsReadCanBeSent(f *testing.F) {
	for _, seed := range []string{"result [1, {\"a\": \"\\n\"}]\n", "\n", "result\n", "result ]]][\n", "result 1 2\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input string) {
		kind, value, err := NewReader(strings.NewReader(input)).Read()
		if err != nil {
			return
		}
		if line, err := Encode(kind, value); err != nil || bytes.IndexByte(line, '\n') != len(line)-1 {
			t.Fatalf("%q became %q, %v", input, line, err)
		}
	})
}
