package mcp

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/jail/jail/cmd/jaild/internal/jsonparts"
)

// maxText is how many bytes of a stream or a file go into one result.
const maxText = 20_000

// A tail keeps the end of what is written to it. It is safe for concurrent use.
type tail struct {
	mu           sync.Mutex
	kept         []byte
	total, taken int64
}

func (t *tail) write(p []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.total += int64(len(p))
	t.kept = append(t.kept, p[max(len(p)-maxText, 0):]...)
	t.kept = t.kept[max(len(t.kept)-maxText, 0):]
}

func (t *tail) written() int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.total
}

// peek returns what is kept. The caller must not change it.
func (t *tail) peek() []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.kept
}

// take removes and returns what is kept, from a whole character on, and how much came
// between that and the last take. If more may follow, half a character or CRLF stays behind.
func (t *tail) take(moreMayFollow bool) (kept []byte, omitted int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	kept, fresh := t.kept, t.total-t.taken
	for fresh > maxText && len(kept) > maxText-(utf8.UTFMax-1) && !utf8.RuneStart(kept[0]) {
		kept = kept[1:]
	}
	omitted = fresh - int64(len(kept))
	end := len(kept)
	if moreMayFollow {
		end = finishedLength(kept)
	}
	t.kept = slices.Clone(kept[end:])
	t.taken = t.total - int64(len(t.kept))
	return kept[:end], omitted
}

// finishedLength leaves out a last character that is incomplete, or a CR that an LF may follow.
func finishedLength(text []byte) int {
	if bytes.HasSuffix(text, []byte("\r")) {
		return len(text) - 1
	}
	return jsonparts.WholeCharacters(text)
}

// oneLine escapes a name for a list that has a line for each.
func oneLine(text string) string {
	return strings.ReplaceAll(escapeControls([]byte(strings.ReplaceAll(text, "\r", `\r`))), "\n", `\n`)
}

// abridged keeps the start and the end of a text, either of which may hold a failure's cause.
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
