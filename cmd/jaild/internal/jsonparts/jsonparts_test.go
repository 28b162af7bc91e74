package jsonparts

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"io"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/jail/jail/internal/execresult"
	"github.com/jail/jail/internal/jsonenc"
	"github.com/jail/jail/nsjail"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func packed(text *Text) []byte {
	reader, size := text.Pack()
	data := must(io.ReadAll(reader))
	if int64(len(data)) != size {
		panic("the size of the packed form is wrong")
	}
	return data
}

func printing(output []byte) execresult.Object {
	return execresult.New(nsjail.Result{Stdout: output}, nil)
}

func FuzzTheJSONIsThatOfEncodingJSON(f *testing.F) {
	for _, seed := range []string{"", "a", "\x00\b\f\n\"\\<>&\x7f", "é€😀\u2028\ufffd", "\xff", "\xf0\x9f\x98", "\xe2\x82a\xed\xa0\x80"} {
		for shift := range uint8(4) {
			f.Add(seed, shift)
		}
	}
	f.Fuzz(func(t *testing.T, seed string, shift uint8) {
		long := strings.Repeat("x", int(shift)) + strings.Repeat(seed, 2*pieceSize/(len(seed)+1))
		raw := json.RawMessage(must(jsonenc.Marshal(long)))
		for _, value := range []any{
			nil, seed, long, []byte(long), printing([]byte(long)), new(printing([]byte(seed))),
			map[string]any{long: &long, "b": []byte(long), "c": []any{nil, long, 1.5, []string{}, []byte{}, []string(nil)}},
			struct {
				Raw    json.RawMessage
				Number json.Number
				Time   time.Time
				Hidden string `json:"-"`
				Empty  string `json:",omitempty"`
				secret string
			}{Raw: raw, Number: json.Number(strings.Repeat("1", 100)), Hidden: long, secret: long},
		} {
			want := must(jsonenc.Marshal(value))
			text := must(Unpack(packed(must(Split(value)))))
			if got := must(io.ReadAll(text.Reader())); !bytes.Equal(got, want) || text.Len() != int64(len(want)) {
				t.Errorf("%T: got %.200s, want %.200s", value, got, want)
			}
			if got := must(must(Split([]any{text})).MarshalJSON()); string(got) != "["+string(want)+"]" {
				t.Errorf("%T within an array: got %.200s", value, got)
			}
			if !bytes.Equal(must(jsonenc.Marshal(value)), want) {
				t.Errorf("%T has been changed", value)
			}
		}
	})
}

func TestOutputIsPackedAsItsBytes(t *testing.T) {
	output := make([]byte, 1<<20)
	rand.Read(output)
	text := must(Split(printing(output)))
	if size := len(packed(text)); size > len(output)+300 || text.Len() < 4*int64(len(output)) {
		t.Errorf("%d bytes are packed as %d, and are %d as JSON", len(output), size, text.Len())
	}
}

// peakWriter notes the most memory that is in use during any hundredth write.
type peakWriter struct{ writes, peak uint64 }

func (w *peakWriter) Write(data []byte) (int, error) {
	if w.writes%100 == 0 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		w.peak = max(w.peak, stats.HeapAlloc)
	}
	w.writes++
	return len(data), nil
}

func TestTheEscapedFormIsNeverWholeInMemory(t *testing.T) {
	result := printing(make([]byte, 8<<20))
	var before, during peakWriter
	must(before.Write(nil))
	written := must(must(Split(result)).WriteTo(&during))
	if during.peak > before.peak+2<<20 || written < 48<<20 {
		t.Errorf("writing %d bytes took the heap from %d to %d", written, before.peak, during.peak)
	}
}

func TestDamageIsAnError(t *testing.T) {
	for _, data := range []string{"j", "j\x05ab", "x\x00", "r\x00", "s\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"} {
		if _, err := Unpack([]byte(data)); err == nil {
			t.Errorf("%q was unpacked", data)
		}
	}
}
