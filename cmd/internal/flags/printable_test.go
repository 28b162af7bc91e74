package flags

import (
	"strconv"
	"strings"
	"testing"
)

func FuzzPrintable(f *testing.F) {
	for _, seed := range []string{"plain ü 'text'", "\x1b[2J", "a\r\nb", "\x9b", "\u009b", "\u202e"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		acts := func(r rune) bool { return !strconv.IsGraphic(r) }
		if got := Printable(text); strings.ContainsFunc(got, acts) || !strings.ContainsFunc(text, acts) && got != string([]rune(text)) {
			t.Errorf("%q became %q", text, got)
		}
	})
}
