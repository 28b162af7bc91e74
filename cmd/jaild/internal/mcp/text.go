package mcp

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"
)

// maxText is how many bytes of a stream or a file go into one result.
const maxText = 20_000

// A tail keeps the end of what is written to it.
type tail struct {
	mu    sync.Mutex // a run that is out of time does not wait for its writers
	kept  []byte
	total int64
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.total += int64(len(p))
	t.kept = append(t.kept, p[max(len(p)-maxText, 0):]...)
	t.kept = t.kept[max(len(t.kept)-maxText, 0):]
	return len(p), nil
}

// end returns what is kept, from a whole character on, and how much came before.
func (t *tail) end() (kept []byte, omitted int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	kept = t.kept
	for t.total > maxText && len(kept) > maxText-(utf8.UTFMax-1) && !utf8.RuneStart(kept[0]) {
		kept = kept[1:]
	}
	return kept, t.total - int64(len(kept))
}

// abridged keeps the start of a compiler's output, where the cause is, and the
// end, where a limit is named.
func abridged(output []byte) string {
	if len(output) <= maxText {
		return escapeControls(output)
	}
	const half = maxText / 2
	return fmt.Sprintf("%s\n[%d bytes omitted]\n%s", escapeControls(output[:half]), len(output)-maxText, escapeControls(output[len(output)-half:]))
}

// escapeControls escapes whatever a terminal might act on or a reader cannot see.
// It keeps line endings, tabs, a leading BOM, and the joiners that emoji and some
// writing systems need.
func escapeControls(data []byte) string {
	var out strings.Builder
	for text := string(data); text != ""; {
		r, size := utf8.DecodeRuneInString(text)
		invalid := r == utf8.RuneError && size == 1
		layout := strings.ContainsRune("\n\t\u200c\u200d", r) || strings.HasPrefix(text, "\r\n") || r == '\ufeff' && out.Len() == 0
		if layout || strconv.IsGraphic(r) && !invalid {
			out.WriteString(text[:size])
		} else {
			out.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		}
		text = text[size:]
	}
	return out.String()
}
