package notebook

import (
	"strings"
	"testing"
	"unicode/utf8"
)

const testMarker = "\xffMARKER"

// transcript decodes a stream that arrives in pieces of one size.
func transcript(t *testing.T, stream string, size int) string {
	d := decoder{stream: Stdout, marker: []byte(testMarker)}
	var got strings.Builder
	for start := 0; start < len(stream); start += size {
		d.decode([]byte(stream[start:min(start+size, len(stream))]), func(o Output) {
			if !utf8.ValidString(o.Text) && !strings.Contains(o.Text, "\xff") {
				t.Errorf("a character was split: %q", o.Text)
			}
			got.WriteString(o.Text + o.Name)
		})
		if len(d.pending) > maxFrame || len(d.message) > maxMessage+maxFrame {
			t.Fatalf("the decoder holds %d and %d bytes", len(d.pending), len(d.message))
		}
	}
	if d.done {
		got.WriteString("<done>")
	}
	return got.String()
}

func TestFramesAreFoundInAnyPieces(t *testing.T) {
	long := strings.Repeat("x", 2*maxFrame)
	for stream, want := range map[string]string{
		`日本😀@3{"kind":"done"}` + "\n":                                   "日本😀<done>",
		`a@1{"kind":"error",` + "\nb" + `@2"name":"E"}` + "\nc":         "abEc",
		`@1{"cut short` + "\n" + `@3{"kind":"error","name":"E"}` + "\n": "E",
		`@3{"kind":"stdout","name":"E"}` + "\n":                         "",
		"@3{\n":                                                         "[a result that cannot be read was left out]\n",
		"\xffMARK!":                                                     "\xffMARK!",
		"@\n":                                                           testMarker + "\n",
		"@" + long:                                                      testMarker + long,
	} {
		for _, size := range []int{1, 2, 7, 1 << 16} {
			if got := transcript(t, strings.ReplaceAll(stream, "@", testMarker), size); got != want {
				t.Errorf("%.50q in pieces of %d: got %.50q, want %.50q", stream, size, got, want)
			}
		}
	}
}

func TestAnEndlessMessageIsBounded(t *testing.T) {
	stream := strings.Repeat(testMarker+"0"+strings.Repeat("x", 4000)+"\n", maxMessage/3000) + testMarker + "2\n"
	if got := transcript(t, stream, 1<<16); !strings.Contains(got, "more than 16 MiB") {
		t.Errorf("got %.100q", got)
	}
}
