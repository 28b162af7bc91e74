package mcp

import (
	"strings"
	"testing"
)

func TestAnEditFitsEitherLineEnding(t *testing.T) {
	for _, c := range []struct{ text, from, to, want string }{
		{"a\r\nb\r\nc\n", "a\nb", "x\ny", "x\r\ny\r\nc\n"},
		{"a\r\nb\r\nc\n", "b\nc\n", "x\n", "a\r\nx\r\n"},
		{"a\r\nb\nc\n", "c", "x\ny", "a\r\nb\nx\ny\n"},
		{"a\r\nb\r\n", "\nb", "", "a\r\n"},
		{"a\r\r\nb\r", "b", "c", "a\r\r\nc\r"},
		{"a\r\nb\na\r\n", "a", "xx", "xx\r\nb\nxx\r\n"},
		{"a\r\nb\r\n", "\r\n", "\n", "a\nb\n"},
	} {
		got, _, err := editInput{OldText: c.from, NewText: c.to, ReplaceAll: true}.applyTo(c.text)
		if got != c.want || err != nil {
			t.Errorf("%q gave %q, %v", c, got, err)
		}
	}
	_, _, err := editInput{OldText: "a\nb"}.applyTo("a\r\nb a\nb")
	if err == nil || !strings.Contains(err.Error(), "2 times") {
		t.Errorf("a text that occurs with both endings gave %v", err)
	}
}
