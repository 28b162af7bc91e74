package main

import (
	"strconv"
	"strings"
	"testing"

	"github.com/jail/jail/cmd/internal/flags"
)

func FuzzPrintable(f *testing.F) {
	for _, seed := range []string{"plain ü 'text'", "\x1b[2J", "a\r\nb", "\x9b", "\u009b", "\u202e"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		acts := func(r rune) bool { return !strconv.IsGraphic(r) }
		if got := flags.Printable(text); strings.ContainsFunc(got, acts) || !strings.ContainsFunc(text, acts) && got != string([]rune(text)) {
			t.Errorf("%q became %q", text, got)
		}
	})
}
