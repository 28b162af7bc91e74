package e2b

// This file turns a cell's outputs into what the code interpreter's SDKs expect.

import (
	"bufio"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/jail/jail/cmd/jaild/internal/notebook"
)

// A line is one JSON object of an execution's answer.
type line map[string]any

// A joiner holds back the start of a printed line for a moment. A kernel writes the
// pieces of one print apart, and the SDKs' users take each output for a line.
type joiner struct {
	send func(line) error

	mu      sync.Mutex
	pending notebook.Output
	timer   *time.Timer // runs while pending has text
}

func (j *joiner) add(o notebook.Output) {
	const patience, longest = 200 * time.Millisecond, 16 << 10
	j.mu.Lock()
	defer j.mu.Unlock()
	if o.Kind != j.pending.Kind {
		j.sendPending()
	}
	o.Text = j.pending.Text + o.Text
	j.pending = o
	if o.Text == "" || strings.HasSuffix(o.Text, "\n") || len(o.Text) > longest {
		j.sendPending()
	} else if j.timer == nil {
		j.timer = time.AfterFunc(patience, j.flush)
	}
}

func (j *joiner) flush() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.sendPending()
}

func (j *joiner) sendPending() {
	if j.timer != nil {
		j.timer.Stop()
	}
	if j.pending.Kind != "" {
		_ = j.send(lineOf(j.pending)) // if this fails, the server cancels the request
	}
	j.pending, j.timer = notebook.Output{}, nil
}

// resultKeys are the SDKs' names for MIME types. The others go into "extra".
var resultKeys = map[string]string{
	"text/plain": "text", "text/html": "html", "text/markdown": "markdown", "text/latex": "latex",
	"image/svg+xml": "svg", "image/png": "png", "image/jpeg": "jpeg",
	"application/pdf": "pdf", "application/json": "json", "application/javascript": "javascript",
}

func lineOf(o notebook.Output) line {
	switch o.Kind {
	case notebook.Stdout:
		return line{"type": "stdout", "text": o.Text, "timestamp": time.Now().UnixNano()}
	case notebook.Stderr:
		return line{"type": "stderr", "text": o.Text, "timestamp": time.Now().UnixNano()}
	case notebook.Error:
		return line{"type": "error", "name": o.Name, "value": o.Value, "traceback": o.Trace}
	}
	result, extra := line{"type": "result", "is_main_result": o.IsMain}, line{}
	for kind, value := range o.Data {
		if key := resultKeys[kind]; key != "" {
			result[key] = value
		} else {
			extra[kind] = value
			result["extra"] = extra
		}
	}
	var text string
	if json.Unmarshal(o.Data["text/plain"], &text) == nil {
		result["text"] = unquoted(text)
	}
	return result
}

// unquoted shows a string as E2B does: with its escapes, and without its quotes.
func unquoted(text string) string {
	if last := len(text) - 1; last > 0 && text[0] == text[last] && (text[0] == '\'' || text[0] == '"') {
		return text[1:last]
	}
	return text
}

// writeLine writes only ASCII, because the JavaScript SDK garbles a character that
// arrives in two packets.
func (c *call) writeLine(l line) error {
	data, err := json.Marshal(l)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(c.w)
	for _, r := range string(data) {
		if r < utf8.RuneSelf {
			_ = out.WriteByte(byte(r)) // Flush returns the error
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(out, `\u%04x`, unit)
		}
	}
	_ = out.WriteByte('\n')
	defer c.w.Flush()
	return out.Flush()
}
