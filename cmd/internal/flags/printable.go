package flags

import (
	"strconv"
	"strings"
)

// Printable escapes whatever a terminal might act on.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if strconv.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// OneLine is Printable for a message, which may be several joined errors.
func OneLine(text string) string { return Printable(strings.ReplaceAll(text, "\n", "; ")) }
