package mcp

import (
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestEscapeControls(t *testing.T) {
	const plain = "a\tb\r\n\"c\" \\n größe 日本 \ufffd 👩\u200d🔬\n"
	for text, want := range map[string]string{
		plain: plain, "\x1b[2J": `\x1b[2J`, "50%\r99%": `50%\r99%`, "\x00\a\x7f": `\x00\a\x7f`,
		"\xff\xc3": `\xff\xc3`, "\u009b\u202e\U000e0041": `\u009b\u202e\U000e0041`,
	} {
		if got := escapeControls([]byte(text)); got != want {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func FuzzEscapeControls(f *testing.F) {
	f.Add([]byte("a\r\r\n\x1b\xc2\x9b\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		got := escapeControls(data)
		rest := strings.NewReplacer("\r\n", "", "\n", "", "\t", "").Replace(got)
		if !utf8.ValidString(got) || strings.ContainsFunc(rest, unicode.IsControl) || escapeControls([]byte(got)) != got {
			t.Errorf("%q became %q", data, got)
		}
	})
}

func TestTail(t *testing.T) {
	full := strings.Repeat("x", maxText-1) + "y"
	for _, c := range []struct{ text, want string }{
		{"", ""}, {"\x80", "\x80"}, {full, full}, {"ab" + full, full}, {full + full + full, full},
		{"😀" + full[3:], full[3:]}, {"😀" + full[4:], "😀" + full[4:]},
		{strings.Repeat("\x80", 2*maxText), strings.Repeat("\x80", maxText-3)},
	} {
		for _, size := range []int{1, 4096, 1 << 20} {
			var w tail
			for piece := range slices.Chunk([]byte(c.text), size) {
				w.write(piece)
			}
			held := cap(w.kept)
			if got, omitted := w.take(false); string(got) != c.want || int(omitted) != len(c.text)-len(c.want) || held > 3*maxText {
				t.Errorf("%.10q of %d bytes, by %d: kept %d, omitted %d", c.text, len(c.text), size, len(got), omitted)
			}
		}
	}
}

func TestNoCharacterIsSplitBetweenTwoTakes(t *testing.T) {
	const text = "é😀\r\n\xff€\r"
	var w tail
	var got string
	for i := range len(text) {
		w.write([]byte{text[i]})
		kept, omitted := w.take(i < len(text)-1)
		if omitted != 0 {
			t.Errorf("%d bytes were omitted at %d", omitted, i)
		}
		got += escapeControls(kept)
	}
	if want := escapeControls([]byte(text)); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestACompilersOutputKeepsBothEnds(t *testing.T) {
	got := abridged([]byte("first" + strings.Repeat("x", maxText) + "last"))
	if !strings.HasPrefix(got, "first") || !strings.HasSuffix(got, "last") || !strings.Contains(got, "[9 bytes omitted]") {
		t.Errorf("got %d bytes: %.20q", len(got), got)
	}
}
